package tensor_test

import (
	"math"
	"slices"

	"gotensor/pkg/tensor"
)

func plainSigmoid(x float32) float32 { return float32(1 / (1 + math.Exp(-float64(x)))) }

func elementRaces(in *loopInputs) []loopRace {
	x, y, xs, ys := in.x, in.y, in.xs, in.ys
	positive := keeper(in)(tensor.Greater(x, 0))
	flags, _ := tensor.Values[bool](positive)
	fused := tensor.Arg(0).Greater(0).Where(tensor.Arg(0).Multiply(tensor.Arg(1)).Add(1), tensor.Arg(1).Multiply(0.5))
	return []loopRace{
		raceOf("add", func() (outcome, error) { return tensor.Add(x, y) }, func(out []float32) {
			for i := range out {
				out[i] = xs[i] + ys[i]
			}
		}),
		raceOf("scale", func() (outcome, error) { return tensor.Multiply(x, 3) }, func(out []float32) {
			for i, v := range xs {
				out[i] = v * 3
			}
		}),
		raceOf("divide", func() (outcome, error) { return tensor.Divide(x, y) }, func(out []float32) {
			for i := range out {
				out[i] = xs[i] / ys[i]
			}
		}),
		raceOf("maximum", func() (outcome, error) { return tensor.Maximum(x, y) }, func(out []float32) {
			for i := range out {
				out[i] = max(xs[i], ys[i])
			}
		}),
		raceOf("clip", func() (outcome, error) { return tensor.Clip(x, -1, 1) }, func(out []float32) {
			for i, v := range xs {
				out[i] = min(max(v, -1), 1)
			}
		}),
		raceOf("less", func() (outcome, error) { return tensor.Less(x, y) }, func(out []bool) {
			for i := range out {
				out[i] = xs[i] < ys[i]
			}
		}),
		raceOf("where", func() (outcome, error) { return tensor.Where(positive, x, y) }, func(out []float32) {
			for i, flag := range flags {
				if flag {
					out[i] = xs[i]
				} else {
					out[i] = ys[i]
				}
			}
		}),
		raceOf("fused", func() (outcome, error) { return fused.Evaluate([]any{x, y}) }, func(out []float32) {
			for i, v := range xs {
				if v > 0 {
					out[i] = v*ys[i] + 1
				} else {
					out[i] = ys[i] * 0.5
				}
			}
		}),
		raceOf("abs", func() (outcome, error) { return tensor.Abs(x) }, func(out []float32) {
			for i, v := range xs {
				out[i] = float32(math.Abs(float64(v)))
			}
		}),
		raceOf("floor", func() (outcome, error) { return tensor.Floor(x) }, func(out []float32) {
			for i, v := range xs {
				out[i] = float32(math.Floor(float64(v)))
			}
		}),
		raceOf("sqrt", func() (outcome, error) { return tensor.Sqrt(y) }, func(out []float32) {
			for i, v := range ys {
				out[i] = float32(math.Sqrt(float64(v)))
			}
		}),
		raceOf("exp", func() (outcome, error) { return tensor.Exp(x) }, func(out []float32) {
			for i, v := range xs {
				out[i] = float32(math.Exp(float64(v)))
			}
		}),
		raceOf("log", func() (outcome, error) { return tensor.Log(y) }, func(out []float32) {
			for i, v := range ys {
				out[i] = float32(math.Log(float64(v)))
			}
		}),
		raceOf("tanh", func() (outcome, error) { return tensor.Tanh(x) }, func(out []float32) {
			for i, v := range xs {
				out[i] = float32(math.Tanh(float64(v)))
			}
		}),
		raceOf("pow", func() (outcome, error) { return tensor.Pow(y, x) }, func(out []float32) {
			for i, v := range xs {
				out[i] = float32(math.Pow(float64(ys[i]), float64(v)))
			}
		}),
		raceOf("sigmoid", func() (outcome, error) { return tensor.Sigmoid(x) }, func(out []float32) {
			for i, v := range xs {
				out[i] = plainSigmoid(v)
			}
		}),
		raceOf("threshold", func() (outcome, error) { return tensor.Threshold(x, 0.5) }, func(out []bool) {
			for i, v := range xs {
				out[i] = v > 0.5
			}
		}),
		raceOf("to_float64", func() (outcome, error) { return x.AsType(tensor.Float64) }, func(out []float64) {
			for i, v := range xs {
				out[i] = float64(v)
			}
		}),
		raceOf("to_int32", func() (outcome, error) { return x.AsType(tensor.Int32) }, func(out []int32) {
			for i, v := range xs {
				out[i] = int32(v)
			}
		}),
		raceOf("full", func() (outcome, error) { return tensor.Full(x.Shape(), float32(3)) }, func(out []float32) {
			for i := range out {
				out[i] = 3
			}
		}),
		raceOf("copy", func() (outcome, error) { return x.Copy() }, func(out []float32) { copy(out, xs) }),
		raceOf("concat", func() (outcome, error) { return tensor.Concat([]outcome{x, y}) }, func(out []float32) {
			copy(out[copy(out, xs):], ys)
		}),
	}
}

