package importer

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// formula lowers a function of one input that takes several steps, so that it rounds only once.
func formula(f func(n *node, x *ir.Value) *ir.Value) lowering {
	return single(func(n *node) *ir.Value { return n.Cast(f(n, n.floating(n.in(0))), n.in(0).DType) })
}

// An activation is a function that is both an operator and a choice for the gates of recurrent layers.
type activation struct {
	defaults []float32 // of alpha and beta, as far as it has them
	apply    func(im *importer, x *ir.Value, p []float64) *ir.Value
}

func plainActivation(op elem.UnaryOp) activation {
	return activation{apply: func(im *importer, x *ir.Value, _ []float64) *ir.Value { return im.Unary(op, x) }}
}

var activations = map[string]activation{
	"Sigmoid":  plainActivation(elem.Sigmoid),
	"Softplus": plainActivation(elem.Softplus),
	"Tanh":     plainActivation(elem.Tanh),
	"Relu":     {nil, func(im *importer, x *ir.Value, _ []float64) *ir.Value { return im.Relu(x) }},
	"Softsign": {nil, func(im *importer, x *ir.Value, _ []float64) *ir.Value {
		return im.Div(x, im.plus(im.Unary(elem.Abs, x), 1))
	}},
	"Affine": {[]float32{1, 0}, func(im *importer, x *ir.Value, p []float64) *ir.Value {
		return im.plus(im.times(x, p[0]), p[1])
	}},
	"Elu": {[]float32{1}, func(im *importer, x *ir.Value, p []float64) *ir.Value {
		return im.belowZero(x, im.times(im.expm1(im.negativePart(x)), p[0]))
	}},
	"HardSigmoid": {[]float32{0.2, 0.5}, func(im *importer, x *ir.Value, p []float64) *ir.Value {
		return im.hardSigmoid(x, p[0], p[1])
	}},
	"LeakyRelu": {[]float32{0.01}, func(im *importer, x *ir.Value, p []float64) *ir.Value {
		if p[0] > 0 && p[0] < 1 { // a maximum is cheaper than a comparison and a choice
			return im.Binary(elem.Max, x, im.times(x, p[0]))
		}
		return im.belowZero(x, im.times(x, p[0]))
	}},
	"ScaledTanh": {[]float32{1, 1}, func(im *importer, x *ir.Value, p []float64) *ir.Value {
		return im.times(im.Unary(elem.Tanh, im.times(x, p[1])), p[0])
	}},
	"ThresholdedRelu": {[]float32{1}, func(im *importer, x *ir.Value, p []float64) *ir.Value {
		return im.Select(im.is(x, elem.Greater, p[0]), x, im.Like(x, 0))
	}},
}

// activationOp is the operator that has the name of an activation.
var activationOp = formula(func(n *node, x *ir.Value) *ir.Value { return n.activated(n.proto.Op, x) })

// activated applies an activation with the node's alpha and beta.
func (n *node) activated(name string, x *ir.Value) *ir.Value {
	f := activations[name]
	parameters := make([]float64, len(f.defaults))
	for i, otherwise := range f.defaults {
		parameters[i] = n.attrFloat([]string{"alpha", "beta"}[i], otherwise)
	}
	return f.apply(n.importer, x, parameters)
}

// belowZero returns y where x is negative, and x elsewhere.
func (im *importer) belowZero(x, y *ir.Value) *ir.Value {
	return im.Select(im.is(x, elem.Less, 0), y, x)
}

// negativePart keeps an exponential finite where it is not chosen: an infinity there would make the gradient NaN.
func (im *importer) negativePart(x *ir.Value) *ir.Value {
	return im.Binary(elem.Min, x, im.Like(x, 0))
}

func (im *importer) hardSigmoid(x *ir.Value, alpha, beta float64) *ir.Value {
	return im.between(im.plus(im.times(x, alpha), beta), 0, 1)
}

// expm1 returns exp(x) - 1 as tanh(x/2) * (exp(x) + 1), in which nothing cancels near 0.
func (im *importer) expm1(x *ir.Value) *ir.Value {
	return im.Mul(im.Unary(elem.Tanh, im.times(x, 0.5)), im.plus(im.Unary(elem.Exp, x), 1))
}

// log1p returns log(1 + x), and makes up for the rounding of that sum.
func (im *importer) log1p(x *ir.Value) *ir.Value {
	sum := im.plus(x, 1)
	kept, log := im.plus(sum, -1), im.Unary(elem.Log, sum)
	isLost := im.is(kept, elem.Equal, 0)
	divisor := im.Select(isLost, im.Like(x, 1), kept) // a 0 would make the gradient NaN, even where it is not chosen
	corrected := im.Select(isLost, x, im.Mul(log, im.Div(x, divisor)))
	return im.Select(im.is(x, elem.Less, 1), corrected, log)
}

func relu(n *node) *ir.Value { return n.Relu(n.in(0)) }

func pRelu(n *node) *ir.Value {
	x, slope := n.in(0), n.in(1)
	if n.opset < 7 && slope.Rank() == 1 && x.Rank() > 1 { // a vector was one slope for each channel
		slope = n.PerChannel(slope, x.Rank())
	}
	return n.belowZero(x, n.Mul(x, n.Broadcast(slope, x.Shape)))
}

