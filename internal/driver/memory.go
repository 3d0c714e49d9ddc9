//go:build cuda

package driver

/*
#include <cuda.h>

// Results come back by value, since Go would move anything that C writes through to the heap.
typedef struct { CUresult result; CUdeviceptr address; } allocation;
typedef struct { CUresult result; unsigned type, managed; int ordinal; } pointer_home;

static allocation allocate(CUmemoryPool pool, size_t size, CUstream stream) {
	allocation a = {0};
	a.result = cuMemAllocFromPoolAsync(&a.address, size, pool, stream);
	return a;
}

static CUresult create_pool(CUmemoryPool *pool, int ordinal) {
	CUmemPoolProps properties = {
		.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
		.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal},
	};
	return cuMemPoolCreate(pool, &properties);
}

static void share_pool(CUmemoryPool pool, int owner, int peer) {
	CUmemAccessDesc grant = {{CU_MEM_LOCATION_TYPE_DEVICE, peer}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
	int possible = 0;
	cuDeviceCanAccessPeer(&possible, peer, owner);
	if (possible) cuMemPoolSetAccess(pool, &grant, 1);
}

static pointer_home find_home(CUdeviceptr address) {
	pointer_home home = {0};
	CUpointer_attribute attributes[] = {
		CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_IS_MANAGED,
	};
	void *values[] = {&home.type, &home.ordinal, &home.managed};
	home.result = cuPointerGetAttributes(3, attributes, values, address);
	return home;
}

static allocation find_device_address(CUdeviceptr address) {
	allocation a = {0};
	CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
	void *value = &a.address;
	a.result = cuPointerGetAttributes(1, &attribute, &value, address);
	return a;
}
*/
import "C"

import (
	"math"
	"unsafe"

	"gorgonia.org/cu"

	"gotensor/internal/core"
)

// Pool is a stream-ordered memory pool.
type Pool struct{ handle C.CUmemoryPool }

// NewPool makes a pool that keeps what is freed into it until it is trimmed.
func NewPool(ordinal int) (Pool, error) {
	var pool Pool
	if err := check("cuMemPoolCreate", C.create_pool(&pool.handle, C.int(ordinal))); err != nil {
		return Pool{}, err
	}
	threshold := C.cuuint64_t(math.MaxUint64)
	result := C.cuMemPoolSetAttribute(pool.handle, C.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
		unsafe.Pointer(&threshold))
	if result != C.CUDA_SUCCESS {
		C.cuMemPoolDestroy(pool.handle)
		return Pool{}, check("cuMemPoolSetAttribute", result)
	}
	return pool, nil
}

// ShareWith lets the kernels of another device use the pool's memory, which enabling peer access does not do
// for a pool. Where the hardware cannot, they could not use any other memory of the owner's either.
func (p Pool) ShareWith(owner, peer int) { C.share_pool(p.handle, C.int(owner), C.int(peer)) }

// Alloc gives memory that work queued later on the stream may use. The size is not 0.
func (p Pool) Alloc(size int, s Stream) (core.Addr, error) {
	allocation := C.allocate(p.handle, C.size_t(size), s.c())
	return core.Addr(allocation.address), check("cuMemAllocFromPoolAsync", allocation.result)
}

// Reserved gives the bytes that the pool holds, in use or not.
func (p Pool) Reserved() (int, error) {
	var bytes C.cuuint64_t
	result := C.cuMemPoolGetAttribute(p.handle, C.CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, unsafe.Pointer(&bytes))
	return int(bytes), check("cuMemPoolGetAttribute", result)
}

// Trim returns memory to the system, down to keep bytes. It reaches only frees that the host has waited for.
func (p Pool) Trim(keep int) error {
	return check("cuMemPoolTrimTo", C.cuMemPoolTrimTo(p.handle, C.size_t(keep)))
}

// Free gives memory back to the pool once the stream gets there.
func (Pool) Free(addr core.Addr, s Stream) error {
	return check("cuMemFreeAsync", C.cuMemFreeAsync(C.CUdeviceptr(addr), s.c()))
}

// AllocPlain gives device memory that is in no pool. The size is not 0.
func AllocPlain(size int) (core.Addr, error) {
	addr, err := cu.MemAlloc(int64(size))
	return core.Addr(addr), translate("cuMemAlloc", err)
}

// FreePlain frees the result of AllocPlain, and may wait for the whole device.
func FreePlain(addr core.Addr) error { return translate("cuMemFree", cu.MemFree(cu.DevicePtr(addr))) }

// Copy queues a copy within the current device, or between it and the host.
func (s Stream) Copy(dst, src core.Addr, size int) error {
	return translate("cuMemcpyAsync", cu.MemcpyAsync(cu.DevicePtr(dst), cu.DevicePtr(src), int64(size), s.cu()))
}

// CopyPeer queues a copy between two devices.
func (s Stream) CopyPeer(dst core.Addr, to Context, src core.Addr, from Context, size int) error {
	err := cu.MemcpyPeerAsync(cu.DevicePtr(dst), to.handle, cu.DevicePtr(src), from.handle, int64(size), s.cu())
	return translate("cuMemcpyPeerAsync", err)
}

// AllocPinned gives page-locked host memory for the life of the process.
func AllocPinned(size int) (core.Addr, error) {
	var pointer unsafe.Pointer
	if err := check("cuMemHostAlloc", C.cuMemHostAlloc(&pointer, C.size_t(size), 0)); err != nil {
		return 0, err
	}
	return core.AddrOf(pointer), nil
}

// Home says where the driver finds an address.
type Home struct {
	Known   bool
	Pinned  bool // host memory, which a device may see at another address or not at all
	Managed bool // it moves to whichever device uses it
	Ordinal int
}

// FindHome needs no context.
func FindHome(addr core.Addr) (Home, error) {
	home := C.find_home(C.CUdeviceptr(addr))
	return Home{
		Known:   home._type != 0,
		Pinned:  home._type == C.CU_MEMORYTYPE_HOST,
		Managed: home.managed != 0,
		Ordinal: max(int(home.ordinal), 0),
	}, check("cuPointerGetAttributes", home.result)
}

// DeviceAddress gives the address by which the current context's kernels reach addr, or 0.
func DeviceAddress(addr core.Addr) (core.Addr, error) {
	found := C.find_device_address(C.CUdeviceptr(addr))
	return core.Addr(found.address), check("cuPointerGetAttributes", found.result)
}