func scoreRaces(in *loopInputs) []loopRace {
	x, xs, cols := in.x, in.xs, in.cols
	k := min(cols, 3)
	return []loopRace{
		raceOf("softmax", func() (outcome, error) { return tensor.Softmax(x) }, func(out []float32) {
			for at := 0; at < len(xs); at += cols {
				row, to := xs[at:at+cols], out[at:at+cols]
				highest, sum := slices.Max(row), float32(0)
				for col, v := range row {
					to[col] = float32(math.Exp(float64(v - highest)))
					sum += to[col]
				}
				for col := range to {
					to[col] /= sum
				}
			}
		}),
		raceOf("threshold_by_row", func() (outcome, error) { return tensor.Threshold(x, 1.0, tensor.ByRow()) }, func(out []bool) {
			for row := range out {
				out[row] = slices.ContainsFunc(xs[row*cols:][:cols], func(v float32) bool { return v > 1 })
			}
		}),
		raceOf("top1", func() (outcome, error) { return firstOfTwo(tensor.TopK(x, 1)) }, plainTopK(xs, cols, 1)),
		raceOf("topk", func() (outcome, error) { return firstOfTwo(tensor.TopK(x, k)) }, plainTopK(xs, cols, k)),
		raceOf("sort", func() (outcome, error) { return tensor.Sort(x) }, func(out []float32) {
			copy(out, xs)
			for row := range slices.Chunk(out, cols) {
				slices.Sort(row)
			}
		}),
	}
}

func plainTopK(xs []float32, cols, k int) func([]float32) {
	found := make([]int, len(xs)/cols*k)
	return func(out []float32) {
		for row := range len(xs) / cols {
			keepBest(out[row*k:][:k], found[row*k:][:k], xs[row*cols:][:cols])
		}
	}
}

// keepBest inserts each value into a sorted list of the best so far.
func keepBest(best []float32, places []int, values []float32) {
	for i, v := range values {
		at := min(i, len(best)-1)
		if i > at && v <= best[at] {
			continue
		}
		for ; at > 0 && v > best[at-1]; at-- {
			best[at], places[at] = best[at-1], places[at-1]
		}
		best[at], places[at] = v, i
	}
}

func segmentRaces(in *loopInputs) []loopRace {
	x, id, xs, ids, cols := in.x, in.id, in.xs, in.ids, in.cols
	maxima := func(out []float32) {
		for row, id := range ids {
			from, to := xs[row*cols:][:cols], out[int(id)*cols:][:cols]
			if row == 0 || id != ids[row-1] {
				copy(to, from)
				continue
			}
			for col, v := range from {
				to[col] = max(to[col], v)
			}
		}
	}
	sums := func(out []float32) {
		clear(out)
		for row, id := range ids {
			to := out[int(id)*cols:][:cols]
			for col, v := range xs[row*cols:][:cols] {
				to[col] += v
			}
		}
	}
	keep, shuffled := make([]bool, in.segments), viewOf(in, in.shuffled)
	return []loopRace{
		raceOf("reduce_max", func() (outcome, error) { return tensor.ReduceMax(x, id) }, maxima),
		raceOf("reduce_sum", func() (outcome, error) { return tensor.ReduceSum(x, id) }, sums),
		raceOf("reduce_mean", func() (outcome, error) { return tensor.ReduceMean(x, id) }, func(out []float32) {
			sums(out)
			for segment := range in.segments {
				to, count := out[segment*cols:][:cols], float32(in.offsets[segment+1]-in.offsets[segment])
				for col := range to {
					to[col] /= count
				}
			}
		}),
		raceOf("reduce_argmax", func() (outcome, error) { return tensor.ReduceArgmax(x, id) }, func(out []int) {
			for row, id := range ids {
				to, starts := out[int(id)*cols:][:cols], row == 0 || id != ids[row-1]
				for col, v := range xs[row*cols:][:cols] {
					if starts || v > xs[to[col]*cols+col] {
						to[col] = row
					}
				}
			}
		}),
		raceOf("sum_by_any_id", func() (outcome, error) {
			segments, err := tensor.SegmentsByID(shuffled)
			succeeds(in, err)
			defer segments.Release()
			return tensor.ReduceSum(x, nil, tensor.By(segments))
		}, func(out []float32) {
			clear(out)
			for row, id := range in.shuffled {
				to := out[int(id)*cols:][:cols]
				for col, v := range xs[row*cols:][:cols] {
					to[col] += v
				}
			}
		}),
		raceOf("detect", func() (outcome, error) { return firstOfTwo(tensor.Detect(x, id, 0.9)) }, func(out []float32) {
			maxima(out)
			for segment := range keep {
				found, to := false, out[segment*cols:][:cols]
				for col, v := range to {
					to[col] = plainSigmoid(v)
					found = found || to[col] > 0.9
				}
				keep[segment] = found
			}
		}),
	}
}

