package launch

import (
	"encoding/binary"
	"unsafe"

	"gotensor/internal/core"
)

// Values from the host travel as kernel arguments. An upload would cost an event, and a CUDA graph would replay it
// from memory that has since been reused.

// constants puts words, of which there are some, in scratch memory. More than storeWords take an upload.
func (o Operations) constants(words []uint64) (core.Addr, error) {
	dst, err := o.Stream.Scratch(8 * len(words))
	if err != nil {
		return 0, err
	}
	if len(words) > storeWords {
		return dst, o.Stream.Upload(dst, words)
	}
	return dst, o.StoreWords(dst, words)
}

// StoreWords writes words to device memory as the arguments of kernels, which a graph capture keeps.
func (o Operations) StoreWords(dst core.Addr, words []uint64) error {
	for done := 0; done < len(words); done += storeWords {
		params := &storeParams{dst: dst.Add(8 * done)}
		params.count = copy(params.words[:], words[done:])
		if err := run(o, "store_words", o.grid(params.count, threads), params); err != nil {
			return err
		}
	}
	return nil
}

// wordsAt copies size bytes of host memory into whole words.
func wordsAt(addr core.Addr, size int) []uint64 {
	words := make([]uint64, ceilDiv(size, 8))
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), size), core.SliceAt[byte](addr, size))
	return words
}

// patternOf repeats an element in host memory over 8 bytes.
func patternOf(element core.Addr, size int) uint64 {
	var pattern [8]byte
	for at := 0; at < len(pattern); at += size {
		copy(pattern[at:], core.SliceAt[byte](element, size))
	}
	return binary.LittleEndian.Uint64(pattern[:])
}

// Fill takes one launch.
func (o Operations) Fill(p core.CopyPlan) error {
	size, count := p.DstType.Size(), core.Count(p.Shape)
	f := &fillParams{dst: p.Dst, pattern: patternOf(p.Src, size), size: size}
	f.axes.set(p)
	if len(p.Shape) == 1 && p.DstStrides[0] == 1 {
		f.head = min(int(-p.Dst%packSize)/size, count)
		f.packs = (count - f.head) * size / packSize
		f.packedCount = f.packs * packSize / size
	}
	f.looseCount = count - f.packedCount
	return run(o, "fill", o.grid(max(f.packs, f.looseCount), batch*threads), f)
}
