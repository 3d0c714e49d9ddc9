//go:build cuda

package driver_test

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"gotensor/internal/core"
	"gotensor/internal/driver"
	"gotensor/tests/simdriver"
)

func TestTheBinaryDoesNotNeedLibcuda(t *testing.T) {
	if _, err := exec.LookPath("readelf"); err != nil {
		t.Skip("needs readelf")
	}
	output, err := exec.Command("readelf", "--dynamic", "--dyn-syms", "--wide", os.Args[0]).Output()
	if err != nil || !strings.Contains(string(output), "libc.so") {
		t.Fatalf("readelf gave %v:\n%s", err, output)
	}
	for _, unwanted := range []string{"libcuda", " cuInit", " cuLaunchKernel"} {
		if strings.Contains(string(output), unwanted) {
			t.Errorf("the binary's dynamic section names %q", unwanted)
		}
	}
}

func TestNoDriverIsAPlainError(t *testing.T) {
	if os.Getenv("LD_LIBRARY_PATH") != "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "LD_LIBRARY_PATH=")
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
		return
	}
	err := driver.Load()
	if err == nil || strings.Contains(err.Error(), "cuInit") {
		t.Skip("this machine has a driver")
	}
	if !errors.Is(err, core.ErrCUDA) || !strings.Contains(err.Error(), "no CUDA driver") || driver.Loaded() {
		t.Errorf("got %v, and Loaded is %v", err, driver.Loaded())
	}
}

// inContext runs work with the first device's context current.
func inContext(t *testing.T, work func()) {
	t.Helper()
	if err := driver.Load(); err != nil {
		t.Skip(err)
	}
	simdriver.Watch(t)
	device, err := driver.Describe(0)
	must(t, err)
	context, err := device.Retain()
	must(t, err)
	must(t, context.Do(func() error {
		work()
		return nil
	}))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loadKernel(t *testing.T, ptx, name string) *driver.Kernel {
	t.Helper()
	module, err := driver.LoadModule([]byte(ptx))
	must(t, err)
	kernel, err := module.Kernel(name)
	must(t, err)
	return kernel
}

func TestErrorsNameTheCallAndTheCause(t *testing.T) {
	inContext(t, func() {
		_, err := driver.Describe(1 << 20)
		if !errors.Is(err, core.ErrCUDA) || err.Error() != "cuDeviceGet failed: CUDA_ERROR_INVALID_DEVICE" {
			t.Errorf("a missing device gave %v", err)
		}
		pool, err := driver.NewPool(0)
		must(t, err)
		if _, err = pool.Alloc(1<<42, driver.Legacy); !errors.Is(err, core.ErrMemory) {
			t.Errorf("a huge allocation gave %v", err)
		}
	})
}

// data[thread * count] += 1
const stridedPTX = `
.version 7.0
.target sm_75
.address_size 64
.visible .entry strided(
	.param .align 8 .b8 p[16]
) {
	.reg .u32 %thread, %value;
	.reg .u64 %data, %count, %index;
	ld.param.u64 %data, [p];
	ld.param.u64 %count, [p+8];
	mov.u32 %thread, %tid.x;
	mul.wide.u32 %index, %thread, 4;
	mad.lo.u64 %data, %index, %count, %data;
	ld.u32 %value, [%data];
	add.u32 %value, %value, 1;
	st.u32 [%data], %value;
	ret;
}
`

func TestLaunchPassesItsWordsAsOneStruct(t *testing.T) {
	const threads, stride = 4, 3
	inContext(t, func() {
		kernel := loadKernel(t, stridedPTX, "strided")
		addr, err := driver.AllocPinned(threads * stride * int(unsafe.Sizeof(int32(0))))
		must(t, err)
		data := core.SliceAt[int32](addr, threads*stride)
		clear(data)
		launched := kernel.Launch(driver.Legacy, 1, threads, []uint64{uint64(addr), stride})
		must(t, cmp.Or(launched, driver.Legacy.Synchronize()))
		for i, value := range data {
			if (value == 1) != (i%stride == 0) {
				t.Fatalf("the kernel wrote %v", data)
			}
		}
	})
}

const widePTX = `
.version 7.0
.target sm_75
.address_size 64
.visible .entry wide(
	.param .align 8 .b8 p[96]
) {
	ret;
}
`

// The collector ends the process if a write barrier shows it one of these words.
func TestLaunchHidesItsWordsFromTheCollector(t *testing.T) {
	const collections = 200
	garbage := make([]byte, 64<<20)
	words := slices.Repeat([]uint64{uint64(core.AddrOf(unsafe.Pointer(&garbage[len(garbage)-1])))}, 12)
	runtime.GC()
	inContext(t, func() {
		kernel := loadKernel(t, widePTX, "wide")
		var collected atomic.Int32
		go func() {
			for collected.Add(1) < collections {
				runtime.GC()
			}
		}()
		for collected.Load() < collections {
			must(t, cmp.Or(kernel.Launch(driver.Legacy, 1, 1, words), driver.Legacy.Synchronize()))
		}
	})
}
