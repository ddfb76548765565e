package ir

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// Unary applies op to each element.
func (b *Builder) Unary(op elem.UnaryOp, x *Value) *Value { return b.Apply(Unary{op}, x) }

// Binary applies op with broadcasting.
func (b *Builder) Binary(op elem.BinaryOp, x, y *Value) *Value {
	return b.Apply(Binary{op}, b.BroadcastAll(x, y)...)
}

// Add returns x + y.
func (b *Builder) Add(x, y *Value) *Value { return b.Binary(elem.Add, x, y) }

// Sub returns x - y.
func (b *Builder) Sub(x, y *Value) *Value { return b.Binary(elem.Sub, x, y) }

// Mul returns x * y.
func (b *Builder) Mul(x, y *Value) *Value { return b.Binary(elem.Mul, x, y) }

// Div returns x / y.
func (b *Builder) Div(x, y *Value) *Value { return b.Binary(elem.Div, x, y) }

// Select returns x where condition is true and y elsewhere, with broadcasting.
func (b *Builder) Select(condition, x, y *Value) *Value {
	return b.Apply(Select{}, b.BroadcastAll(condition, x, y)...)
}

// Clamp returns min(max(x, lo), hi). Either bound may be nil.
func (b *Builder) Clamp(x, lo, hi *Value) *Value {
	if lo != nil {
		x = b.Binary(elem.Max, x, lo)
	}
	if hi != nil {
		x = b.Binary(elem.Min, x, hi)
	}
	return x
}

// Relu returns max(x, 0).
func (b *Builder) Relu(x *Value) *Value { return b.Clamp(x, b.Like(x, 0), nil) }

// Cast converts values. To f16 or bf16 it is loose: see [Cast].
func (b *Builder) Cast(x *Value, to dtype.Type) *Value {
	if x.DType == to {
		return x
	}
	return b.Apply(Cast{To: to, Loose: elem.IsHalf(to)}, x)
}

// StrictCast is the cast that a model asks for. To f16 or bf16 it always rounds, even if x has that type already.
func (b *Builder) StrictCast(x *Value, to dtype.Type) *Value {
	if !elem.IsHalf(to) {
		return b.Cast(x, to)
	}
	return b.Apply(Cast{To: to}, x)
}

// Reduce combines along the given axes, which leave the shape. No axes means none.
func (b *Builder) Reduce(op elem.ReduceOp, x *Value, axes ...int) *Value {
	return b.Apply(Reduce{op, slices.Sorted(slices.Values(x.Axes(axes)))}, x)
}

// ReduceKeeping is Reduce, except that the axes stay, with size 1.
func (b *Builder) ReduceKeeping(op elem.ReduceOp, x *Value, axes ...int) *Value {
	return b.Unsqueeze(b.Reduce(op, x, axes...), x.Axes(axes)...)
}

// MatMul multiplies as NumPy does: batch axes broadcast, and a vector is a row on the left or a column on the right.
func (b *Builder) MatMul(x, y *Value) *Value {
	sameDType(x.Type, y.Type)
	return b.MatMulAs(x.DType, x, y)
}

// MatMulAs is MatMul with sums in a type that may be wider than the operands'.
func (b *Builder) MatMulAs(result dtype.Type, x, y *Value) *Value {
	minRank(x.Type, 1)
	minRank(y.Type, 1)
	switch {
	case y.Rank() == 1:
		return b.Squeeze(b.MatMulAs(result, x, b.Unsqueeze(y, 1)), -1)
	case x.Rank() == 1:
		return b.Squeeze(b.MatMulAs(result, b.Unsqueeze(x, 0), y), -2)
	case y.Rank() > 2:
		x, y = b.broadcastBatches(x, y)
	}
	return b.Apply(MatMul{result}, x, y)
}

func (b *Builder) broadcastBatches(x, y *Value) (*Value, *Value) {
	batch := b.BroadcastShape(x.Shape[:x.Rank()-2], y.Shape[:y.Rank()-2])
	return b.Broadcast(x, slices.Concat(batch, x.Shape[x.Rank()-2:])), b.Broadcast(y, slices.Concat(batch, y.Shape[y.Rank()-2:]))
}

// FilterWindow returns the plain window of filters [out, in, kernel...].
func FilterWindow(filters *Value) Window {
	minRank(filters.Type, 3)
	kernel, fixed := filters.Shape[2:].Ints()
	if !fixed {
		Failf("the kernel sizes of %v must not be symbolic", filters.Type)
	}
	return NewWindow(kernel)
}

// PerChannel reshapes a vector so that it broadcasts along axis 1 of a value of the given rank.
func (b *Builder) PerChannel(vector *Value, rank int) *Value {
	if vector.Rank() != 1 || rank < 2 {
		Failf("%v is not one value for each channel of a rank %d tensor", vector.Type, rank)
	}
	return b.Unsqueeze(vector, array.Axes(rank - 1)[1:]...)
}

// AlongAxes applies f, which works on the last axis and keeps the shape, to the given axes of x taken as one.
func (b *Builder) AlongAxes(x *Value, axes []int, f func(*Value) *Value) *Value {
	axes = x.Axes(axes)
	order := append(array.OtherAxes(x.Rank(), axes), axes...)
	moved := b.Permute(x, order...)
	rows := b.Flatten(moved, x.Rank()-len(axes), x.Rank())
	return b.Permute(b.Reshape(f(rows), moved.Shape), InverseOrder(order)...)
}

// Softmax normalises along the given axes, taken as one.
func (b *Builder) Softmax(op Softmax, x *Value, axes ...int) *Value {
	return b.AlongAxes(x, axes, func(rows *Value) *Value { return b.Apply(op, rows) })
}

// Normalize normalises along the given axes, taken as one.
func (b *Builder) Normalize(op Normalize, x *Value, axes ...int) *Value {
	return b.AlongAxes(x, axes, func(rows *Value) *Value { return b.Apply(op, rows) })
}

// Attention applies op with the batch axes of all operands broadcast together. mask may be nil.
func (b *Builder) Attention(op Attention, q, k, v, mask *Value) *Value {
	args := []*Value{q, k, v}
	var batch shape.Shape
	for _, arg := range args {
		minRank(arg.Type, 2)
		batch = b.BroadcastShape(batch, arg.Shape[:arg.Rank()-2])
	}
	if mask != nil && mask.Rank() > 2 {
		batch = b.BroadcastShape(batch, mask.Shape[:mask.Rank()-2])
	}
	for i, arg := range args {
		args[i] = b.Broadcast(arg, slices.Concat(batch, arg.Shape[arg.Rank()-2:]))
	}
	if mask != nil {
		args = append(args, b.Broadcast(mask, slices.Concat(batch, shape.Shape{q.Size(-2), k.Size(-2)})))
	}
	return b.Apply(op, args...)
}
