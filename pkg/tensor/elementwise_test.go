package tensor_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"gotensor/pkg/tensor"
)

// Each Go name must reach its own function, as a call and as a step. Python's tests hold the values to NumPy.
func TestEachNameReachesItsFunction(t *testing.T) {
	type unary struct {
		call func(*tensor.Tensor, ...tensor.Option) (*tensor.Tensor, error)
		step func(tensor.Expr) tensor.Expr
	}
	type binary struct {
		call func(_, _ *tensor.Tensor, _ ...tensor.Option) (*tensor.Tensor, error)
		step func(tensor.Expr, any) tensor.Expr
	}
	keep := keeper(t)
	same := func(name string, arguments []any, got *tensor.Tensor, step tensor.Expr) {
		printed := func(x *tensor.Tensor) []any {
			values, err := tensor.Values[float64](keep(x.AsType(tensor.Float64)))
			succeeds(t, err)
			return []any{name, x.DType(), fmt.Sprint(values)}
		}
		want := printed(keep(tensor.ParseExpr(name).Evaluate(arguments)))
		equal(t, printed(got), want)
		equal(t, printed(keep(step.Evaluate(arguments))), want)
	}
	floats := on(t, tensor.CPU, []float64{-1.5, 0, 0.3, 2.7, math.Inf(1), math.NaN()})
	a, b := on(t, tensor.CPU, []int{7, 0, -5, 3, 0}), on(t, tensor.CPU, []int{2, 4, 3, 3, 0})
	for name, f := range map[string]unary{
		"negative":       {tensor.Negative, tensor.Expr.Negative},
		"positive":       {tensor.Positive, tensor.Expr.Positive},
		"abs":            {tensor.Abs, tensor.Expr.Abs},
		"isnan":          {tensor.IsNaN, tensor.Expr.IsNaN},
		"isfinite":       {tensor.IsFinite, tensor.Expr.IsFinite},
		"bitwise_invert": {tensor.BitwiseInvert, tensor.Expr.BitwiseInvert},
		"logical_not":    {tensor.LogicalNot, tensor.Expr.LogicalNot},
		"exp":            {tensor.Exp, tensor.Expr.Exp},
		"log":            {tensor.Log, tensor.Expr.Log},
		"log1p":          {tensor.Log1p, tensor.Expr.Log1p},
		"sqrt":           {tensor.Sqrt, tensor.Expr.Sqrt},
		"tanh":           {tensor.Tanh, tensor.Expr.Tanh},
		"round":          {tensor.Round, tensor.Expr.Round},
		"floor":          {tensor.Floor, tensor.Expr.Floor},
		"ceil":           {tensor.Ceil, tensor.Expr.Ceil},
		"sigmoid":        {tensor.Sigmoid, tensor.Expr.Sigmoid},
	} {
		x := floats
		if name == "bitwise_invert" {
			x = a
		}
		same(name, []any{x}, keep(f.call(x)), f.step(tensor.Arg(0)))
	}
	for name, f := range map[string]binary{
		"add":           {tensor.Add[*tensor.Tensor, *tensor.Tensor], tensor.Expr.Add},
		"subtract":      {tensor.Subtract[*tensor.Tensor, *tensor.Tensor], tensor.Expr.Subtract},
		"multiply":      {tensor.Multiply[*tensor.Tensor, *tensor.Tensor], tensor.Expr.Multiply},
		"divide":        {tensor.Divide[*tensor.Tensor, *tensor.Tensor], tensor.Expr.Divide},
		"floor_divide":  {tensor.FloorDivide[*tensor.Tensor, *tensor.Tensor], tensor.Expr.FloorDivide},
		"remainder":     {tensor.Remainder[*tensor.Tensor, *tensor.Tensor], tensor.Expr.Remainder},
		"pow":           {tensor.Pow[*tensor.Tensor, *tensor.Tensor], tensor.Expr.Pow},
		"maximum":       {tensor.Maximum[*tensor.Tensor, *tensor.Tensor], tensor.Expr.Maximum},
		"minimum":       {tensor.Minimum[*tensor.Tensor, *tensor.Tensor], tensor.Expr.Minimum},
		"equal":         {tensor.Equal[*tensor.Tensor, *tensor.Tensor], tensor.Expr.Equal},
		"not_equal":     {tensor.NotEqual[*tensor.Tensor, *tensor.Tensor], tensor.Expr.NotEqual},
		"less":          {tensor.Less[*tensor.Tensor, *tensor.Tensor], tensor.Expr.Less},
		"less_equal":    {tensor.LessEqual[*tensor.Tensor, *tensor.Tensor], tensor.Expr.LessEqual},
		"greater":       {tensor.Greater[*tensor.Tensor, *tensor.Tensor], tensor.Expr.Greater},
		"greater_equal": {tensor.GreaterEqual[*tensor.Tensor, *tensor.Tensor], tensor.Expr.GreaterEqual},
		"bitwise_and":   {tensor.BitwiseAnd[*tensor.Tensor, *tensor.Tensor], tensor.Expr.BitwiseAnd},
		"bitwise_or":    {tensor.BitwiseOr[*tensor.Tensor, *tensor.Tensor], tensor.Expr.BitwiseOr},
		"bitwise_xor":   {tensor.BitwiseXor[*tensor.Tensor, *tensor.Tensor], tensor.Expr.BitwiseXor},
		"logical_and":   {tensor.LogicalAnd[*tensor.Tensor, *tensor.Tensor], tensor.Expr.LogicalAnd},
		"logical_or":    {tensor.LogicalOr[*tensor.Tensor, *tensor.Tensor], tensor.Expr.LogicalOr},
		"logical_xor":   {tensor.LogicalXor[*tensor.Tensor, *tensor.Tensor], tensor.Expr.LogicalXor},
	} {
		same(name, []any{a, b}, keep(f.call(a, b)), f.step(tensor.Arg(0), tensor.Arg(1)))
	}
	same("where", []any{a, b, 9}, keep(tensor.Where(a, b, 9)), tensor.Arg(0).Where(tensor.Arg(1), tensor.Arg(2)))
	same("clip", []any{a, 1, b}, keep(tensor.Clip(a, 1, b)), tensor.Arg(0).Clip(tensor.Arg(1), tensor.Arg(2)))
}