func gelu(n *node) *ir.Value {
	if n.choice("approximate", "none", "tanh") == "tanh" {
		return n.Apply(ir.GeluTanh, n.in(0))
	}
	return n.Apply(ir.Gelu, n.in(0))
}

func swish(n *node, x *ir.Value) *ir.Value { return n.swishOf(x, n.attrFloat("alpha", 1)) }

func (im *importer) swishOf(x *ir.Value, alpha float64) *ir.Value {
	if alpha != 1 {
		return im.Mul(x, im.Unary(elem.Sigmoid, im.times(x, alpha)))
	}
	return im.Apply(ir.Silu, x)
}

func swiGLU(n *node, gate *ir.Value) *ir.Value {
	if n.in(1).DType != n.in(0).DType {
		ir.Failf("the gate and the value must have one type")
	}
	return n.Mul(swish(n, gate), n.Conform(n.wide(n.in(1)), gate.Shape))
}

func hardSwish(n *node, x *ir.Value) *ir.Value { return n.Mul(x, n.hardSigmoid(x, 1.0/6, 0.5)) }

func selu(n *node, x *ir.Value) *ir.Value {
	negative := n.times(n.expm1(n.negativePart(x)), n.attrFloat("alpha", 1.67326319217681884765625))
	return n.times(n.belowZero(x, negative), n.attrFloat("gamma", 1.05070102214813232421875))
}

func celu(n *node, x *ir.Value) *ir.Value {
	alpha := n.attrFloat("alpha", 1)
	return n.belowZero(x, n.times(n.expm1(n.over(n.negativePart(x), alpha)), alpha))
}

func shrink(n *node, x *ir.Value) *ir.Value {
	bias, threshold := n.attrFloat("bias", 0), n.attrFloat("lambd", 0.5)
	above := n.Select(n.is(x, elem.Greater, threshold), n.plus(x, -bias), n.Like(x, 0))
	return n.Select(n.is(x, elem.Less, -threshold), n.plus(x, bias), above)
}

func erf(n *node) *ir.Value {
	if x := n.in(0); x.DType.IsInt() {
		return n.Cast(n.Unary(elem.Erf, n.Cast(x, dtype.F64)), x.DType)
	}
	return n.Unary(elem.Erf, n.in(0))
}

func tan(n *node, x *ir.Value) *ir.Value { return n.Div(n.Unary(elem.Sin, x), n.Unary(elem.Cos, x)) }

func asin(n *node, x *ir.Value) *ir.Value {
	return n.Unary(elem.Atan, n.Div(x, n.Unary(elem.Sqrt, n.Mul(n.from(1, x), n.plus(x, 1)))))
}

func acos(n *node, x *ir.Value) *ir.Value {
	return n.times(n.Unary(elem.Atan, n.Unary(elem.Sqrt, n.Div(n.from(1, x), n.plus(x, 1)))), 2)
}

// cosh squares exp(|x|/2), so that it overflows only where the result does.
func cosh(n *node, x *ir.Value) *ir.Value {
	root := n.Unary(elem.Exp, n.times(n.magnitude(x), 0.5))
	half := n.Mul(n.times(root, 0.5), root)
	return n.Add(half, n.Div(n.Like(x, 0.25), half))
}

func sinh(n *node, x *ir.Value) *ir.Value { return n.Mul(n.Unary(elem.Tanh, x), cosh(n, x)) }

// logOfTwice returns log(2x) for an x so large that its square may overflow, and otherwise y.
func (im *importer) logOfTwice(x, y *ir.Value) *ir.Value {
	const large = 1 << 28
	log := im.Unary(elem.Log, im.Binary(elem.Max, x, im.Like(x, large))) // log 0 would make the gradient NaN
	return im.Select(im.is(x, elem.Greater, large), im.plus(log, math.Ln2), y)
}

func (im *importer) withSignOf(x, y *ir.Value) *ir.Value {
	return im.Select(im.is(x, elem.Less, 0), im.Unary(elem.Neg, y), y)
}

// magnitude is |x| for a function that is smooth at 0, whose gradient the slope 0 of Abs would lose there.
func (im *importer) magnitude(x *ir.Value) *ir.Value { return im.withSignOf(x, x) }

func asinh(n *node, x *ir.Value) *ir.Value {
	a, square := n.magnitude(x), n.Mul(x, x)
	y := n.log1p(n.Add(a, n.Div(square, n.plus(n.Unary(elem.Sqrt, n.plus(square, 1)), 1))))
	return n.withSignOf(x, n.logOfTwice(a, y))
}

func acosh(n *node, x *ir.Value) *ir.Value {
	above := n.plus(x, -1)
	return n.logOfTwice(x, n.log1p(n.Add(above, n.Mul(n.Unary(elem.Sqrt, above), n.Unary(elem.Sqrt, n.plus(x, 1))))))
}

func atanh(n *node, x *ir.Value) *ir.Value {
	a := n.magnitude(x)
	return n.withSignOf(x, n.times(n.log1p(n.Div(n.times(a, 2), n.from(1, a))), 0.5))
}
