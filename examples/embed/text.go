package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText reads UTF-8, or the UTF-16 that a byte order mark declares.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is not plain text in UTF-8; convert it", path)
	}
	return string(data), nil
}

// tokenizer is an uncased BERT's, with the id of each piece.
type tokenizer struct {
	*hftokenizer.Tokenizer
	ids map[string]int
}

func loadTokenizer(vocabularyPath string) (*tokenizer, error) {
	lines, err := readText(vocabularyPath)
	if err != nil {
		return nil, err
	}
	ids := map[string]int{}
	for id, piece := range strings.Split(lines, "\n") {
		ids[strings.TrimSuffix(piece, "\r")] = id
	}
	for _, special := range []string{"[PAD]", "[UNK]", "[CLS]", "[SEP]"} {
		if _, ok := ids[special]; !ok {
			return nil, fmt.Errorf("%s is not a BERT vocabulary: it lacks %s", vocabularyPath, special)
		}
	}
	description, err := json.Marshal(map[string]any{
		"normalizer": hftokenizer.Normalizer{
			Type: "BertNormalizer", CleanText: true, HandleChineseChars: true, Lowercase: true,
		},
		"model": map[string]any{"type": "WordPiece", "vocab": ids, "unk_token": "[UNK]"},
	})
	if err != nil {
		return nil, err
	}
	loaded, err := hftokenizer.NewFromContent(nil, description)
	return &tokenizer{loaded, ids}, err
}

var (
	invisible = regexp.MustCompile(`[\p{Cf}\p{Co}]`) // BERT drops these, and the library would keep them
	word      = regexp.MustCompile(`[^\s\pZ\pP[:punct:]]+|[\pP[:punct:]]`)
)

// encode gives the library a word at a time, since its time grows with the square of a text's length.
func (t *tokenizer) encode(text string) []int {
	tokens := []int{}
	for _, w := range word.FindAllString(t.Normalize(invisible.ReplaceAllString(text, "")), -1) {
		tokens = append(tokens, t.Encode(w)...)
	}
	return tokens
}