func axisRaces(in *loopInputs) []loopRace {
	x, xs, cols := in.x, in.xs, in.cols
	return []loopRace{
		raceOf("sum", func() (outcome, error) { return tensor.Sum(x) }, func(out []float32) {
			sum := 0.0
			for _, v := range xs {
				sum += float64(v)
			}
			out[0] = float32(sum)
		}),
		raceOf("max", func() (outcome, error) { return tensor.Max(x) }, func(out []float32) {
			highest := xs[0]
			for _, v := range xs {
				if v > highest {
					highest = v
				}
			}
			out[0] = highest
		}),
		raceOf("sum_of_rows", func() (outcome, error) { return tensor.Sum(x, tensor.Axis(1)) }, func(out []float32) {
			for row := range out {
				var sum float32
				for _, v := range xs[row*cols:][:cols] {
					sum += v
				}
				out[row] = sum
			}
		}),
		raceOf("sum_of_columns", func() (outcome, error) { return tensor.Sum(x, tensor.Axis(0)) }, func(out []float32) {
			clear(out)
			for row := range loopRows {
				for col, v := range xs[row*cols:][:cols] {
					out[col] += v
				}
			}
		}),
		raceOf("max_of_rows", func() (outcome, error) { return tensor.Max(x, tensor.Axis(1)) }, func(out []float32) {
			for row := range out {
				out[row] = slices.Max(xs[row*cols:][:cols])
			}
		}),
		raceOf("max_of_columns", func() (outcome, error) { return tensor.Max(x, tensor.Axis(0)) }, func(out []float32) {
			copy(out, xs)
			for row := range loopRows {
				for col, v := range xs[row*cols:][:cols] {
					if v > out[col] {
						out[col] = v
					}
				}
			}
		}),
		raceOf("argmax_of_rows", func() (outcome, error) { return tensor.Argmax(x, tensor.Axis(1)) }, func(out []int) {
			for row := range out {
				values, best := xs[row*cols:][:cols], 0
				for col, v := range values {
					if v > values[best] {
						best = col
					}
				}
				out[row] = best
			}
		}),
	}
}

func rowRaces(in *loopInputs) []loopRace {
	x, xs, cols := in.x, in.xs, in.cols
	ranges := keeper(in)(tensor.RowRanges(in.mask))
	bounds, _ := tensor.Values[int](ranges)
	const longest = 4
	real := make([]bool, in.segments*longest)
	return []loopRace{
		raceOf("transpose", func() (outcome, error) { return tensor.Transpose(x) }, func(out []float32) {
			for row := range loopRows {
				for col, v := range xs[row*cols:][:cols] {
					out[col*loopRows+row] = v
				}
			}
		}),
		raceOf("take_rows", func() (outcome, error) { return tensor.TakeRows(x, in.picks) }, func(out []float32) {
			for i, row := range in.order {
				copy(out[i*cols:][:cols], xs[int(row)*cols:])
			}
		}),
		raceOf("filter_rows", func() (outcome, error) { return tensor.FilterRows(x, in.mask) }, func(out []float32) {
			for row, flag := range in.flags {
				if flag {
					out = out[copy(out, xs[row*cols:][:cols]):]
				}
			}
		}),
		raceOf("copy_rows", func() (outcome, error) { return tensor.CopyRows(x, ranges) }, func(out []float32) {
			for i := 0; i < len(bounds); i += 2 {
				out = out[copy(out, xs[bounds[i]*cols:bounds[i+1]*cols]):]
			}
		}),
		raceOf("pad", func() (outcome, error) { return firstOfTwo(tensor.Pad(x, in.starts)) }, func(out []float32) {
			clear(out)
			for item := range in.segments {
				start, stop := int(in.offsets[item]), int(in.offsets[item+1])
				copy(out[item*longest*cols:], xs[start*cols:stop*cols])
				for i := range longest {
					real[item*longest+i] = i < stop-start
				}
			}
		}),
	}
}

