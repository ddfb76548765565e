package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

func unary(op elem.UnaryOp) lowering {
	return single(func(n *node) *ir.Value { return n.Unary(op, n.in(0)) })
}

func binary(op elem.BinaryOp) lowering {
	return single(func(n *node) *ir.Value { return n.Binary(op, n.in(0), n.secondOperand()) })
}

// secondOperand returns input 1. Before opset 7, an attribute could line it up with any axis of input 0.
func (n *node) secondOperand() *ir.Value {
	x, y := n.in(0), n.in(1)
	if n.opset >= 7 {
		return y
	}
	if n.irrelevant("broadcast"); !n.hasAttribute("axis") {
		return y
	}
	return n.alignAt(y, x.Axis(n.requiredInt("axis")), x.Rank())
}

// alignAt appends axes of size 1 to v, so that it broadcasts from the given axis on against a value of some rank.
func (im *importer) alignAt(v *ir.Value, axis, rank int) *ir.Value {
	if axis+v.Rank() > rank {
		ir.Failf("%v does not fit from axis %d on in a tensor of rank %d", v.Type, axis, rank)
	}
	return im.Reshape(v, slices.Concat(v.Shape, ir.WithRank(nil, rank-axis-v.Rank())))
}

func variadic(op elem.BinaryOp) lowering {
	return single(func(n *node) *ir.Value { return n.combine(op, n.all()...) })
}

func (im *importer) combine(op elem.BinaryOp, values ...*ir.Value) *ir.Value {
	total := values[0]
	for _, v := range values[1:] {
		total = im.Binary(op, total, v)
	}
	return total
}

func mean(n *node) *ir.Value {
	values := n.all()
	for i, v := range values {
		values[i] = n.wide(v)
	}
	return n.Cast(n.over(n.combine(elem.Add, values...), float64(len(values))), n.in(0).DType)
}

func mod(n *node) *ir.Value {
	if n.flag("fmod") {
		return n.Binary(elem.Rem, n.in(0), n.in(1))
	}
	return n.Binary(elem.Mod, n.in(0), n.in(1))
}

// pow takes an exponent of any type, and gives the type of the base.
func pow(n *node) *ir.Value {
	x, y := n.in(0), n.secondOperand()
	t := x.DType
	switch {
	case x.DType == y.DType:
	case x.DType.IsFloat():
		t = elem.Computed(t)
	case y.DType.IsFloat():
		t = dtype.F64
	default:
		t = dtype.I64
	}
	return n.Cast(n.Binary(elem.Pow, n.Cast(x, t), n.Cast(y, t)), x.DType)
}

// bitShift multiplies or divides by a power of two. A count that is negative, or the width or more, shifts all out.
func bitShift(n *node) *ir.Value {
	x, count := n.in(0), n.in(1)
	if n.required("direction", onnxpb.StringKind); !x.DType.IsUnsigned() && (n.opset < 28 || !x.DType.IsInt()) {
		ir.Failf("only unsigned integers can be shifted, and from opset 28 on signed ones")
	}
	factor := n.Binary(elem.Pow, n.Like(x, 2), count)
	if n.choice("direction", "LEFT", "RIGHT") == "LEFT" {
		return n.Mul(x, factor)
	}
	shifted := func(x *ir.Value) *ir.Value {
		return n.Select(n.is(factor, elem.Greater, 0), n.Div(x, n.Binary(elem.Max, factor, n.Like(x, 1))), n.Like(x, 0))
	}
	if x.DType.IsUnsigned() {
		return shifted(x)
	}
	// A negative number is shifted as its complement, so that ones come in.
	sign := n.between(x, -1, 0)
	return n.Binary(elem.Xor, shifted(n.Binary(elem.Xor, x, sign)), sign)
}

func where(n *node) *ir.Value { return n.Select(n.in(0), n.in(1), n.in(2)) }

func clip(n *node) *ir.Value {
	x := n.in(0)
	var bounds [2]*ir.Value
	for i, name := range []string{"min", "max"} {
		if n.has(1 + i) {
			bounds[i] = n.scalar(1 + i)
		} else if n.hasAttribute(name) {
			bounds[i] = n.Like(x, n.attrFloat(name, 0))
		}
	}
	return n.Clamp(x, bounds[0], bounds[1])
}

