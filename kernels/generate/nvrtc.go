//go:build cuda

package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <nvrtc.h>
#include <stdlib.h>

#define CALL(name, ...) ((__typeof__(&name))dlsym(RTLD_DEFAULT, #name))(__VA_ARGS__)
#define FETCH(what, out) \
	if (CALL(nvrtcGet##what##Size, program, &out.size) == NVRTC_SUCCESS) \
		CALL(nvrtcGet##what, program, out.data = malloc(out.size))

typedef struct { char *data; size_t size; } text;
typedef struct { nvrtcResult status; text log, ptx, cubin; } products;

static const char *load(const char *path) { return dlopen(path, RTLD_NOW | RTLD_GLOBAL) ? NULL : dlerror(); }

static products compile(const char *source, int count, const char **options) {
	products out = {0};
	nvrtcProgram program;
	out.status = CALL(nvrtcCreateProgram, &program, source, "main.cu", 0, NULL, NULL);
	if (out.status != NVRTC_SUCCESS) return out;
	out.status = CALL(nvrtcCompileProgram, program, count, options);
	FETCH(ProgramLog, out.log);
	FETCH(PTX, out.ptx);
	FETCH(CUBIN, out.cubin);
	CALL(nvrtcDestroyProgram, &program);
	return out;
}
*/
import "C"

import (
	"bytes"
	"fmt"
	"path/filepath"
	"unsafe"
)

// The C memory in this file is never freed: the program ends when it has compiled.

// loadNVRTC opens NVRTC after its built-ins, which it looks for by name alone.
func loadNVRTC(folder string) error {
	for _, pattern := range []string{"libnvrtc-builtins.so.*", "libnvrtc.so.*"} {
		paths, _ := filepath.Glob(filepath.Join(folder, pattern))
		if len(paths) == 0 {
			return fmt.Errorf("GOTENSOR_NVRTC_LIB is %q, which holds no %s", folder, pattern)
		}
		if failure := C.load(C.CString(paths[0])); failure != nil {
			return fmt.Errorf("loading NVRTC: %s", C.GoString(failure))
		}
	}
	return nil
}

type products struct{ log, ptx, cubin []byte }

func compile(source string, options []string) (products, error) {
	arguments := make([]*C.char, len(options))
	for i, option := range options {
		arguments[i] = C.CString(option)
	}
	out := C.compile(C.CString(source), C.int(len(arguments)), &arguments[0])
	read := func(t C.text) []byte { return C.GoBytes(unsafe.Pointer(t.data), C.int(t.size)) }
	log := bytes.TrimRight(read(out.log), "\x00")
	if out.status != C.NVRTC_SUCCESS {
		return products{}, fmt.Errorf("NVRTC failed with status %d, given %v:\n%s", out.status, options, log)
	}
	return products{log, bytes.TrimRight(read(out.ptx), "\x00"), read(out.cubin)}, nil
}
