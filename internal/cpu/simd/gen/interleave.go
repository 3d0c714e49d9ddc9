package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"   //nolint:staticcheck // instructions read best bare
	. "github.com/mmcloughlin/avo/operand" //nolint:staticcheck // so do operands
)

// mostInterleaved is simd.MostInterleaved. A vector of each column leaves one register to spare.
const mostInterleaved = 15

func (s isa) interleavers() {
	for size := 1; size <= 8; size *= 2 {
		for cols := 2; cols <= mostInterleaved; cols++ {
			lanes{s, size}.interleaver(cols)
		}
	}
}

// interleaver turns a vector of each column into whole rows, so it writes each byte once, and in order.
func (l lanes) interleaver(cols int) {
	l.kernel(fmt.Sprintf("interleave%dOf%d", cols, 8*l.size), "(dst, src addr, rows, srcStride int)",
		fmt.Sprintf("k.Interleave[%d][%d] = %%s", l.size, cols))
	dst, src, srcPitch := argument("dst"), argument("src"), pitchOf("srcStride")
	stepOverlapping(argument("rows"), l.count(), func(row scalar) {
		first, out, columns := GP64(), GP64(), make([]vector, cols)
		LEAQ(element(src, row, l.size), first)
		next := srcPitch.walk(first)
		for i := range columns {
			column := next()
			PREFETCHT0(column.Offset(512))
			columns[i] = l.loadAll(column)
		}
		IMUL3Q(U8(cols*l.size), row, out)
		ADDQ(dst, out)
		pieces := l.interleaved(columns)
		// The low lanes make the first half of the rows, and the high lanes the second.
		for i := 0; i < cols; i += 2 {
			low, high := at(out).Offset(16*i), at(out).Offset(16*(cols+i))
			if i+1 == cols {
				VMOVUPS(pieces[i].AsX(), low)
				VEXTRACTF128(U8(1), pieces[i], high)
				break
			}
			both := l.vector()
			VINSERTF128(U8(1), pieces[i+1].AsX(), pieces[i], both)
			VMOVUPS(both, low)
			VPERM2F128(U8(0x31), pieces[i+1], pieces[i], both)
			VMOVUPS(both, high)
		}
	})
	finish()
}

// interleaved takes an element of each vector in turn, within each 16-byte lane.
func (l lanes) interleaved(columns []vector) []vector {
	if l.size == 16 || len(columns) == 1 {
		return columns
	}
	if len(columns)%2 == 1 {
		for step := l.size; step < 16; step *= 2 {
			columns = l.evensThenOdds(columns)
		}
		return columns
	}
	var halves [2][]vector // of the rows, in which two columns have become one of twice the size
	for i := 0; i < len(columns); i += 2 {
		for half, unpack := range unpackers[l.size] {
			halves[half] = append(halves[half], l.apply(unpack, columns[i], columns[i+1]))
		}
	}
	wider := lanes{l.isa, 2 * l.size}
	return append(wider.interleaved(halves[0]), wider.interleaved(halves[1])...)
}

// evensThenOdds undoes a perfect shuffle of an odd number of vectors. Each result frees the register of an operand.
func (l lanes) evensThenOdds(in []vector) []vector {
	if l.size < 4 { // which have no shuffle of two vectors, so each lane is sorted first
		var words [2]uint64
		for i := range 16 {
			words[i/8] |= uint64((i%8/l.size*2+i/8)*l.size+i%l.size) << (i % 8 * 8)
		}
		for _, v := range in {
			VPSHUFB(table(fmt.Sprint("evensThenOdds", l.size), words[0], words[1], words[0], words[1]), v, v)
		}
	}
	out := make([]vector, len(in))
	for i, first := range in {
		position, second, v := i+i%2*len(in), in[(i+1)%len(in)], l.vector()
		firstOdd, secondOdd := position/len(in), (position+1)/len(in)
		if l.size == 4 {
			VSHUFPS(U8(0x88+0x05*firstOdd+0x50*secondOdd), second, first, v)
		} else {
			VSHUFPD(U8(0x05*firstOdd+0x0a*secondOdd), second, first, v)
		}
		out[position/2] = v
	}
	return out
}
