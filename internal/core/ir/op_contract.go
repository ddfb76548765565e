package ir

import (
	"fmt"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// MatMul multiplies [batch..., M, K] by [batch..., K, N], or by one [K, N] for the whole batch.
// The operands are converted to Result, which must hold them exactly, and the sums are made in that type.
type MatMul struct{ Result dtype.Type }

func (MatMul) String() string { return "matmul" }

// Infer implements [Op].
func (op MatMul) Infer(c *Checks, args []Type) []Type {
	accumulates(op.Result, args)
	a, b := args[0], args[1]
	minRank(a, 2)
	minRank(b, 2)
	if b.Rank() > 2 && !a.Shape[:a.Rank()-2].Equal(b.Shape[:b.Rank()-2]) {
		Failf("the batch sizes of %v and %v differ", a, b)
	}
	c.Require("the inner size of the first operand", a.Shape[a.Rank()-1], IsEqual, b.Shape[b.Rank()-2])
	return []Type{Type{op.Result, a.Shape}.WithSize(a.Rank()-1, b.Shape[b.Rank()-1])}
}

func accumulates(result dtype.Type, args []Type) {
	arity(args, 2)
	definedOn(isNumber(result), result)
	for _, t := range args {
		if !elem.Lossless(result, t.DType) {
			Failf("%v cannot be accumulated in %v; cast it first", t.DType, result)
		}
	}
}

// Conv slides filters [out, in/Groups, kernel...] over [batch, in, spatial...], without flipping them.
// Padding is zeros. Result is as for [MatMul].
type Conv struct {
	Window Window
	Groups int
	Result dtype.Type
}

func (op Conv) String() string { return fmt.Sprintf("conv %v groups=%d", op.Window, op.Groups) }

// Infer implements [Op].
func (op Conv) Infer(c *Checks, args []Type) []Type {
	accumulates(op.Result, args)
	x, w := args[0], args[1]
	spatial := op.Window.positions(c, x)
	filters, fixed := w.Shape.Ints()
	if !fixed || w.Rank() != x.Rank() || !slices.Equal(filters[2:], op.Window.Kernel) {
		Failf("the filters %v must have the fixed shape [out, in/groups] + %v", w.Shape, op.Window.Kernel)
	}
	if op.Groups < 1 || filters[0]%op.Groups != 0 {
		Failf("%d filters cannot be split into %d groups", filters[0], op.Groups)
	}
	if op.Window.Ceil {
		Failf("only pools can round their size up")
	}
	c.Require("the number of input channels", x.Shape[1], IsEqual, w.Shape[1].Mul(shape.Fixed(op.Groups)))
	return []Type{{op.Result, append(shape.Shape{x.Shape[0], w.Shape[0]}, spatial...)}}
}

// MapSizes implements [SizedOp].
func (op Conv) MapSizes(f func(shape.Size) shape.Size) Op {
	op.Window = op.Window.mapSizes(f)
	return op
}

// IsDepthwise reports whether a convolution with these filters has one filter for each input channel.
func (op Conv) IsDepthwise(filters Type) bool {
	return op.Groups > 1 && filters.Shape[0] == shape.Fixed(op.Groups) && filters.Shape[1] == one
}

// HasNarrowGroups reports whether a convolution of floats has several groups, each from 4, 8 or 16 channels to as many.
func (op Conv) HasNarrowGroups(filters Type) bool {
	width, _ := filters.Shape[1].Int()
	return op.Groups > 1 && op.Result.IsFloat() && (width == 4 || width == 8 || width == 16) && filters.Shape[0] == shape.Fixed(op.Groups*width)
}

// Slides reports whether a convolution mixes its channels so little that it may be done as a pool is.
func (op Conv) Slides(filters Type) bool {
	return op.IsDepthwise(filters) || op.HasNarrowGroups(filters)
}

// PoolKind is how a [Pool] combines a window.
type PoolKind uint8

// The kinds of pool. Padding never takes part in a maximum.
const (
	MaxPool           PoolKind = iota
	AveragePool                // divides by the number of real elements
	PaddedAveragePool          // counts the padding too, but not what a last window reaches beyond it
	SumPool
)

// Pool combines the windows of [batch, channels, spatial...], each channel by itself.
type Pool struct {
	Kind   PoolKind
	Window Window
}

func (op Pool) String() string {
	return fmt.Sprintf("pool %s %v", [...]string{"max", "average", "padded_average", "sum"}[op.Kind], op.Window)
}

// Infer implements [Op].
func (op Pool) Infer(c *Checks, args []Type) []Type {
	arity(args, 1)
	x := args[0]
	definedOn(x.DType.IsFloat() || x.DType.IsInt() && op.Kind == MaxPool, x.DType)
	spatial := op.Window.positions(c, x)
	return []Type{{x.DType, slices.Concat(x.Shape[:2], spatial)}}
}

// MapSizes implements [SizedOp].
func (op Pool) MapSizes(f func(shape.Size) shape.Size) Op {
	op.Window = op.Window.mapSizes(f)
	return op
}
