package ir

import (
	"fmt"
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// inComputedType runs a body in f32 if its operands are of a storage type, so that it rounds once, at its end.
func inComputedType(b *Builder, args []*Value, body func(args []*Value) *Value) []*Value {
	wide := make([]*Value, len(args))
	for i, arg := range args {
		wide[i] = b.Cast(arg, elem.Computed(arg.DType))
	}
	return []*Value{b.Cast(body(wide), args[0].DType)}
}

func oneFloat(args []Type) []Type {
	arity(args, 1)
	definedOn(args[0].DType.IsFloat(), args[0].DType)
	return args
}

// Activation is an elementwise function that backends compute faster whole than by its parts.
type Activation uint8

// The activations.
const (
	Gelu     Activation = iota // x/2 * (1 + erf(x/sqrt(2)))
	GeluTanh                   // x/2 * (1 + tanh(sqrt(2/pi) * (x + GeluCubic*x^3)))
	Silu                       // x * sigmoid(x)
)

// GeluCubic is the coefficient of the cubic term in [GeluTanh].
const GeluCubic = 0.044715

func (op Activation) String() string { return [...]string{"gelu", "gelu_tanh", "silu"}[op] }

// Infer implements [Op].
func (Activation) Infer(_ *Checks, args []Type) []Type { return oneFloat(args) }

// Body implements [Composite].
func (op Activation) Body(b *Builder, args []*Value) []*Value {
	return inComputedType(b, args, func(args []*Value) *Value {
		x := args[0]
		var s *Value
		switch op {
		case Silu:
			return b.Mul(x, b.Unary(elem.Sigmoid, x))
		case Gelu:
			s = b.Unary(elem.Erf, b.Mul(x, b.Like(x, 1/math.Sqrt2)))
		default:
			cubic := b.Mul(b.Mul(b.Mul(x, x), x), b.Like(x, GeluCubic))
			s = b.Unary(elem.Tanh, b.Mul(b.Add(x, cubic), b.Like(x, math.Sqrt(2/math.Pi))))
		}
		return b.Mul(b.Mul(x, b.Like(x, 0.5)), b.Add(s, b.Like(x, 1)))
	})
}

// Softmax normalises the exponentials along the last axis. A row that holds NaN or +inf, or only -inf, is all NaN.
type Softmax struct{ Log bool }

func (op Softmax) String() string {
	if op.Log {
		return "log_softmax"
	}
	return "softmax"
}

// Infer implements [Op].
func (Softmax) Infer(_ *Checks, args []Type) []Type {
	minRank(oneFloat(args)[0], 1)
	return args
}

// Body implements [Composite].
func (op Softmax) Body(b *Builder, args []*Value) []*Value {
	return inComputedType(b, args, func(args []*Value) *Value {
		shifted := b.Sub(args[0], b.ReduceKeeping(elem.ReduceMax, args[0], -1))
		exp := b.Unary(elem.Exp, shifted)
		sum := b.ReduceKeeping(elem.ReduceSum, exp, -1)
		if op.Log {
			return b.Sub(shifted, b.Unary(elem.Log, sum))
		}
		return b.Div(exp, sum)
	})
}

// Normalize scales the last axis to a mean square of 1: after taking out its mean for a layer norm, or as it is for
// an RMS norm. A scale and a bias are ordinary operations after it, which fusion makes its epilogue.
type Normalize struct {
	Center  bool
	Epsilon float64
	// Wide leaves the result of an f16 or bf16 operand in f32.
	Wide bool
}

func (op Normalize) String() string {
	if op.Center {
		return fmt.Sprintf("layer_norm epsilon=%.6g", op.Epsilon)
	}
	return fmt.Sprintf("rms_norm epsilon=%.6g", op.Epsilon)
}

// Infer implements [Op].
func (op Normalize) Infer(c *Checks, args []Type) []Type {
	x := Softmax{}.Infer(c, args)[0]
	return []Type{{DType: op.ResultType(x.DType), Shape: x.Shape}}
}

// ResultType returns the type of the result, given that of the operand.
func (op Normalize) ResultType(operand dtype.Type) dtype.Type {
	if op.Wide {
		return elem.Computed(operand)
	}
	return operand
}

// Body implements [Composite].
func (op Normalize) Body(b *Builder, args []*Value) []*Value {
	args = []*Value{b.Cast(args[0], op.ResultType(args[0].DType))}
	return inComputedType(b, args, func(args []*Value) *Value {
		x := args[0]
		if op.Center {
			x = b.Sub(x, b.ReduceKeeping(elem.ReduceMean, x, -1))
		}
		square := b.ReduceKeeping(elem.ReduceMean, b.Mul(x, x), -1)
		return b.Div(x, b.Unary(elem.Sqrt, b.Add(square, b.Like(x, op.Epsilon))))
	})
}

// Attention is softmax(Scale * q·kᵀ + mask)·v. Its operands are q [batch..., S, D], k [batch..., T, D],
// v [batch..., T, E] and, if there is a fourth, mask [batch..., S, T]. Grouped heads are a broadcast batch axis.
type Attention struct {
	Scale float64
	// ZeroNaN makes weights that are NaN, as those of a fully masked row are, count as 0.
	ZeroNaN bool
	// Hides, unless 0, is negative. A mask that is no more than that takes the place of the score, which may be NaN.
	Hides float32
}

func (op Attention) String() string {
	text := fmt.Sprintf("attention scale=%.6g zero_nan=%t", op.Scale, op.ZeroNaN)
	if op.Hides != 0 {
		text += fmt.Sprint(" hides=", op.Hides)
	}
	return text
}

// Infer implements [Op].
func (Attention) Infer(c *Checks, args []Type) []Type {
	if len(args) != 4 {
		arity(args, 3)
	}
	if len(args) == 4 && args[3].DType == elem.Computed(args[0].DType) { // a mask need not be rounded
		sameDType(args[:3]...)
	} else {
		sameDType(args...)
	}
	q, k, t := args[0], args[1], oneFloat(args[:1])[0].DType
	minRank(q, 2)
	if k.Rank() != q.Rank() || args[2].Rank() != q.Rank() {
		Failf("the queries, keys and values must have one rank")
	}
	last := k.Rank() - 1
	scores := MatMul{t}.Infer(c, []Type{q, k.WithSize(last, k.Shape[last-1]).WithSize(last-1, k.Shape[last])})[0]
	sameShape(append([]Type{scores}, args[3:]...)...)
	return MatMul{t}.Infer(c, []Type{scores, args[2]})
}

// Body implements [Composite].
func (op Attention) Body(b *Builder, args []*Value) []*Value {
	return inComputedType(b, args, func(args []*Value) *Value {
		weights := b.Apply(Softmax{}, op.Scores(b, args))
		if op.ZeroNaN {
			weights = b.Select(b.Binary(elem.NotEqual, weights, weights), b.Like(weights, 0), weights)
		}
		return b.MatMul(weights, args[2])
	})
}

// Scores returns what the softmax is taken of.
func (op Attention) Scores(b *Builder, args []*Value) *Value {
	scores := b.Mul(b.MatMul(args[0], b.Transpose(args[1])), b.Like(args[0], op.Scale))
	if len(args) == 4 {
		scores = b.Add(scores, args[3])
	}
	if op.Hides != 0 {
		scores = b.Select(b.Binary(elem.LessEqual, args[3], b.Like(args[3], float64(op.Hides))), args[3], scores)
	}
	return scores
}
