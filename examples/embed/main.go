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
	words, err := loadTokenizer(filepath.Join(*modelFolder, "vocab.txt"))
	if err != nil {
		return err
	}
	documents := [][]int{words.encode(query)}
	for _, path := range paths {
		text, err := readText(path)
		if err != nil {
			return err
		}
		documents = append(documents, words.encode(text))
	}

	encoder, err := loadModel(*library, filepath.Join(*modelFolder, "onnx", "model.onnx"))
	if err != nil {
		return err
	}
	defer encoder.close()
	vectors, err := embed(encoder, words, documents)
	if err != nil {
		return err
	}
	defer vectors.Release()
	return errors.Join(showBest(vectors, paths), save(append([]string{query}, paths...), documents, vectors))
}

// showBest takes the query's vector, followed by one for each path.
func showBest(vectors *tensor.Tensor, paths []string) error {
	query, queryErr := vectors.Index(tensor.At(0))
	corpus, corpusErr := vectors.Index(tensor.Range(1, 1+len(paths)))
	defer release(query, corpus)
	if err := errors.Join(queryErr, corpusErr); err != nil {
		return err
	}
	scores, rows, err := tensor.Search(query, corpus, min(*top, len(paths)), tensor.Dot)
	if err != nil {
		return err
	}
	defer release(scores, rows)
	cosines, cosinesErr := tensor.Data[float32](scores)
	best, bestErr := tensor.Data[int64](rows)
	if err := errors.Join(cosinesErr, bestErr); err != nil {
		return err
	}
	for place, row := range best {
		fmt.Printf("%7.4f  %s\n", cosines[place], paths[row])
	}
	return nil
}

type savedDocument struct {
	Name      string    `json:"name"`
	Tokens    []int     `json:"tokens"`
	Embedding []float32 `json:"embedding"`
}

func save(names []string, documents [][]int, vectors *tensor.Tensor) error {
	if *savePath == "" {
		return nil
	}
	values, err := tensor.Data[float32](vectors)
	if err != nil {
		return err
	}
	var saved []savedDocument
	for i, name := range names {
		saved = append(saved, savedDocument{name, documents[i], values[i*dimensions:][:dimensions]})
	}
	encoded, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return os.WriteFile(*savePath, encoded, 0o666)
}