func TestGoNumbersAreWeak(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		keep, x := keeper(t), on(t, device, []uint8{1, 200})
		holds(t, keep(tensor.Add(x, int64(100))), uint8(101), 44)
		holds(t, keep(tensor.Subtract(float32(0.5), x)), -0.5, -199.5)
		holds(t, keep(tensor.Less(x, uint64(math.MaxUint64))), true, true)
		holds(t, keep(tensor.Multiply(x, true)), uint8(1), 200)
		fails(t, second(tensor.Add(x, -1)), tensor.ErrOverflow, "add: -1 does not fit uint8")
	})
}

func TestInPlace(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device tensor.Device) {
		x := on(t, device, []float32{1, 2, 3, 4}, 2, 2)
		result, err := tensor.Add(x, on(t, tensor.CPU, []float64{10, 20}), tensor.InPlace())
		succeeds(t, err)
		equal(t, result == x, true)
		succeeds(t, second(tensor.Subtract(x, keeper(t)(x.Permute(1, 0)), tensor.InPlace())))
		holds(t, x, float32(0), 9, -9, 0)

		whole := on(t, device, []int32{1, 2})
		fails(t, second(tensor.Divide(whole, 2, tensor.InPlace())), tensor.ErrType, "float64, which cannot be written")
		fails(t, second(tensor.Add(whole, on(t, device, []int32{1, 2}, 2, 1), tensor.InPlace())), tensor.ErrSize, "(2, 2)")
		fails(t, second(tensor.Add(1, whole, tensor.InPlace())), tensor.ErrValue, "a tensor as its first operand")
		holds(t, whole, int32(1), 2)
	})
}

