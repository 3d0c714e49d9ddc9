// Embed ranks text files of any length for a query, with all-MiniLM-L6-v2 on ONNX Runtime.
//
//	go run . -model MODEL_FOLDER -runtime LIBONNXRUNTIME "query" FILE...
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"gotensor/pkg/tensor"
)

var (
	modelFolder = flag.String("model", "", "the `folder` that holds vocab.txt and onnx/model.onnx")
	library     = flag.String("runtime", "libonnxruntime.so", "the `path` of ONNX Runtime's shared library")
	top         = flag.Int("top", 5, "how many files to show")
	savePath    = flag.String("save", "", "a JSON `file` for the tokens and embedding of the query and each file")
)

type document struct {
	Name      string    `json:"name"`
	Tokens    []int64   `json:"tokens"`
	Embedding []float32 `json:"embedding"`
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: embed -model FOLDER [options] QUERY FILE...")
		flag.PrintDefaults()
	}
	flag.Parse()
	if *modelFolder == "" || flag.NArg() < 2 || *top < 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(flag.Arg(0), flag.Args()[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "embed:", err)
		os.Exit(1)
	}
}

func run(query string, paths []string) error {
	words, err := loadVocabulary(filepath.Join(*modelFolder, "vocab.txt"))
	if err != nil {
		return err
	}
	documents := []document{{Name: query, Tokens: words.encode(query)}}
	for _, path := range paths {
		text, err := readText(path)
		if err != nil {
			return err
		}
		documents = append(documents, document{Name: path, Tokens: words.encode(text)})
	}

	encoder, err := loadModel(*library, filepath.Join(*modelFolder, "onnx", "model.onnx"))
	if err != nil {
		return err
	}
	defer encoder.close()
	if err := embed(encoder, words, documents); err != nil {
		return err
	}
	return errors.Join(showBest(documents[0], documents[1:]), save(documents))
}

func showBest(query document, files []document) error {
	cosines := make([]float32, len(files))
	for i, file := range files {
		for j, value := range file.Embedding {
			cosines[i] += value * query.Embedding[j]
		}
	}
	scores, err := tensor.FromSlice(cosines)
	if err != nil {
		return err
	}
	defer scores.Release()
	values, indices, err := tensor.TopK(scores, min(*top, len(files)))
	if err != nil {
		return err
	}
	defer release(values, indices)
	best, err := tensor.Data[int64](indices)
	for _, i := range best {
		fmt.Printf("%7.4f  %s\n", cosines[i], files[i].Name)
	}
	return err
}

func save(documents []document) error {
	if *savePath == "" {
		return nil
	}
	encoded, err := json.Marshal(documents)
	if err != nil {
		return err
	}
	return os.WriteFile(*savePath, encoded, 0o666)
}
