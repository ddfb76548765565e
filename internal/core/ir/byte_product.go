package ir

import (
	"fmt"
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// ByteProduct is a matmul or a convolution of bytes, each less its zero point. Its sums are exact, but wrap at 32 bits.
// Its operands are:
//
//	x            u8 [..., K], or an image
//	zero         u8, which is also what the padding holds
//	weights      u8 or i8 [K, N], or N filters
//	weightZeros  [N], of that type
//	offsets      i32 [N], which are added to the sums
//	scales       f32 [N]
//	biases       f32 [N]
//
// A Result of I32 is those sums, and one of F32 is sum*scale + bias. For U8, sum*scale is rounded to even, added to
// Zero, and kept from Lo to Hi; the scales must then be finite.
type ByteProduct struct {
	Window       Window
	Groups       int // 0 for a matmul
	Result       dtype.Type
	Zero, Lo, Hi uint8
}

// The operands of a ByteProduct.
const (
	ByteInput = iota
	ByteZero
	ByteWeights
	ByteWeightZeros
	ByteOffsets
	ByteScales
	ByteBiases
)

// Sums returns the primitive that multiplies, with the given type of sums.
func (op ByteProduct) Sums(t dtype.Type) Op {
	if op.Groups == 0 {
		return MatMul{t}
	}
	return Conv{op.Window, op.Groups, t}
}

// Axes returns the axis that has N, in a result of the given rank and in the weights.
func (op ByteProduct) Axes(rank int) (result, weights int) {
	if op.Groups == 0 {
		return rank - 1, 1
	}
	return 1, 0
}

// IsDepthwise reports whether it is a convolution with one filter for each channel.
func (op ByteProduct) IsDepthwise(weights Type) bool {
	return Conv{Groups: op.Groups}.IsDepthwise(weights)
}

// MostFloatTerms is how many products of centred bytes add up exactly in f32.
const MostFloatTerms = 1 << 24 / (255 * 255)

func (op ByteProduct) String() string {
	text := fmt.Sprint("byte_", op.Sums(dtype.I32), " to ", op.Result)
	if op.Result == dtype.U8 {
		text += fmt.Sprintf(" zero=%d range=%d..%d", op.Zero, op.Lo, op.Hi)
	}
	return text
}

// Infer implements [Op].
func (op ByteProduct) Infer(c *Checks, args []Type) []Type {
	arity(args, ByteBiases+1)
	x, weights := args[ByteInput], args[ByteWeights]
	sameDType(Type{DType: dtype.U8}, x, args[ByteZero])
	sameShape(Type{}, args[ByteZero])
	definedOn(IsBytes(weights.DType), weights.DType)
	definedOn(op.Result == dtype.I32 || op.Result == dtype.F32 || op.Result == dtype.U8, op.Result)
	if op.Groups == 0 && weights.Rank() != 2 {
		Failf("the weights %v must be a matrix", weights)
	}
	result := op.Sums(dtype.I32).Infer(c, []Type{x, weights})[0]
	axis, _ := op.Axes(result.Rank())
	for i, t := range []dtype.Type{weights.DType, dtype.I32, dtype.F32, dtype.F32} {
		column := Type{t, result.Shape[axis : axis+1]}
		sameDType(column, args[ByteWeightZeros+i])
		sameShape(column, args[ByteWeightZeros+i])
	}
	return []Type{{op.Result, result.Shape}}
}

// IsBytes reports whether a type is u8 or i8.
func IsBytes(t dtype.Type) bool { return t == dtype.U8 || t == dtype.I8 }

// MapSizes implements [SizedOp].
func (op ByteProduct) MapSizes(f func(shape.Size) shape.Size) Op {
	if op.Groups > 0 {
		op.Window = op.Window.mapSizes(f)
	}
	return op
}

// Body implements [Composite].
func (op ByteProduct) Body(b *Builder, args []*Value) []*Value {
	x, weights := args[ByteInput], args[ByteWeights]
	resultAxis, weightAxis := op.Axes(x.Rank())
	along := func(column *Value, axis, rank int) *Value {
		sizes := WithRank(nil, rank)
		sizes[axis] = column.Shape[0]
		return b.Reshape(column, sizes)
	}
	// Filters that read one channel have no pairs to multiply.
	t, sums := dtype.I16, dtype.I32
	if op.Groups > 0 && weights.Shape[1] == one && op.Window.Taps() <= MostFloatTerms {
		t, sums = dtype.F32, dtype.F32
	}
	centred := func(v, zero *Value) *Value { return b.Sub(b.Cast(v, t), b.Broadcast(b.Cast(zero, t), v.Shape)) }
	y := b.Apply(op.Sums(sums), centred(x, args[ByteZero]), centred(weights, along(args[ByteWeightZeros], weightAxis, weights.Rank())))
	column := func(operand int) *Value { return b.Broadcast(along(args[operand], resultAxis, y.Rank()), y.Shape) }
	if y = b.Add(b.Cast(y, dtype.I32), column(ByteOffsets)); op.Result == dtype.I32 {
		return []*Value{y}
	}
	if y = b.Mul(b.Cast(y, dtype.F32), column(ByteScales)); op.Result == dtype.F32 {
		return []*Value{b.Add(y, column(ByteBiases))}
	}
	y = b.Add(b.Unary(elem.Round, y), b.Like(y, float64(op.Zero)))
	return []*Value{b.Cast(b.Clamp(y, b.Like(y, float64(op.Lo)), b.Like(y, float64(op.Hi))), dtype.U8)}
}

// MultiplyBytes returns the i32 sums of a matmul or a convolution of either type of bytes. x has one zero point, and the
// weights one for all or one for each column.
func (b *Builder) MultiplyBytes(op ByteProduct, x, zero, weights, weightZeros *Value) *Value {
	for _, pair := range [][2]*Value{{x, zero}, {weights, weightZeros}} {
		if !IsBytes(pair[0].DType) || pair[0].DType != pair[1].DType {
			Failf("%v must hold bytes, of the type of its zero point %v", pair[0].Type, pair[1].Type)
		}
	}
	_, axis := op.Axes(0)
	column := func(v *Value) *Value { return b.Broadcast(v, shape.Shape{weights.Size(axis)}) }
	op.Result = dtype.I32
	return b.Apply(op, b.Unsigned(x), b.Unsigned(b.Reshape(zero, nil)), weights, column(b.Reshape(weightZeros, shape.Shape{weightZeros.Shape.Count()})),
		column(b.Number(dtype.I32, 0)), column(b.Number(dtype.F32, 1)), column(b.Number(dtype.F32, math.Copysign(0, -1))))
}

// Unsigned returns a u8 as it is, and an i8 plus 128.
func (b *Builder) Unsigned(x *Value) *Value {
	if x.DType == dtype.U8 {
		return x
	}
	if original := UnsignedOf(x); original != nil {
		return original
	}
	return b.Binary(elem.Xor, b.Apply(BitCast{dtype.U8}, x), b.Number(dtype.U8, topBit))
}

// Signed returns a u8 less 128, as an i8.
func (b *Builder) Signed(x *Value) *Value {
	return b.Apply(BitCast{dtype.I8}, b.Binary(elem.Xor, x, b.Number(dtype.U8, topBit)))
}

// UnsignedOf returns what [Builder.Signed] made x from, or nil.
func UnsignedOf(x *Value) *Value {
	if op, _ := x.Node.Op.(BitCast); op.To != dtype.I8 {
		return nil
	}
	flipped := x.Node.Args[0]
	if op, _ := flipped.Node.Op.(Binary); op.Op != elem.Xor || flipped.DType != dtype.U8 {
		return nil
	}
	if bit, ok := flipped.Node.Args[1].Uniform(); !ok || bit.Int() != topBit {
		return nil
	}
	return flipped.Node.Args[0]
}

const topBit = 0x80
