package launch

import (
	"math"
	"slices"

	"gotensor/internal/core"
)

var surveyKernels = bySize("survey")

type seqIDsParams struct {
	dst         core.Addr
	size, rows  int
	start, last uint64
}

type addParams struct {
	ids    integers
	addend uint64
}

type surveyParams struct {
	ofBlock core.Addr
	ids     integers
}

// SeqIDs takes one launch.
func (o Operations) SeqIDs(p core.SeqIDsPlan) error {
	params := &seqIDsParams{p.Dst, p.DType.Size(), p.Rows, p.Start, p.Last}
	return run(o, "seq_ids", o.grid(3*p.Rows, batch*threads), params)
}

// Add takes one launch.
func (o Operations) Add(v core.Vector, addend uint64) error {
	return run(o, "add_to_ids", o.grid(v.Len, threads), &addParams{integersOf(v), addend})
}

// Survey takes one launch and one wait.
func (o Operations) Survey(v core.Vector) (core.Survey, error) {
	const words, perBlock = 3, 8 * threads
	blocks := min(ceilDiv(v.Len, perBlock), maxChunks)
	s := &surveyParams{ids: integersOf(v)}
	if err := o.scratch(part{&s.ofBlock, 8 * words * blocks}); err != nil {
		return core.Survey{}, err
	}
	findings, err := runAndRead(o, surveyKernels[s.ids.size], blocks, s, s.ofBlock, words)
	if err != nil {
		return core.Survey{}, err
	}
	least, greatest, decrease := uint64(math.MaxUint64), uint64(0), math.MaxInt
	for found := range slices.Chunk(findings, words) {
		least, greatest = min(least, uint64(found[0])), max(greatest, uint64(found[1]))
		decrease = min(decrease, int(found[2]))
	}
	if decrease == math.MaxInt {
		decrease = -1
	}
	bias := s.ids.signBit
	return core.Survey{Min: int64(least - bias), Max: int64(greatest - bias), Decrease: decrease}, nil
}
