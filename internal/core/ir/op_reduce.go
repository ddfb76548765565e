package ir

import (
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
)

// Reduce combines the elements along Axes, which are in rising order and leave the shape.
//
// No elements give the identity; their mean is NaN, or 0 for integers. The mean of integers is summed in 64 bits and
// truncated. ArgMin and ArgMax give the row-major position, among the reduced axes, of the first NaN or else of
// the first extreme.
type Reduce struct {
	Op   elem.ReduceOp
	Axes []int
}

func (op Reduce) String() string { return fmt.Sprintf("reduce %v axes=%v", op.Op, op.Axes) }

// Infer implements [Op].
func (op Reduce) Infer(c *Checks, args []Type) []Type {
	arity(args, 1)
	x := args[0]
	definedOn(op.Op.Accepts(x.DType), x.DType)
	for i, axis := range op.Axes {
		hasAxis(x, axis)
		if i > 0 && axis <= op.Axes[i-1] {
			Failf("axis %d is repeated or out of order", axis)
		}
	}
	result := Type{x.DType, array.Pick(x.Shape, array.OtherAxes(x.Rank(), op.Axes))}
	if op.Op.IsIndex() {
		result.DType = dtype.I64
		c.Require("the number of elements to choose from", array.Pick(x.Shape, op.Axes).Count(), IsAtLeast, one)
	}
	return []Type{result}
}

// Cumulative combines each element with all those before it on an axis. Op is Add, Mul, Min or Max.
type Cumulative struct {
	Op   elem.BinaryOp
	Axis int
}

func (op Cumulative) String() string { return fmt.Sprintf("cumulative %v axis=%d", op.Op, op.Axis) }

// Infer implements [Op].
func (op Cumulative) Infer(_ *Checks, args []Type) []Type {
	arity(args, 1)
	hasAxis(args[0], op.Axis)
	isCombiner(op.Op, args[0].DType)
	return args
}

// ArgSort gives the i64 positions that would sort an axis. The sort is stable, and puts NaN last in either direction.
type ArgSort struct {
	Axis       int
	Descending bool
}

func (op ArgSort) String() string {
	return fmt.Sprintf("argsort axis=%d descending=%t", op.Axis, op.Descending)
}

// Infer implements [Op].
func (op ArgSort) Infer(_ *Checks, args []Type) []Type {
	arity(args, 1)
	hasAxis(args[0], op.Axis)
	return []Type{{dtype.I64, args[0].Shape}}
}