func TestAnExpressionServesManyGoroutinesAndDTypes(t *testing.T) {
	x := tensor.Arg(0)
	f := x.Greater(0).Where(x.Multiply(tensor.Arg(1)), tensor.Const(1).Subtract(x)).AsType(tensor.Float64)
	var group sync.WaitGroup
	for _, dtype := range []tensor.DType{tensor.Int8, tensor.Int64, tensor.BFloat16, tensor.Float32} {
		input := keeper(t)(on(t, tensor.CPU, []int{-2, 3}).AsType(dtype))
		for scale := range 4 {
			group.Add(1)
			go func() {
				defer group.Done()
				result, err := f.Evaluate([]any{input, scale})
				defer result.Release()
				if got, _ := tensor.Values[float64](result); !slices.Equal(got, []float64{3, float64(3 * scale)}) {
					t.Errorf("%s times %d gave %v (%v)", dtype, scale, got, err)
				}
			}()
		}
	}
	group.Wait()
}

func TestParsedExpressions(t *testing.T) {
	x := on(t, tensor.CPU, []int16{1, -2})
	evaluated := func(text string) *tensor.Tensor { return keeper(t)(tensor.ParseExpr(text).Evaluate([]any{x})) }
	holds(t, evaluated(" y = multiply(x0, -2);\n add(y, y) "), int16(-4), 8)
	holds(t, evaluated("astype(where(less(x0, 0), 2.5e-1, inf), float32)"), float32(math.Inf(1)), 0.25)
	holds(t, evaluated("bitwise_and(less(x0, 99999999999999999999), true)"), true, true)
	holds(t, evaluated("x0"), int16(1), -2)
}

func TestBadExpressionsNameTheCause(t *testing.T) {
	x := on(t, tensor.CPU, []float32{1})
	long, wide, numbers := tensor.Arg(0), tensor.Arg(0), tensor.Arg(0)
	for range 256 {
		long = long.Negative()
	}
	for i := range 64 {
		wide, numbers = wide.Add(tensor.Arg(i%17)), numbers.Add(i)
	}
	holds(t, keeper(t)(long.Evaluate([]any{x})), float32(1))
	holds(t, keeper(t)(numbers.Evaluate([]any{x})), float32(1+63*32))
	fails(t, second(wide.Evaluate(slices.Repeat([]any{x}, 17))), tensor.ErrValue, "17 arrays, and the most is 16")
	fails(t, second(tensor.Arg(0).Evaluate([]any{"1"})), tensor.ErrType, "a string cannot be an operand")
	fails(t, second(tensor.Exp(nil)), tensor.ErrReleased, "exp: an operand is nil")
	for _, bad := range []struct {
		f     tensor.Expr
		kind  error
		words string
	}{
		{long.Negative(), tensor.ErrValue, "more than 256 steps"},
		{numbers.Add(64), tensor.ErrValue, "65 numbers, and the most is 64"},
		{tensor.Arg(1), tensor.ErrType, "takes 2 operands, and got 1"},
		{tensor.Arg(-1).Exp(), tensor.ErrValue, "argument -1"},
		{tensor.Expr{}.Exp(), tensor.ErrValue, "zero value"},
		{tensor.Arg(0).Add(x), tensor.ErrType, "pass it as an Arg"},
		{tensor.Arg(0).AsType(tensor.String), tensor.ErrType, "string is not a numeric dtype"},
		{tensor.Arg(0).Exp().BitwiseInvert(), tensor.ErrType, "bitwise_invert: an operand is float32"},
		{tensor.ParseExpr(""), tensor.ErrValue, "expected a name or a number at byte 0"},
		{tensor.ParseExpr("exp(x0"), tensor.ErrValue, `expected "," or ")" at byte 6`},
		{tensor.ParseExpr("x0 + 1"), tensor.ErrValue, "expected the end at byte 3"},
		{tensor.ParseExpr("y = x0 y"), tensor.ErrValue, `expected ";"`},
		{tensor.ParseExpr("exp(y)"), tensor.ErrValue, `"y" is not an argument`},
		{tensor.ParseExpr("cos(x0)"), tensor.ErrValue, `no element-wise function "cos"`},
		{tensor.ParseExpr("add(x0)"), tensor.ErrType, "add takes 2 operands, and got 1"},
		{tensor.ParseExpr("add(x0, int8)"), tensor.ErrType, "the dtype int8 in place of a value"},
		{tensor.ParseExpr(strings.Repeat("exp(", 10000)), tensor.ErrValue, "more than 256 steps"},
	} {
		fails(t, second(bad.f.Evaluate([]any{x})), bad.kind, bad.words)
	}
}
