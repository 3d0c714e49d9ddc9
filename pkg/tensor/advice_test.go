package tensor

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestAdviceKeepsItsOtherWords(t *testing.T) {
	if got := advice("pass rows=, first_id= and check=False"); got != "pass Rows, FirstID and Unchecked" {
		t.Error(got)
	}
}

// gofmt puts spaces around Go's own "=", so one that follows a letter is in a message.
func TestEveryKeywordInAMessageHasAGoName(t *testing.T) {
	keyword, found := regexp.MustCompile(`[a-z]=[^%]`), 0
	files, _ := filepath.Glob("*.go")
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(source)) {
			if line, _, _ = strings.Cut(line, "//"); strings.HasSuffix(file, "_test.go") || file == "advice.go" || !keyword.MatchString(line) {
				continue
			}
			found++
			isTranslated := strings.Contains(line, "advice(") || strings.Contains(line, "c.withoutWaiting = ")
			if !isTranslated || keyword.MatchString(advice(line)) {
				t.Errorf("%s would show Go a keyword of Python's: %s", file, line)
			}
		}
	}
	if found == 0 {
		t.Skip("the source is not beside the test")
	}
}
