//go:build cuda

package cuda

import (
	"cmp"
	"math/bits"
	"sync"

	"gotensor/internal/core"
	"gotensor/internal/driver"
)

// memoryPool is where a device's tensors lie. See driver.Pool for the methods.
type memoryPool interface {
	Alloc(size int, stream driver.Stream) (core.Addr, error)
	Free(addr core.Addr, stream driver.Stream) error
	Reserved() (int, error)
	Trim(keep int) error
}

func newPool(ordinal int, properties driver.Device) (memoryPool, error) {
	if !properties.HasPools {
		return &plainPool{sizes: map[core.Addr]int{}, idle: map[int][]core.Addr{}}, nil
	}
	count, err := driver.DeviceCount()
	if err != nil {
		return nil, err
	}
	pool, err := driver.NewPool(ordinal)
	if err != nil {
		return nil, err
	}
	for peer := range count {
		if peer != ordinal {
			pool.ShareWith(ordinal, peer)
		}
	}
	return pool, nil
}

// plainPool serves a device whose driver has no pools. It knows nothing of streams, so it is given only memory
// whose work has finished. It keeps that for reuse, since each real free waits for the whole device.
type plainPool struct {
	sync.Mutex
	sizes    map[core.Addr]int   // of the memory in use
	idle     map[int][]core.Addr // by size
	reserved int
}

// sizeClass rounds up by at most an eighth, so that batches of similar sizes share their memory.
func sizeClass(size int) int { return roundUp(size, max(512, 1<<bits.Len(uint(size))>>4)) }

func (p *plainPool) Alloc(size int, _ driver.Stream) (core.Addr, error) {
	size = sizeClass(size)
	p.Lock()
	defer p.Unlock()
	addr := p.takeIdle(size)
	if addr == 0 {
		var err error
		if addr, err = driver.AllocPlain(size); err != nil {
			return 0, err
		}
		p.reserved += size
	}
	p.sizes[addr] = size
	return addr, nil
}

// takeIdle gives unused memory of that size, or 0.
func (p *plainPool) takeIdle(size int) (addr core.Addr) {
	if idle := p.idle[size]; len(idle) > 0 {
		addr, p.idle[size] = idle[0], idle[1:]
	}
	return addr
}

func (p *plainPool) Free(addr core.Addr, _ driver.Stream) error {
	p.Lock()
	defer p.Unlock()
	size := p.sizes[addr]
	delete(p.sizes, addr)
	p.idle[size] = append(p.idle[size], addr)
	return nil
}

func (p *plainPool) Reserved() (int, error) {
	p.Lock()
	defer p.Unlock()
	return p.reserved, nil
}

func (p *plainPool) Trim(keep int) (err error) {
	var excess []core.Addr
	p.Lock()
	for size := range p.idle {
		for ; p.reserved > keep && len(p.idle[size]) > 0; p.reserved -= size {
			excess = append(excess, p.takeIdle(size))
		}
	}
	p.Unlock()
	for _, addr := range excess {
		err = cmp.Or(err, driver.FreePlain(addr))
	}
	return err
}
