package importer

import (
	"math"
	"math/bits"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A distribution draws a tensor of floats.
type distribution func(n *node, t ir.Type) *ir.Value

// random takes the sizes from an attribute, and randomLike from its input.
func random(draw distribution) lowering {
	return single(func(n *node) *ir.Value {
		return draw(n, ir.Type{DType: n.drawnType(dtype.F32), Shape: shape.FromInts(n.drawnSizes())})
	})
}

func randomLike(draw distribution) lowering {
	return single(func(n *node) *ir.Value {
		return draw(n, ir.Type{DType: n.drawnType(n.in(0).DType), Shape: n.in(0).Shape})
	})
}

func (n *node) drawnSizes() []int {
	sizes := n.requiredInts("shape")
	ir.Must(0, n.model.limits.CheckRank(len(sizes)))
	ir.Must(array.ByteSize(dtype.U64, sizes))
	return sizes
}

func (n *node) drawnType(otherwise dtype.Type) dtype.Type {
	t := n.attrType("dtype", otherwise)
	if !t.IsFloat() {
		ir.Failf("the result must be of floats, not %v", t)
	}
	return t
}

func uniform(n *node, t ir.Type) *ir.Value {
	low, high := n.attrFloat("low", 0), n.attrFloat("high", 1)
	y := n.StrictCast(n.plus(n.times(n.drawFractions(t.Shape), high-low), low), t.DType)
	if high <= low {
		return y
	}
	// What rounds up to the end goes to the start, so that floor(count * y) is always an index.
	return n.Select(n.is(n.wide(y), elem.GreaterEqual, high), n.Like(y, low), y)
}

// normal is the method of Box and Muller, with half of the bits for the radius and half for the angle.
func normal(n *node, t ir.Type) *ir.Value {
	drawn, wide := n.drawBits(t.Shape), elem.Computed(t.DType)
	aboveZero := n.times(n.plus(n.Cast(n.shiftedRight(drawn, 32), wide), 1), 0x1p-32)
	radius := n.Unary(elem.Sqrt, n.times(n.Unary(elem.Log, aboveZero), -2))
	angle := n.times(n.Cast(n.Cast(drawn, dtype.I32), wide), math.Pi*0x1p-31)
	standard := n.Mul(radius, n.Unary(elem.Cos, angle))
	return n.Cast(n.plus(n.times(standard, n.attrFloat("scale", 1)), n.attrFloat("mean", 0)), t.DType)
}

func bernoulli(n *node) *ir.Value {
	p := n.in(0)
	isOne := n.Binary(elem.Less, n.drawFractions(p.Shape), n.floatsAs(dtype.F64, p, "the probabilities"))
	return n.Cast(isOne, n.attrType("dtype", p.DType))
}

// multinomial looks each draw up in the running sum of its row's weights. It does so by halving, so that memory does
// not grow with samples times classes.
func multinomial(n *node) *ir.Value {
	logs, t, samples := n.floatsAs(dtype.F64, n.ranked(0, 2), "the input"), n.attrType("dtype", dtype.I32), n.attrInt("sample_size", 1)
	if t != dtype.I32 && t != dtype.I64 {
		ir.Failf("the result must be i32 or i64, not %v", t)
	}
	if samples < 0 {
		ir.Failf("sample_size is %d, but cannot be negative", samples)
	}
	classes, most := logs.Shape[1], math.MaxInt32
	n.Require("the number of classes", classes, ir.IsAtLeast, one)
	n.Require("the most classes that an i32 can number", shape.Fixed(most), ir.IsAtLeast, classes)
	if count, fixed := classes.Int(); fixed {
		most = count
	}
	logs = n.Select(n.Binary(elem.Equal, logs, logs), logs, n.Like(logs, math.Inf(-1)))
	logs = n.between(logs, -math.MaxFloat64, math.MaxFloat64)
	weights := n.Unary(elem.Exp, n.Sub(logs, n.ReduceKeeping(elem.ReduceMax, logs, 1)))
	sums := n.Apply(ir.Cumulative{Op: elem.Add, Axis: 1}, weights)
	sizes, last := shape.Shape{logs.Shape[0], shape.Fixed(samples)}, classes.Sub(one)
	drawn := n.Mul(n.drawFractions(sizes), n.Narrow(sums, 1, last, one))
	passed := n.Broadcast(n.Dim(zero), sizes) // how many sums are known not to exceed the draw
	for bit := bits.Len(uint(most-1)) - 1; bit >= 0; bit-- {
		further := n.Binary(elem.Min, n.plus(passed, math.Ldexp(1, bit)), n.Dim(last))
		sum := n.GatherAlong(sums, n.Relu(n.plus(further, -1)), 1)
		passed = n.Select(n.Binary(elem.LessEqual, sum, drawn), further, passed)
	}
	return n.Cast(passed, t)
}

// dropout passes its input on, unless it is in training mode.
func dropout(n *node) []*ir.Value {
	x, ratio, maskType := n.in(0), n.dropoutRatio(), dtype.Bool
	n.irrelevant("ratio", "seed", "is_test")
	if n.opset < 10 {
		maskType = x.DType
	}
	if ratio == nil {
		return []*ir.Value{x, n.Broadcast(n.Number(maskType, 1), x.Shape)}
	}
	requireFloats(x, "the data")
	kept, wide := n.Binary(elem.GreaterEqual, n.drawFractions(x.Shape), ratio), n.wide(x)
	scale := n.Cast(n.Div(n.Like(ratio, 1), n.from(1, ratio)), wide.DType)
	return []*ir.Value{n.Cast(n.Mul(n.Mul(wide, n.Cast(kept, wide.DType)), scale), x.DType), n.Cast(kept, maskType)}
}

// dropoutRatio returns the part that is dropped as an f64 scalar, or nil if that is known to be nothing.
func (n *node) dropoutRatio() *ir.Value {
	given := n.optional(1)
	if !n.has(2) {
		return nil
	}
	// A mode that is a setting picks a variant, so that inference draws nothing.
	_, isConstant := n.constant(n.in(2))
	isSettled := isConstant || n.askAboutSettings(n.in(2)) != nil
	if isSettled && n.intOf(n.in(2), "the training mode") == 0 {
		return nil
	}
	ratio := n.Number(dtype.F64, 0.5)
	if given != nil {
		ratio = n.floatsAs(dtype.F64, n.Sole("the ratio", given), "the ratio")
	}
	if !isSettled {
		ratio = n.Select(n.condition(n.in(2)), ratio, n.Like(ratio, 0))
	}
	if n.isAll(ratio, 0) {
		return nil
	}
	isValid := n.Binary(elem.And, n.is(ratio, elem.GreaterEqual, 0), n.is(ratio, elem.Less, 1))
	const what = "the number of ratios outside [0, 1)"
	n.Require(what, n.sizeOf(n.sumOf(n.Unary(elem.Not, isValid)), what), ir.IsEqual, zero)
	return ratio
}
