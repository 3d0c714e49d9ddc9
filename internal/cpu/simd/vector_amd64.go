package simd

import (
	"golang.org/x/sys/cpu"

	"gotensor/internal/core"
)

func withVectorSets(plain *Kernels) []*Kernels {
	const amd = 'A' | 'u'<<8 | 't'<<16 | 'h'<<24
	PrefetchesStreams = vendor() != amd
	sets := []*Kernels{plain}
	add := func(name string, install func(*Kernels)) {
		set := *plain
		set.Name = name
		install(&set)
		set.routeThroughFloat32()
		sets = append(sets, &set)
	}
	// x/sys/cpu does not report F16C, which every processor with AVX2 and FMA has.
	if x86 := cpu.X86; x86.HasAVX2 && x86.HasFMA && x86.HasBMI2 {
		add("avx2", (*Kernels).installAVX2)
		if x86.HasAVX512F && x86.HasAVX512BW && x86.HasAVX512DQ && x86.HasAVX512VL {
			add("avx512", (*Kernels).installAVX512)
		}
	}
	return sets
}

// AVX2 cannot mask bytes, so kernels that read or write them take whole vectors, and these functions hand
// what is left to the plain twin that was in the table. Both are exact, so the results agree.

func wholeVectors(slot *Map, vector Map, dstSize, srcSize int) {
	plain := *slot
	*slot = func(dst, src addr, n int) {
		if n < 16 {
			plain(dst, src, n)
			return
		}
		vector(dst, src, n&^15)
		if n&15 != 0 { // again, overlapping: a cast is never in place
			vector(dst.Add((n-16)*dstSize), src.Add((n-16)*srcSize), 16)
		}
	}
}

func wholeComparisons(slot *Comparison, vector Comparison) {
	plain := *slot
	*slot = func(dst, src, limits addr, n, step int) {
		whole := n &^ 15
		vector(dst, src, limits, whole, step)
		plain(dst.Add(whole), src.Add(4*whole), limits.Add(4*whole*step), n-whole, step)
	}
}

func wholeWords(slot *Map, vector Map) {
	plain := *slot
	*slot = func(dst, src addr, n int) {
		whole := n &^ 63
		vector(dst, src, whole)
		if whole < n {
			plain(dst.Add(whole/8), src.Add(whole), n-whole)
		}
	}
}

func wholeFills(slot *Filler, vector Filler) {
	plain := *slot
	*slot = func(dst addr, pattern uint64, size int) {
		if size < 64 {
			plain(dst, pattern, size)
			return
		}
		vector(dst, pattern, size)
	}
}

// longMoves leaves short moves to Go, whose string instruction for long ones is slow within the cache.
func longMoves(slot *Map, vector Map) {
	*slot = func(dst, src addr, n int) {
		if n < 2048 {
			MoveBytes(dst, src, n)
			return
		}
		head := int(-dst % 64)
		MoveBytes(dst, src, head)
		vector(dst.Add(head), src.Add(head), n-head)
	}
}

// routeThroughFloat32 drops the plain casts for which two vector casts give the same result sooner.
func (k *Kernels) routeThroughFloat32() {
	for _, from := range []core.DType{core.Int8, core.Uint8, core.Int16, core.Uint16} {
		for _, to := range []core.DType{core.Bool, core.Int32, core.Float16, core.BFloat16} {
			k.Of[from].CastTo[to] = nil
		}
	}
	k.Of[core.Int32].CastTo[core.Bool] = nil
}

func (k *Kernels) preferTransposer(size int, t Transposer) {
	k.Transposers[size] = append([]Transposer{t}, k.Transposers[size]...)
}