// castTo converts the input to the type of another tensor.
func (n *node) castTo(like coded) value {
	x, t := n.anyTensor(0).numbers, like.numbers.DType
	if t == dtype.String || x.DType == dtype.String {
		x = n.castText(x, t)
	} else if like.coding == 0 {
		x = n.StrictCast(x, t)
	}
	if like.coding != 0 {
		return n.encode(x, like.coding, n.flagOn("saturate"), n.choice("round_mode", "up", "down", "nearest"))
	}
	n.irrelevant("saturate", "round_mode") // they are for 8-bit floats
	return x
}

func cast(n *node) []value {
	if t, _ := onnxpb.DataType(n.attrInt("to", 0)).DType(); t == dtype.String { // there is no constant of that type
		n.irrelevant("saturate", "round_mode")
		return []value{n.castText(n.anyTensor(0).numbers, t)}
	}
	return []value{n.castTo(n.attrZero("to", 0))}
}

func castLike(n *node) []value { return []value{n.castTo(n.anyTensor(1))} }

func bitCast(n *node) *ir.Value {
	x, to := n.in(0), n.attrType("to", 0)
	if to == dtype.Bool {
		return n.Cast(n.Apply(ir.BitCast{To: dtype.U8}, x), to)
	}
	return n.Apply(ir.BitCast{To: to}, x)
}

func isNaN(n *node) *ir.Value { return n.Binary(elem.NotEqual, n.in(0), n.in(0)) }

func isInf(n *node) *ir.Value {
	x := n.in(0)
	switch positive, negative := n.flagOn("detect_positive"), n.flagOn("detect_negative"); {
	case positive && negative:
		return n.is(n.Unary(elem.Abs, x), elem.Equal, math.Inf(1))
	case positive:
		return n.is(x, elem.Equal, math.Inf(1))
	case negative:
		return n.is(x, elem.Equal, math.Inf(-1))
	}
	return n.Broadcast(n.Number(dtype.Bool, 0), x.Shape)
}

func sign(n *node) *ir.Value {
	x := n.in(0)
	if x.DType.IsUnsigned() {
		return n.Clamp(x, nil, n.Like(x, 1))
	} else if x.DType.IsInt() {
		return n.Clamp(x, n.Like(x, -1), n.Like(x, 1))
	}
	return n.Select(n.is(x, elem.Greater, 0), n.Like(x, 1), n.Select(n.is(x, elem.Less, 0), n.Like(x, -1), x))
}

// These keep the formulas of other operators short.

// wide returns x in the type in which arithmetic on it is done, so that a formula rounds once, at its end.
func (im *importer) wide(x *ir.Value) *ir.Value { return im.Cast(x, elem.Computed(x.DType)) }

func (im *importer) is(x *ir.Value, op elem.BinaryOp, c float64) *ir.Value {
	return im.Binary(op, x, im.Like(x, c))
}

func (im *importer) plus(x *ir.Value, c float64) *ir.Value {
	if c == 0 {
		return x
	}
	return im.Add(x, im.Like(x, c))
}

func (im *importer) times(x *ir.Value, c float64) *ir.Value {
	if c == 1 {
		return x
	}
	return im.Mul(x, im.Like(x, c))
}

func (im *importer) over(x *ir.Value, c float64) *ir.Value { return im.Div(x, im.Like(x, c)) }

// from returns c - x.
func (im *importer) from(c float64, x *ir.Value) *ir.Value { return im.Sub(im.Like(x, c), x) }

func (im *importer) between(x *ir.Value, lo, hi float64) *ir.Value {
	return im.Clamp(x, im.Like(x, lo), im.Like(x, hi))
}

// dimAs returns a size as a scalar of type t.
func (im *importer) dimAs(t dtype.Type, size shape.Size) *ir.Value {
	if n, fixed := size.Int(); fixed && t != dtype.I64 {
		return im.Number(t, float64(n))
	}
	return im.Cast(im.Dim(size), t)
}

func (im *importer) flat(x *ir.Value) *ir.Value { return im.Flatten(x, 0, x.Rank()) }

// positions returns 0, 1, ... along one axis of a value of some rank, with size 1 on its other axes.
func (im *importer) positions(count shape.Size, axis, rank int) *ir.Value {
	return im.Unsqueeze(im.Iota(count), array.OtherAxes(rank, []int{axis})...)
}
