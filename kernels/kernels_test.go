//go:build cuda

package kernels

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gotensor/internal/core"
)

func readBuilt(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("built/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// bodies gives the PTX of each kernel.
func bodies(t *testing.T) map[string]string {
	found := map[string]string{}
	for _, body := range strings.Split(readBuilt(t, "kernels.ptx"), ".entry ")[1:] {
		name, _, _ := strings.Cut(body, "(")
		found[name], _, _ = strings.Cut(body, "\n.func ")
	}
	return found
}

func TestImageSuitsTheDevice(t *testing.T) {
	for _, capability := range capabilities() {
		own, err := Image(capability/10, capability%10)
		if err != nil || !bytes.HasPrefix(own, []byte("\x7fELF")) {
			t.Errorf("sm_%d has no cubin: %v", capability, err)
		}
		if later, _ := Image(capability/10, 9); !bytes.Equal(later, own) {
			t.Errorf("a later minor version does not get the cubin of sm_%d", capability)
		}
	}
	for _, major := range []int{11, 13} {
		if ptx, err := Image(major, 0); string(ptx) != readBuilt(t, "kernels.ptx")+"\x00" {
			t.Errorf("capability %d.0 does not get the PTX: %v", major, err)
		}
	}
	if _, err := Image(7, 0); !errors.Is(err, core.ErrCUDA) {
		t.Errorf("capability 7.0 gave %v", err)
	}
}

func TestNoKernelUsesLocalMemory(t *testing.T) {
	report := regexp.MustCompile(`Function properties for (\w+)\n\D*(\d+) bytes stack frame, (\d+) bytes spill`)
	for _, arch := range Archs() {
		unreported := bodies(t)
		for _, found := range report.FindAllStringSubmatch(readBuilt(t, arch+".log"), -1) {
			delete(unreported, found[1])
			if found[2] != "0" || found[3] != "0" {
				t.Errorf("%s on %s has a stack of %s bytes and spills %s", found[1], arch, found[2], found[3])
			}
		}
		for name := range unreported {
			t.Errorf("ptxas says nothing of %s on %s", name, arch)
		}
	}
}

// sm_75 has 64 KiB, the least of any architecture.
func TestTwoBlocksFitAMultiprocessor(t *testing.T) {
	report := regexp.MustCompile(`properties for (\w+)\n.*\n.* (\d+) bytes smem`)
	for _, arch := range Archs() {
		reports := report.FindAllStringSubmatch(readBuilt(t, arch+".log"), -1)
		if len(reports) == 0 {
			t.Errorf("ptxas says nothing of shared memory on %s", arch)
		}
		for _, found := range reports {
			if size, _ := strconv.Atoi(found[2]); size > 32<<10 {
				t.Errorf("%s on %s has %d bytes of shared memory", found[1], arch, size)
			}
		}
	}
}

func TestCompactPathsMove16Bytes(t *testing.T) {
	const (
		wide = `\.global(\.nc)?\.(v4\.[buf]32|v2\.[buf]64)`
		load = `ld` + wide + `|cp\.async\.cg.*, 16;`
	)
	kernels := bodies(t)
	expect := func(instruction, names string) {
		matched := false
		for name, body := range kernels {
			if regexp.MustCompile(fmt.Sprintf("^(%s)$", names)).MatchString(name) {
				matched = true
				if !regexp.MustCompile(instruction).MatchString(body) {
					t.Errorf("%s has no %s", name, instruction)
				}
			}
		}
		if !matched {
			t.Errorf("no kernel is called %s", names)
		}
	}
	// A cast moves 16 bytes on its wider side.
	for _, both := range []string{`copy_\d+`, `copy_rows_\d+`, `sigmoid_.*`, `program_.*`, `(take|filter)_rows_16`} {
		expect(`ld`+wide, both)
		expect(`st`+wide, both)
	}
	expect(`ld`+wide, `flag_rows_.*|pool_tokens_.*|count_marks|cast_float32_(b?float16|u?int8|int32)`)
	expect(`st`+wide, `cast_(b?float16|uint8|int32)_float32|cast_.*64`)
	expect(load, `fold_chunks_\d`)
}

func TestArithmeticIsExact(t *testing.T) {
	// Without a rounding mode, ptxas may fuse a multiplication and an addition.
	if found := regexp.MustCompile(`\s(mul|add|sub)\.f(32|64)`).FindString(readBuilt(t, "kernels.ptx")); found != "" {
		t.Errorf("the PTX has %s", found)
	}
	// Only exponentials and reciprocals may start from an estimate. CUDA's other functions are called, so they are in no body.
	estimates := regexp.MustCompile(`(ex2|rcp)\.approx\.ftz`)
	loose := regexp.MustCompile(`div\.(approx|full)|\s(atom|red)\.\S*f(32|64)|\.ftz`)
	for name, body := range bodies(t) {
		if found := loose.FindString(estimates.ReplaceAllString(body, "")); found != "" {
			t.Errorf("%s has %s", name, found)
		}
	}
}
