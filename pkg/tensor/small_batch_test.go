package tensor_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gotensor/pkg/tensor"
)

const batchRows = 32

// A request is one batch, as a service gets it from a model.
type request struct {
	logits []float32
	ids    []int32 // sorted, with 1 to 4 rows for each
}

// newRequests makes so many that no branch predictor learns them. About a fifth of the messages score over 0.5.
func newRequests(classes int) []request {
	random, requests := rand.New(rand.NewPCG(1, 2)), make([]request, 256)
	mean := -2 * math.Sqrt2 * math.Erfinv(2*math.Pow(0.8, 1/(2.5*float64(classes)))-1)
	for i := range requests {
		r := &requests[i]
		for range batchRows * classes {
			r.logits = append(r.logits, float32(mean+2*random.NormFloat64()))
		}
		for id := int32(0); len(r.ids) < batchRows; id++ {
			r.ids = append(r.ids, slices.Repeat([]int32{id}, min(1+random.IntN(4), batchRows-len(r.ids)))...)
		}
	}
	return requests
}

// A handler answers a request with values that it appends to out.
type handler func(r request, out []float32) []float32

// BenchmarkBatchOf32 races whole requests, from slices in to a slice out, with plain loops that allocate nothing, check
// nothing and ignore NaN. x-loop is how many times as fast as those gotensor is.
func BenchmarkBatchOf32(b *testing.B) {
	for _, classes := range []int{2, 10, 100} {
		b.Run(fmt.Sprintf("main_job/%d", classes), func(b *testing.B) {
			raceHandlers(b, classes, flagWithTensors(b, classes), flagWithLoops(classes))
		})
	}
	for _, size := range [][2]int{{2, 1}, {10, 1}, {10, 3}, {1000, 5}} {
		classes, k := size[0], size[1]
		b.Run(fmt.Sprintf("classify/%d_of_%d", k, classes), func(b *testing.B) {
			raceHandlers(b, classes, classifyWithTensors(b, classes, k), classifyWithLoops(classes, k))
		})
	}
}

// raceHandlers lets the sides take turns. It counts every pass, since the best would leave out Go's collector.
func raceHandlers(b *testing.B, classes int, ours, loops handler) {
	requests, out := newRequests(classes), make([]float32, 0, 2*batchRows*classes)
	for _, r := range requests {
		got, want := ours(r, nil), loops(r, nil)
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
			b.Fatalf("got %v, and the loops give %v", got, want)
		}
	}
	var total [2]time.Duration
	for b.Loop() {
		for side, handle := range []handler{ours, loops} {
			start := time.Now()
			for _, r := range requests {
				handle(r, out)
			}
			total[side] += time.Since(start)
		}
	}
	b.ReportMetric(float64(total[0])/float64(b.N*len(requests)), "ns/op")
	b.ReportMetric(float64(total[1])/float64(total[0]), "x-loop")
}

// flagWithTensors gives the probabilities of the messages that have one over 0.5.
func flagWithTensors(b *testing.B, classes int) handler {
	return func(r request, out []float32) []float32 {
		logits, _ := tensor.FromSlice(r.logits, batchRows, classes)
		defer logits.Release()
		ids, _ := tensor.FromSlice(r.ids)
		defer ids.Release()
		probs, keep, _ := tensor.Detect(logits, ids, 0.5)
		defer probs.Release()
		defer keep.Release()
		hits, _ := tensor.FilterRows(probs, keep)
		defer hits.Release()
		values, err := tensor.Data[float32](hits)
		if err != nil { // an earlier failure ends up here too
			b.Fatal(err)
		}
		return append(out, values...)
	}
}

func flagWithLoops(classes int) handler {
	probs := make([]float32, classes)
	return func(r request, out []float32) []float32 {
		for row := 0; row < len(r.ids); {
			id, flagged := r.ids[row], false
			copy(probs, r.logits[row*classes:])
			for row++; row < len(r.ids) && r.ids[row] == id; row++ {
				for class, logit := range r.logits[row*classes:][:len(probs)] {
					probs[class] = max(probs[class], logit)
				}
			}
			for class, logit := range probs {
				probs[class] = 1 / (1 + float32(math.Exp(float64(-logit))))
				flagged = flagged || probs[class] > 0.5
			}
			if flagged {
				out = append(out, probs...)
			}
		}
		return out
	}
}

// classifyWithTensors gives the k highest probabilities of each row, each followed by its class.
func classifyWithTensors(b *testing.B, classes, k int) handler {
	return func(r request, out []float32) []float32 {
		logits, _ := tensor.FromSlice(r.logits, batchRows, classes)
		defer logits.Release()
		probs, _ := tensor.Softmax(logits)
		defer probs.Release()
		best, labels, _ := tensor.TopK(probs, k)
		defer best.Release()
		defer labels.Release()
		values, _ := tensor.Data[float32](best)
		places, err := tensor.Data[int](labels)
		if err != nil {
			b.Fatal(err)
		}
		for i, value := range values {
			out = append(out, value, float32(places[i]))
		}
		return out
	}
}

func classifyWithLoops(classes, k int) handler {
	best, places := make([]float32, k), make([]int, k)
	return func(r request, out []float32) []float32 {
		for logits := range slices.Chunk(r.logits, classes) {
			keepBest(best, places, logits)
			var sum float32
			for _, logit := range logits {
				sum += float32(math.Exp(float64(logit - best[0])))
			}
			for i, logit := range best {
				out = append(out, float32(math.Exp(float64(logit-best[0])))/sum, float32(places[i]))
			}
		}
		return out
	}
}
