package launch

import "gotensor/internal/core"

// Bools and 16-bit floats have ops of their own for the few functions that take them.
var (
	boolOps      = map[core.Function]op{core.And: opAndBools, core.Or: opOrBools, core.Xor: opXorBools, core.Invert: opNot}
	sigmoidOps   = map[core.DType]op{core.Float16: opHalfSigmoid, core.BFloat16: opBrainSigmoid}
	wideningOps  = map[core.DType]op{core.Bool: opBoolToFloat, core.Float16: opHalfToFloat, core.BFloat16: opBrainToFloat}
	narrowingOps = map[core.DType]op{core.Float16: opFloatToHalf, core.BFloat16: opFloatToBrain}
)

// Conversions, by the domain that they start from.
var (
	toBool     = [domainCount]op{opIntegerToBool, opIntegerToBool, opFloatToBool, opDoubleToBool}
	toOddFloat = [domainCount]op{opSignedToOdd, opUnsignedToOdd, opNothing, opDoubleToOdd}
	toDomain   = [domainCount][domainCount]op{
		signedWord:   {opNothing, opNothing, opFloatToSigned, opDoubleToSigned},
		unsignedWord: {opNothing, opNothing, opFloatToUnsigned, opDoubleToUnsigned},
		singleFloat:  {opSignedToFloat, opUnsignedToFloat, opNothing, opDoubleToFloat},
		doubleFloat:  {opSignedToDouble, opUnsignedToDouble, opFloatToDouble, opNothing},
	}
)

// domainOf takes bools and 16-bit floats as already widened to float32.
func domainOf(dtype core.DType) domain {
	switch {
	case dtype.IsSigned():
		return signedWord
	case dtype.IsUnsigned():
		return unsignedWord
	case dtype == core.Float64:
		return doubleFloat
	}
	return singleFloat
}

// encodeStep fills in the ops. The program's result needs no wrapping, since only its low bytes are stored.
func encodeStep(step core.Step, wordSize int, isResult bool) (s programStep) {
	first, second := opsOf(step)
	if to := step.Result; to.IsInteger() && step.Function != core.Where {
		bits := 8 * to.Size()
		isCopy := step.Function == core.Cast && (step.DType == to || step.DType == core.Bool)
		switch {
		case step.Function == core.Cast && step.DType.IsFloat():
			s.detail = uint8(bits)
		case to.Size() < wordSize && !isResult && !isCopy:
			second, s.detail = opWrap, uint8(bits+flag(to.IsSigned()))
		}
	}
	if first == opNothing {
		first, second = second, opNothing
	}
	s.op, s.nextOp = uint8(first), uint8(second)
	return s
}

func opsOf(step core.Step) (first, second op) {
	switch {
	case step.Function == core.Cast:
		return castOps(step.DType, step.Result)
	case step.Function == core.Where:
		return opWhere, opNothing
	case step.DType == core.Bool:
		return boolOps[step.Function], opNothing
	case step.DType.IsFloat() && step.DType.Size() == 2:
		return sigmoidOps[step.DType], opNothing
	}
	return opFunctions + op(step.Function)*op(domainCount) + op(domainOf(step.DType)), opNothing
}

func castOps(from, to core.DType) (first, second op) {
	widening, narrowing, start := wideningOps[from], narrowingOps[to], domainOf(from)
	switch {
	case from == to:
		return opNothing, opNothing
	case from == core.Bool && to.IsInteger():
		return opIntegerToBool, opNothing
	case to == core.Bool:
		return widening, toBool[start]
	case narrowing == opNothing:
		return widening, toDomain[domainOf(to)][start]
	case widening != opNothing:
		return widening, narrowing
	case from.Size() <= 2 || from.IsInteger() && to == core.Float16:
		// float32 holds every such integer exactly, or at least those that stay finite.
		return toDomain[singleFloat][start], narrowing
	}
	return toOddFloat[start], narrowing
}
