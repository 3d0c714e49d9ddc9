//go:build cuda

package cuda_test

import (
	"fmt"
	"os"
	"testing"

	"gotensor/internal/core"
	"gotensor/pkg/tensor"
	"gotensor/tests/simdriver"
)

// An H100 issues about this many thread-instructions in the time that its memory takes to move a byte.
const instructionsForAByte = 9

// costs counts what expressions cost when they are evaluated as a user would, on the machine code for sm_90.
type costs struct {
	trial
	test *testing.T
}

func newCosts(t *testing.T) costs {
	simdriver.Require(t)
	single := newTrial(t)
	if arch := os.Getenv("GOTENSOR_SIM_ARCH"); arch != "" && arch != "90" {
		t.Skipf("the budget is for sm_90, and this is sm_%s", arch)
	}
	simulate("one_block", false)
	simulate("races", false)
	return costs{single, t}
}

func (c costs) keep(x *tensor.Tensor, err error) *tensor.Tensor {
	c.Helper()
	c.must(err)
	c.test.Cleanup(x.Release)
	return x
}

func (c costs) upload(dtype core.DType, data []float32, shape ...int) *tensor.Tensor {
	onHost := c.keep(tensor.FromSlice(data, shape...))
	cast := c.keep(tensor.ParseExpr(fmt.Sprintf("astype(x0, %v)", dtype)).Evaluate([]any{onHost}))
	return c.keep(cast.To(core.CUDA(0)))
}

// noise holds whole numbers from 0 to 255, less an offset.
func (c costs) noise(dtype core.DType, offset float32, shape ...int) *tensor.Tensor {
	data := make([]float32, core.Count(shape))
	for i := range data {
		data[i] = float32(c.IntN(256)) - offset
	}
	return c.upload(dtype, data, shape...)
}

// expectWithinBudget wants one launch, no wait, and no memory but the result's.
func (c costs) expectWithinBudget(text string, operands ...*tensor.Tensor) {
	c.Helper()
	var arguments []any
	name, moved := text, 0
	for _, x := range operands {
		arguments, moved = append(arguments, x), moved+x.Size()*x.DType().Size()
		name += fmt.Sprint(" ", x.DType(), x.Shape(), x.Strides())
	}
	counts := map[string]int{}
	count := func(sign int) {
		counts["host_waits"] += sign * simdriver.Counter("host_waits")
		simdriver.Synchronize()
		for _, counter := range []string{"launches", "instructions", "bytes_written"} {
			counts[counter] += sign * simdriver.Counter(counter)
		}
	}
	count(-1)
	result := c.keep(tensor.ParseExpr(text).Evaluate(arguments))
	count(1)
	written := result.Size() * result.DType().Size()
	issued := float64(counts["instructions"]) / float64(moved+written)
	c.Logf("%5.2f instructions a byte: %s", issued, name)
	if issued > instructionsForAByte || counts["launches"] != 1 || counts["host_waits"] != 0 || counts["bytes_written"] != written {
		c.test.Errorf("%s: %.2f instructions a byte, and %v for a result of %d bytes", name, issued, counts, written)
	}
}

func TestKernelFusedExpressionsKeepUpWithMemory(t *testing.T) {
	c := newCosts(t)
	flat := func() *tensor.Tensor { return c.noise(core.Float32, 127.5, 1<<16) }
	c.expectWithinBudget("where(greater(x0, 0), add(multiply(x0, x1), x2), multiply(x2, 0.5))", flat(), flat(), flat())

	mean := c.upload(core.Float32, []float32{0.485, 0.456, 0.406}, 3, 1, 1)
	deviation := c.upload(core.Float32, []float32{0.229, 0.224, 0.225}, 3, 1, 1)
	images := c.keep(c.noise(core.Uint8, 0, 4, 224, 224, 3).Permute(0, 3, 1, 2))
	c.expectWithinBudget("divide(subtract(divide(astype(x0, float32), 255), x1), x2)", images, mean, deviation)
}

func TestKernelOperatorsKeepUpWithMemory(t *testing.T) {
	c := newCosts(t)
	const count = 1 << 14
	for _, dtype := range core.NumericTypes {
		c.expectWithinBudget("add", c.noise(dtype, 0, count), c.noise(dtype, 0, count))
	}
	x, y, mask := c.noise(core.Float32, -0.5, count), c.noise(core.Float32, -0.5, count), c.noise(core.Bool, 0, count)
	for _, text := range []string{"multiply(x0, 2)", "greater(x0, 0.5)", "sqrt", "exp", "log", "tanh", "sigmoid"} {
		c.expectWithinBudget(text, x)
	}
	c.expectWithinBudget("divide", x, y)
	c.expectWithinBudget("where", mask, x, y)
	c.expectWithinBudget("logical_not", mask)
	c.expectWithinBudget("add", c.keep(x.Slice([]int{1}, []int{count})), c.keep(y.Slice([]int{0}, []int{count - 1})))

	for _, shape := range [][2]int{{128, 256}, {13, 4000}, {4000, 13}, {297, 200}, {200, 297}, {10000, 3}} {
		rows, cols := shape[0], shape[1]
		x := c.noise(core.Float32, 0, rows, cols)
		c.expectWithinBudget("add", x, c.keep(c.noise(core.Float32, 0, cols, rows).Permute(1, 0)))
		c.expectWithinBudget("add", x, c.noise(core.Float32, 0, cols))
		c.expectWithinBudget("add", x, c.noise(core.Float32, 0, rows, 1))
	}
}