func columnRaces(in *loopInputs) []loopRace {
	x, xs := viewOf(in, in.xs), in.xs
	return []loopRace{
		raceOf("sort", func() (outcome, error) { return tensor.Sort(x) }, func(out []float32) {
			copy(out, xs)
			slices.Sort(out)
		}),
		raceOf("topk", func() (outcome, error) { return firstOfTwo(tensor.TopK(x, 10)) }, plainTopK(xs, loopRows, 10)),
		raceOf("cumulative_sum", func() (outcome, error) { return tensor.CumulativeSum(x) }, func(out []float32) {
			sum := 0.0
			for i, v := range xs {
				sum += float64(v)
				out[i] = float32(sum)
			}
		}),
		raceOf("segment_softmax", func() (outcome, error) { return tensor.SegmentSoftmax(x, in.id) }, func(out []float32) {
			for segment := range in.segments {
				start, stop := in.offsets[segment], in.offsets[segment+1]
				highest, sum, to := slices.Max(xs[start:stop]), float32(0), out[start:stop]
				for i, v := range xs[start:stop] {
					to[i] = float32(math.Exp(float64(v - highest)))
					sum += to[i]
				}
				for i := range to {
					to[i] /= sum
				}
			}
		}),
		raceOf("nonzero", func() (outcome, error) { return tensor.Nonzero(in.mask) }, func(out []int) {
			out = out[:0]
			for row, flag := range in.flags {
				if flag {
					out = append(out, row)
				}
			}
		}),
		raceOf("create_seq_ids", func() (outcome, error) { return tensor.CreateSeqIDs(loopRows, 8, tensor.Int32, 0) }, func(out []int32) {
			for row := range loopRows {
				out[3*row], out[3*row+1], out[3*row+2] = int32(row), 0, 7
			}
		}),
	}
}

func embeddingRaces(in *loopInputs) []loopRace {
	x, xs, cols := in.x, in.xs, in.cols
	const tokens, k = 128, 10
	hidden, mask := viewOf(in, xs, loopRows/tokens, tokens, cols), viewOf(in, in.flags, loopRows/tokens, tokens)
	query, scores, places := in.ys[:cols], make([]float32, loopRows), make([]int, k)
	queries := viewOf(in, query, 1, cols)
	return []loopRace{
		raceOf("unit_length", func() (outcome, error) { return tensor.UnitLength(x) }, func(out []float32) {
			for at := 0; at < len(xs); at += cols {
				var squares float32
				for _, v := range xs[at : at+cols] {
					squares += v * v
				}
				scale, to := float32(1/math.Sqrt(float64(squares))), out[at:at+cols]
				for col, v := range xs[at : at+cols] {
					to[col] = v * scale
				}
			}
		}),
		raceOf("mean_pool", func() (outcome, error) { return tensor.MeanPool(hidden, mask) }, func(out []float32) {
			clear(out)
			for item := range loopRows / tokens {
				to, count := out[item*cols:][:cols], float32(0)
				for row := item * tokens; row < (item+1)*tokens; row++ {
					if in.flags[row] {
						count++
						for col, v := range xs[row*cols:][:cols] {
							to[col] += v
						}
					}
				}
				for col := range to {
					to[col] /= count
				}
			}
		}),
		raceOf("search", func() (outcome, error) { return firstOfTwo(tensor.Search(queries, x, k, tensor.Dot)) }, func(out []float32) {
			for row := range scores {
				var sum float32
				for col, v := range xs[row*cols:][:len(query)] {
					sum += v * query[col]
				}
				scores[row] = sum
			}
			keepBest(out, places, scores)
		}),
	}
}
