package ir

import (
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/shape"
)

// Input is a value that the caller supplies.
type Input struct {
	Name string
	Type Type
}

func (op Input) String() string { return fmt.Sprintf("input %q", op.Name) }

// Infer implements [Op].
func (op Input) Infer(_ *Checks, args []Type) []Type {
	arity(args, 0)
	return []Type{op.Type}
}

// Iota is the i64 vector 0, 1, ... Count-1.
type Iota struct{ Count shape.Size }

func (op Iota) String() string { return fmt.Sprint("iota ", op.Count) }

// Infer implements [Op].
func (op Iota) Infer(_ *Checks, args []Type) []Type {
	arity(args, 0)
	return []Type{{dtype.I64, shape.Shape{op.Count}}}
}

// MapSizes implements [SizedOp].
func (op Iota) MapSizes(f func(shape.Size) shape.Size) Op { return Iota{f(op.Count)} }

// Dim is the value of a size, as an i64 scalar. It may be negative.
type Dim struct{ Size shape.Size }

func (op Dim) String() string { return fmt.Sprint("dim ", op.Size) }

// Infer implements [Op].
func (Dim) Infer(_ *Checks, args []Type) []Type {
	arity(args, 0)
	return []Type{{DType: dtype.I64}}
}

// MapSizes implements [SizedOp].
func (op Dim) MapSizes(f func(shape.Size) shape.Size) Op { return Dim{f(op.Size)} }
