package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// readText reads UTF-8, UTF-16 with a byte order mark, or failing those Windows-1252.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(encodings.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is not plain text; convert it to UTF-8", path)
	}
	if !utf8.Valid(data) {
		fmt.Fprintf(os.Stderr, "%s is not UTF-8, so it is read as Windows-1252\n", path)
		data, err = charmap.Windows1252.NewDecoder().Bytes(data)
	}
	return string(data), err
}

// vocabulary is an uncased BERT WordPiece tokenizer: the id of each piece.
type vocabulary map[string]int

const longestWord = 100

func loadVocabulary(path string) (vocabulary, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	words := vocabulary{}
	for id, piece := range strings.Split(string(data), "\n") {
		words[strings.TrimSuffix(piece, "\r")] = id
	}
	for _, special := range []string{"[PAD]", "[UNK]", "[CLS]", "[SEP]"} {
		if _, ok := words[special]; !ok {
			return nil, fmt.Errorf("%s is not a BERT vocabulary: it lacks %s", path, special)
		}
	}
	return words, nil
}

func (v vocabulary) encode(text string) []int64 {
	tokens := []int64{}
	for word := range strings.FieldsSeq(separateWords(text)) {
		tokens = append(tokens, v.pieces([]rune(word))...)
	}
	return tokens
}

// separateWords drops case, accents and control characters, and makes each mark and ideograph a word.
func separateWords(text string) string {
	var spaced strings.Builder
	for _, r := range norm.NFD.String(text) {
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			spaced.WriteByte(' ')
		case r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co, unicode.Mn):
		case unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r) || unicode.Is(ideographs, r):
			spaced.WriteString(" " + string(r) + " ")
		default:
			spaced.WriteRune(unicode.ToLower(r))
		}
	}
	return spaced.String()
}

var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x3400, Hi: 0x4DBF, Stride: 1}, {Lo: 0x4E00, Hi: 0x9FFF, Stride: 1}, {Lo: 0xF900, Hi: 0xFAFF, Stride: 1},
	},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1}, {Lo: 0x2A700, Hi: 0x2CEAF, Stride: 1}, {Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1},
	},
}

// pieces cuts a word into the longest known pieces, from the left. A word that cannot be cut is one [UNK].
func (v vocabulary) pieces(word []rune) []int64 {
	var ids []int64
	prefix := ""
	for end := len(word); 0 < end && end <= longestWord; {
		if id, ok := v[prefix+string(word[:end])]; ok {
			ids, word, prefix = append(ids, int64(id)), word[end:], "##"
			end = len(word)
		} else {
			end--
		}
	}
	if len(word) > 0 {
		return []int64{int64(v["[UNK]"])}
	}
	return ids
}
