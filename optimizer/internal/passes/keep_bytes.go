package passes

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// mostScale bounds a scale and its reciprocal, so that no product of three of them and a sum overflows.
const mostScale = 0x1p30

// A quantized value is an f32 that has been dequantized from bytes, with constant and moderate scales above 0.
type quantized struct{ bytes, scale, zero *ir.Value }

func asQuantized(v *ir.Value) (q quantized, ok bool) {
	if _, ok := opOf[ir.Dequantize](v); !ok || v.DType != dtype.F32 {
		return q, false
	}
	q = quantized{v.Node.Args[0], v.Node.Args[1], v.Node.Args[2]}
	scales := derivable(unbroadcast(q.scale))
	if !ir.IsBytes(q.bytes.DType) || scales == nil || scales.Len() > 1<<20 {
		return q, false
	}
	isOdd := func(x float64) bool { return !(x >= 1/mostScale && x <= mostScale) }
	return q, !slices.ContainsFunc(ir.Must(array.Values[float64](ir.Must(scales.Load()))), isOdd)
}

func (q quantized) isUniform() bool { return elements(q.scale) == 1 && elements(q.zero) == 1 }

// soleElement returns that of a constant which has only one.
func soleElement(v *ir.Value) (float64, bool) {
	if elements(v) == 1 {
		if data := derivable(v); data != nil {
			return ir.Must(data.Load()).At(0).Float(), true
		}
	}
	return 0, false
}

// uniformRounding returns a moderate f32 scale, and a zero point as for unsigned bytes, if both are single constants.
func uniformRounding(scale, zero *ir.Value) (s float32, z uint8, ok bool) {
	factor, hasScale := soleElement(scale)
	point, hasZero := soleElement(zero)
	if zero.DType == dtype.I8 {
		point -= math.MinInt8
	}
	ok = hasScale && hasZero && scale.DType == dtype.F32 && ir.IsBytes(zero.DType) && factor >= 1/mostScale && factor <= mostScale
	return float32(factor), uint8(int(point)), ok
}

// KeepBytes moves bytes rather than the floats that they stand for: dequantizing goes after what only moves elements,
// and rounding goes before a concat. Where the two then meet with one scale and zero point, both go. All is exact.
func KeepBytes(g *ir.Graph, _ *Target) *ir.Graph {
	if !has[ir.Dequantize](g) {
		return g
	}
	uses := g.Uses()
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		if _, ok := old.Op.(ir.Quantize); ok {
			return just(roundEarly(&r.Builder, args, uses.SoleReader(old.Args[0]) != nil))
		}
		if !movesFirstOperand(old) {
			return nil
		}
		x, ok := asQuantized(args[0])
		if !ok || !x.isUniform() || x.bytes.Data() != nil {
			return nil
		}
		r.Source = args[0].Node.Source.Join(r.Source)
		scale, zero := r.Reshape(x.scale, nil), r.Reshape(x.zero, nil)
		if args[0] = x.bytes; isPad(old) {
			args[1] = zero
		}
		return just(r.Apply(ir.Dequantize{}, r.Apply(old.Op, args...), scale, zero))
	})
}

func isPad(n *ir.Node) bool { _, ok := n.Op.(ir.Pad); return ok }

// movesFirstOperand reports whether each element of a result is one of that operand's, or 0. None is repeated as a view.
func movesFirstOperand(n *ir.Node) bool {
	switch op := n.Op.(type) {
	case ir.Reshape, ir.Permute, ir.Slice, ir.Gather:
		return true
	case ir.Pad:
		value, ok := number(n.Args[1])
		return ok && math.Float64bits(value) == 0
	case ir.Pool: // a window that lies in the padding would give an infinity
		w := op.Window
		for i, taps := range w.Kernel {
			if most := shape.Fixed(taps - 1); w.Dilations[i] > 1 || !most.AtLeast(w.Before[i]) || !most.AtLeast(w.After[i]) {
				return false
			}
		}
		return op.Kind == ir.MaxPool
	}
	return false
}

// roundEarly returns a simpler form of the ir.Quantize of the given operands, or nil.
func roundEarly(b *ir.Builder, args []*ir.Value, isSoleReader bool) *ir.Value {
	scale, zero, ok := uniformRounding(args[1], args[2])
	if !ok {
		return nil
	}
	if x, ok := asQuantized(args[0]); ok && x.bytes.DType == args[2].DType {
		if s, z, ok := uniformRounding(x.scale, x.zero); ok && s == scale && z == zero {
			return x.bytes
		}
	}
	concat, ok := opOf[ir.Concat](args[0])
	if !ok || !isSoleReader {
		return nil
	}
	parts := slices.Clone(args[0].Node.Args)
	for i, part := range parts {
		operands := []*ir.Value{part, b.Reshape(args[1], nil), b.Reshape(args[2], nil)}
		if parts[i] = roundEarly(b, operands, false); parts[i] == nil {
			parts[i] = b.Apply(ir.Quantize{}, operands...)
		}
	}
	return b.Apply(concat, parts...)
}
