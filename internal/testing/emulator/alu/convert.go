package alu

import (
	"math"

	"github.com/kn/kn/internal/testing/emulator/syntax"
)

// convert decodes cvt. An integer result is extended to 64 bits, since its register may be wider than its type.
func convert(to, from syntax.Type, m *Modifiers) Op {
	for _, t := range []syntax.Type{to, from} {
		if t.Width < 8 || t.Class == syntax.Bits {
			return Op{}
		}
	}
	op := Op{Result: to, Sources: []syntax.Type{from}}
	var lane scalar
	switch {
	case from.Pair || from.Class == syntax.TensorFloat:
	case to.Class == syntax.TensorFloat:
		if from.IsFloat() && from.Width == 32 && m.Has("rna") {
			lane = toTensorFloat
		}
	case to.IsFloat() && from.IsFloat():
		lane = floatToFloat(to, from, m)
	case to.IsFloat():
		lane = integerToFloat(to, from, m)
	case from.IsFloat():
		lane = floatToInteger(to, from, m)
	case m.Has("sat"):
		lane = saturateInteger(to, from)
	case to.Width > from.Width && from.Width >= 16 && (to.Class == from.Class || to.Width == 64):
		op.Run = typed(from).op("extend")
		return op
	default:
		lane = func(a, _, _ uint64) uint64 { return Extend(Extend(a, from), to) }
	}
	if lane == nil {
		return Op{}
	}
	if to.IsFloat() {
		lane = formatOf(to).clamped(lane, m.Has("sat"), to.Width == 16 && m.Has("relu"))
	}
	if f32 := syntax.Types["f32"]; (to == f32 || from == f32) && m.Has("ftz") {
		if from == f32 {
			lane = single.flushOperands(lane)
		}
		if to == f32 {
			lane = single.flushResult(lane)
		}
	}
	if one := lane; to.Pair { // the first operand goes to the upper half
		lane = func(a, b, _ uint64) uint64 { return one(a, 0, 0)<<16 | one(b, 0, 0) }
		op.Sources = append(op.Sources, from)
	}
	op.Run = lane.rows()
	return op
}

// toTensorFloat rounds to 10 bits of fraction, with ties away from zero.
func toTensorFloat(a, _, _ uint64) uint64 {
	if x := f32(a); x != x {
		return single.nan() &^ ones(13)
	}
	return (a + 1<<12) &^ ones(13)
}

var toIntegral = map[string]func(float64) float64{
	"rni": math.RoundToEven, "rzi": math.Trunc, "rmi": math.Floor, "rpi": math.Ceil,
}

func takeIntegralRounding(m *Modifiers) func(float64) float64 {
	return toIntegral[m.Take("rni", "rzi", "rmi", "rpi")]
}

func floatToFloat(to, from syntax.Type, m *Modifiers) scalar {
	out, in := formatOf(to), formatOf(from)
	if out == in {
		if integral := takeIntegralRounding(m); integral != nil {
			return func(a, _, _ uint64) uint64 { return out.round(integral(in.value(a)), 0, nearest) }
		}
	}
	mode, rounded := takeRounding(m)
	if rounded != (out.fraction < in.fraction) { // a mode is required for narrowing, and illegal otherwise
		return nil
	}
	return func(a, _, _ uint64) uint64 { return out.round(in.value(a), 0, mode) }
}

func integerToFloat(to, from syntax.Type, m *Modifiers) scalar {
	out := formatOf(to)
	mode, rounded := takeRounding(m)
	if !rounded {
		return nil
	}
	return func(a, _, _ uint64) uint64 {
		a = Extend(a, from)
		high, low := float64(a&^ones(32)), float64(a&ones(32))
		if from.Class == syntax.Signed {
			high = float64(int64(a &^ ones(32)))
		}
		sum := high + low
		return out.round(sum, low-(sum-high), mode)
	}
}

// limits returns the range of an integer type.
func limits(t syntax.Type) (least int64, greatest uint64) {
	if t.Class == syntax.Signed {
		return -1 << (t.Width - 1), ones(t.Width - 1)
	}
	return 0, ones(t.Width)
}

func floatToInteger(to, from syntax.Type, m *Modifiers) scalar {
	in, integral := formatOf(from), takeIntegralRounding(m)
	if integral == nil {
		return nil
	}
	m.Take("sat") // these conversions always saturate
	least, greatest := limits(to)
	var forNaN uint64
	if from.Width == 64 || to.Width == 64 {
		forNaN = Extend(1<<(to.Width-1), to)
	}
	return func(a, _, _ uint64) uint64 {
		switch x := integral(in.value(a)); {
		case x != x:
			return forNaN
		case x >= float64(greatest):
			return greatest
		case x <= float64(least):
			return uint64(least)
		case x < 0:
			return uint64(int64(x))
		default:
			return uint64(x)
		}
	}
}

func saturateInteger(to, from syntax.Type) scalar {
	least, greatest := limits(to)
	return func(a, _, _ uint64) uint64 {
		if a = Extend(a, from); from.Class == syntax.Signed && int64(a) < 0 {
			return uint64(max(int64(a), least))
		}
		return min(a, greatest)
	}
}
