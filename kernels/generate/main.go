//go:build cuda

// Command generate compiles kernels.cu, in the working directory, into the folder built.
// GOTENSOR_NVRTC_LIB names NVRTC's folder. GOTENSOR_CUDA_ARCHS, such as "80,90", limits the architectures.
package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	folder   = "built"
	allArchs = "75,80,90,100,120"
	// Every chip that has no cubin is later than this one, so it can compile this one's PTX.
	ptxArch = "90"
)

// Contraction is off so that an expression rounds alike in every kernel that it is inlined into.
var options = []string{
	"--std=c++17", "--fmad=false", "--include-path=.", "--ptxas-options=-v", "--no-cache", "-default-device",
	"--jump-table-density=15",
}

func main() {
	log.SetFlags(0)
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	archs := strings.Split(cmp.Or(os.Getenv("GOTENSOR_CUDA_ARCHS"), allArchs), ",")
	stamp, err := fingerprint(archs)
	if err != nil {
		return err
	}
	if previous, _ := os.ReadFile(filepath.Join(folder, "stamp")); bytes.Equal(previous, stamp) {
		return nil
	}
	if err := loadNVRTC(os.Getenv("GOTENSOR_NVRTC_LIB")); err != nil {
		return err
	}
	compiled, err := compileAll(archs)
	if err != nil {
		return err
	}
	ptx := compiled[max(slices.Index(archs, ptxArch), 0)].ptx
	files := map[string][]byte{"kernels.ptx": ptx, "kernels.ptx.gz": compress(ptx), "stamp": stamp}
	for i, arch := range archs {
		files["sm_"+arch+".cubin.gz"] = compress(compiled[i].cubin)
		files["sm_"+arch+".log"] = compiled[i].log
	}
	return replaceFolder(files)
}

// fingerprint hashes all that the output depends on.
func fingerprint(archs []string) ([]byte, error) {
	sources, _ := filepath.Glob("*.cu*")
	generator, _ := filepath.Glob("generate/*.go")
	hash := sha256.New()
	for _, name := range append(sources, generator...) {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		hash.Write(text)
	}
	return fmt.Appendf(nil, "%x %v\n", hash.Sum(nil), archs), nil
}

func compileAll(archs []string) ([]products, error) {
	compiled, failures := make([]products, len(archs)), make([]error, len(archs))
	var running sync.WaitGroup
	for i, arch := range archs {
		running.Go(func() {
			target := []string{"--gpu-architecture=sm_" + arch}
			compiled[i], failures[i] = compile(`#include "kernels.cu"`, append(target, options...))
		})
	}
	running.Wait()
	return compiled, cmp.Or(failures...)
}

func compress(data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(data) // a buffer never fails
	_ = writer.Close()
	return packed.Bytes()
}

// replaceFolder renames each file into place, the stamp last, so that no build sees half of one.
func replaceFolder(files map[string][]byte) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	existing, err := os.ReadDir(folder)
	for _, entry := range existing {
		if files[entry.Name()] == nil {
			err = errors.Join(err, os.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	draft := filepath.Join(folder, "draft")
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err != nil {
			break
		}
		if err = os.WriteFile(draft, files[name], 0o644); err == nil {
			err = os.Rename(draft, filepath.Join(folder, name))
		}
	}
	return err
}
