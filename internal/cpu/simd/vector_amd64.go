package simd

import (
	"golang.org/x/sys/cpu"

	"gotensor/internal/core"
)

// longMove is the size in bytes from which Go copies with a string instruction.
const longMove = 2048

// drive is [Run] for steps that all have entry points. A call from Go would take as long as a short step.
//
//go:noescape
func drive(instructions *Instruction, count int, values *Value, n, strip, tracks int)

// Fence waits until other threads can see what [Sized.Stream] has written.
func Fence()

func withVectorSets(plain *Kernels) []*Kernels {
	const amd, zen5 = 'A' | 'u'<<8 | 't'<<16 | 'h'<<24, 0x1a
	_, vendor := cpuid(0)
	version, _ := cpuid(1)
	family := version>>8&0xf + version>>20&0xff
	PrefetchesStreams, StreamsCopies = vendor != amd || family >= zen5, vendor == amd
	sets := []*Kernels{plain}
	add := func(name string, install func(*Kernels)) {
		set := *plain
		set.Name = name
		install(&set)
		set.addSweepers()
		set.installShared()
		set.Of[core.Bool].Reducers = set.Of[core.Uint8].Reducers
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

func (k *Kernels) installCast(from, to core.DType, vector Map, entry uintptr) {
	plain, dstSize, srcSize := k.Of[from].CastTo[to], to.Size(), from.Size()
	k.Of[from].castEntries[to] = entry
	k.Of[from].CastTo[to] = func(dst, src addr, n int) {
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

func wholeWords(entry *Map, vector Map) {
	plain := *entry
	*entry = func(dst, src addr, n int) {
		whole := n &^ 63
		vector(dst, src, whole)
		if whole < n {
			plain(dst.Add(whole/8), src.Add(whole), n-whole)
		}
	}
}

func wholeFills(entry *Filler, vector Filler) {
	plain := *entry
	*entry = func(dst addr, pattern uint64, size int) {
		if size < 64 {
			plain(dst, pattern, size)
			return
		}
		vector(dst, pattern, size)
	}
}

func wholeRows(entry *Folder, vector Folder, least int) {
	plain := *entry
	*entry = func(acc, src addr, rows, cols, stride int) {
		if cols < least {
			plain(acc, src, rows, cols, stride)
			return
		}
		vector(acc, src, rows, cols, stride)
	}
}

func longRuns(entry *RunFolder, vector RunFolder, least int) {
	plain := *entry
	*entry = func(acc, src addr, n int) {
		if n < least {
			plain(acc, src, n)
			return
		}
		vector(acc, src, n)
	}
}

func denseMatches(entry *Matcher, vector Matcher, size, least int) {
	plain := *entry
	*entry = func(src, maximum addr, n, stride int) int {
		if n < least || stride != size {
			return plain(src, maximum, n, stride)
		}
		return vector(src, maximum, n, stride)
	}
}

// withFallback is for a kernel that stops at a vector which it cannot do, and gives the elements that it has done.
func withFallback(entry *Step, vector func(dst, a addr, n int, b, c addr) int, size int) {
	plain := entry.run
	*entry = Step{run: func(dst, a addr, n int, b, c addr) {
		for n > 0 {
			done := vector(dst, a, n, b, c)
			if done == n {
				return
			}
			next := min(padded(done+1), n)
			plain(dst.Add(done*size), a.Add(done*size), next-done, b.Add(done*size), c)
			dst, a, b, n = dst.Add(next*size), a.Add(next*size), b.Add(next*size), n-next
		}
	}}
}

// longMoves leaves short moves to Go, whose string instruction for long ones is slow within the cache.
func longMoves(entry *Map, vector Map) {
	*entry = func(dst, src addr, n int) {
		if n < longMove {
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
		for _, to := range []core.DType{core.Bool, core.Float16, core.BFloat16} {
			if from != core.Uint8 || to != core.Bool { // which has a kernel of its own
				k.Of[from].CastTo[to] = nil
			}
		}
	}
	k.Of[core.Int32].CastTo[core.Bool], k.Of[core.Uint32].CastTo[core.Bool] = nil, nil
}

func (k *Kernels) preferTransposer(size int, t Transposer) {
	k.Transposers[size] = append([]Transposer{t}, k.Transposers[size]...)
}
