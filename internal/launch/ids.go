package launch

import (
	"math"

	"gotensor/internal/core"
)

var surveyKernels = bySize("survey")

// SeqIDs takes one launch.
func (o Operations) SeqIDs(p core.SeqIDsPlan) error {
	params := &seqIDsParams{dst: p.Dst, size: p.DType.Size(), rows: p.Rows, start: p.Start, last: p.Last}
	return run(o, "seq_ids", o.grid(p.Rows, batch*threads), params)
}

// Add takes one launch.
func (o Operations) Add(v core.Vector, addend uint64) error {
	return run(o, "add_to_ids", o.grid(v.Len, threads), &addParams{ids: integersOf(v), addend: addend})
}

// Survey takes one launch and one wait.
func (o Operations) Survey(v core.Vector) (core.Survey, error) {
	const perBlock = surveyRun * warps
	blocks := min(ceilDiv(v.Len, perBlock), maxChunks)
	s := &surveyParams{ids: integersOf(v)}
	if err := o.scratch(part{&s.ofBlock, sizeOf[findings]() * blocks}); err != nil {
		return core.Survey{}, err
	}
	ofBlock, err := runAndRead[findings](o, surveyKernels[s.ids.size], blocks, threads, s, s.ofBlock)
	if err != nil {
		return core.Survey{}, err
	}
	least, greatest, decrease := uint64(math.MaxUint64), uint64(0), math.MaxInt
	for _, found := range ofBlock {
		least, greatest, decrease = min(least, found.least), max(greatest, found.greatest), min(decrease, found.decrease)
	}
	if decrease == math.MaxInt {
		decrease = -1
	}
	bias := s.ids.signBit
	return core.Survey{Min: int64(least - bias), Max: int64(greatest - bias), Decrease: decrease}, nil
}
