package cpu

import (
	"gotensor/internal/core"
	"gotensor/internal/cpu/simd"
	"gotensor/internal/cpu/workers"
)

// isSmall reports whether n items of a cost would stay on one thread, so that one call of a kernel is quickest.
func isSmall(n, cost int) bool { return n/2 < workers.TaskCost/cost }

func copyBytes(dst, src core.Addr, size int) error {
	if isSmall(size, 2) {
		simd.Active.Move(dst, src, size)
		return nil
	}
	return workers.Split(bytesJob{moverFor(size), dst, src, size}, ceilDiv(size, cacheLine), 2*cacheLine)
}

// moverFor gives the best way to copy the parts of so many bytes.
func moverFor(size int) simd.Map {
	switch {
	case isStreamed(size):
		return streamAndFence
	case size >= streamSize:
		return simd.MoveBytes // which writes without first reading the destination
	}
	return simd.Active.Move
}

// bytesJob's items are cache lines, so that no two threads write one.
type bytesJob struct {
	move     simd.Map
	dst, src core.Addr
	size     int
}

func (j bytesJob) Run(_ scratch, from, to int) {
	from, to = from*cacheLine, min(to*cacheLine, j.size)
	j.move(j.dst.Add(from), j.src.Add(from), to-from)
}
