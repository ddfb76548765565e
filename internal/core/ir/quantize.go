package ir

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// Quantize is round(x/scale) + zero, saturated to the integer type of zero. Halves round to even.
// Its operands are x, scale and zero, of which the last two broadcast to x.
type Quantize struct{}

func (Quantize) String() string { return "quantize" }

// Infer implements [Op].
func (Quantize) Infer(c *Checks, args []Type) []Type {
	quantization(c, args, 1)
	return []Type{{args[2].DType, args[0].Shape}}
}

// Body implements [Composite].
func (Quantize) Body(b *Builder, args []*Value) []*Value {
	x := b.StrictCast(args[0], args[0].DType) // ONNX prescribes the precision of this division
	steps := b.Unary(elem.Round, b.StrictCast(b.Div(x, b.Broadcast(args[1], x.Shape)), x.DType))
	t := elem.Computed(steps.DType)
	return []*Value{b.Cast(b.Add(b.Cast(steps, t), b.Broadcast(b.Cast(args[2], t), steps.Shape)), args[2].DType)}
}

// Dequantize is (x - zero) * scale, in the type of scale. Its operands are as for [Quantize].
type Dequantize struct{}

func (Dequantize) String() string { return "dequantize" }

// Infer implements [Op].
func (Dequantize) Infer(c *Checks, args []Type) []Type {
	quantization(c, args, 2)
	return []Type{{args[1].DType, args[0].Shape}}
}

// Body implements [Composite].
func (Dequantize) Body(b *Builder, args []*Value) []*Value {
	x, t := args[0], elem.Computed(args[1].DType)
	exact := t
	if !elem.Lossless(t, x.DType) {
		exact = dtype.I64
	}
	steps := b.Cast(b.Sub(b.Cast(x, exact), b.Broadcast(b.Cast(args[2], exact), x.Shape)), t)
	return []*Value{b.Cast(b.Mul(steps, b.Broadcast(b.Cast(args[1], t), x.Shape)), args[1].DType)}
}

// quantization checks the operands x, scale and zero. like is the one that has the element type of x.
func quantization(c *Checks, args []Type, like int) {
	arity(args, 3)
	if !args[1].DType.IsFloat() || !args[2].DType.IsInt() {
		Failf("the scale must be a float and the zero point an integer, not %v and %v", args[1].DType, args[2].DType)
	}
	sameDType(args[0], args[like])
	for i := 1; i < len(args); i++ {
		Broadcast{Shape: args[0].Shape}.Infer(c, args[i:i+1])
	}
}
