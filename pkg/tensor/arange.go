package tensor

import (
	"math"
	"math/big"

	"gotensor/internal/core"
)

// Arange makes the vector start, start + step, and so on up to but not including stop, with the values that NumPy's
// arange gives. An integer that the dtype cannot hold gives [ErrOverflow]. It takes [OnDevice] and [Out].
func Arange[N Integer | float64](start, stop, step N, dtype DType, options ...Option) (*Tensor, error) {
	return one(run("arange", options, outOption|deviceOption, func(c *call) {
		if c.requireKnown(core.DType(dtype)); !dtype.IsInteger() && !dtype.IsFloat() {
			c.failf(ErrType, "dtype is %s, and an integer or float dtype is needed", dtype)
		}
		if step == 0 {
			c.failf(ErrValue, "step cannot be zero")
		}
		length, first, second := spacing(c, start, stop, step)
		plan := core.RangePlan{DType: core.DType(dtype), Len: length}
		if dtype.IsFloat() {
			spaceFloats(&plan, first, second)
		} else if length > 0 {
			c.spaceIntegers(&plan, first, second)
		}
		if plan.Dst = c.create([]int{length}, core.DType(dtype)).Addr; length > 0 {
			c.check(c.queue.Range(plan))
		}
	}))
}

// spacing gives the number of values and the first two, exactly if the bounds are integers.
func spacing[N Integer | float64](c *call, start, stop, step N) (length int, first, second *big.Float) {
	count := new(big.Int)
	if _, isFloat := any(start).(float64); isFloat {
		steps := float64(stop-start) / float64(step)
		if math.IsNaN(steps) || math.IsInf(steps, 0) {
			c.failf(ErrValue, "the number of steps of %v from %v to %v is not finite", step, start, stop)
		}
		if steps == 0 && stop != start && !math.Signbit(steps) { // the quotient was too small to hold
			steps = 1
		}
		big.NewFloat(math.Ceil(steps)).Int(count)
		first, second = big.NewFloat(float64(start)), big.NewFloat(float64(start+step))
	} else {
		whole := func(n N) *big.Int {
			value, _, _ := numberOf(n)
			return value.big()
		}
		distance := new(big.Int).Sub(whole(stop), whole(start))
		if _, rest := count.QuoRem(distance, whole(step), new(big.Int)); rest.Sign() == whole(step).Sign() {
			count.Add(count, big.NewInt(1))
		}
		first, second = new(big.Float).SetInt(whole(start)), new(big.Float).SetInt(distance.Add(whole(start), whole(step)))
	}
	if count.Sign() < 0 {
		return 0, first, second
	}
	if !count.IsInt64() {
		c.failf(ErrSize, "the result would have more than 2^63 elements")
	}
	return int(count.Int64()), first, second
}

// spaceFloats takes the step from the first two values once they are rounded, as NumPy does.
func spaceFloats(plan *core.RangePlan, first, second *big.Float) {
	rounded := func(exact *big.Float) float64 {
		nearest, _ := exact.Float64()
		return core.RoundTo(plan.DType, nearest)
	}
	a, b := rounded(first), rounded(second)
	plan.First, plan.Second, plan.Step = math.Float64bits(a), math.Float64bits(b), math.Float64bits(b-a)
}

// spaceIntegers takes the step from the first two values once they are truncated, as NumPy does.
func (c *call) spaceIntegers(plan *core.RangePlan, first, second *big.Float) {
	start, _ := first.Int(nil)
	step := new(big.Int)
	if plan.Len > 1 {
		second.Int(step)
		step.Sub(step, start)
	}
	last := new(big.Int).Mul(step, big.NewInt(int64(plan.Len-1)))
	lowest, highest := core.IntegerRange(plan.DType)
	for _, end := range []*big.Int{start, last.Add(last, start)} {
		if end.Cmp(big.NewInt(lowest)) < 0 || end.Cmp(integerOf(highest).big()) > 0 {
			c.failf(ErrOverflow, "the values would reach %s, and %s holds %d to %d", end, plan.DType, lowest, highest)
		}
	}
	lowBits := integerOf(uint64(math.MaxUint64)).big()
	plan.First, plan.Step = start.And(start, lowBits).Uint64(), step.And(step, lowBits).Uint64()
}
