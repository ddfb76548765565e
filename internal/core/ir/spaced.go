package ir

import (
	"fmt"

	"github.com/kn/kn/shape"
)

// Spaced lengthens an axis to Room, so that rows can later be added where the value lies. The new rows hold anything.
// It is only ever an output, whose first Kept rows are already in that output's memory and need not be written.
type Spaced struct {
	Axis       int
	Room, Kept shape.Size
}

func (op Spaced) String() string {
	return fmt.Sprintf("spaced axis=%d room=%v kept=%v", op.Axis, op.Room, op.Kept)
}

// Infer implements [Op].
func (op Spaced) Infer(_ *Checks, args []Type) []Type {
	arity(args, 1)
	hasAxis(args[0], op.Axis)
	return []Type{args[0].WithSize(op.Axis, op.Room)}
}

// MapSizes implements [SizedOp].
func (op Spaced) MapSizes(f func(shape.Size) shape.Size) Op {
	return Spaced{op.Axis, f(op.Room), f(op.Kept)}
}

// Body implements [Composite].
func (op Spaced) Body(b *Builder, args []*Value) []*Value {
	x := args[0]
	before, after := make(shape.Shape, x.Rank()), make(shape.Shape, x.Rank())
	after[op.Axis] = op.Room.Sub(x.Shape[op.Axis])
	return []*Value{b.Apply(Pad{before, after}, x, b.Like(x, 0))}
}
