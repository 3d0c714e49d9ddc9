package pool

import (
	"unsafe"

	"golang.org/x/sys/windows"

	"gotensor/internal/core"
)

func mapPages(size int) ([]byte, error) {
	start, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return core.SliceAt[byte](core.Addr(start), size), nil
}

func unmapPages(memory []byte) {
	_ = windows.VirtualFree(uintptr(unsafe.Pointer(&memory[0])), 0, windows.MEM_RELEASE) // a whole mapping always unmaps
}
