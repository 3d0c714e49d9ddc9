package main

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func TestSharedIsUpToDate(t *testing.T) {
	want, err := fromHeaders("../../../kernels")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("../shared.go"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("shared.go differs from the kernels; run go generate ./internal/launch (%v)", err)
	}
}

func TestWhatGoWouldLayOutDifferentlyIsRefused(t *testing.T) {
	for member, words := range map[string]string{
		"int count;":      "P.count: int is not a number of a stated size",
		"i64 bits : 3;":   "cannot read",
		"i64 grid[2][2];": "cannot read",
		"Pack<u8> pack;":  "cannot read",
	} {
		_, err := translate("struct P {\n" + member + "\n};\nGT_KERNEL(k, P, kThreads) {}")
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v", member, err)
		}
	}
}
