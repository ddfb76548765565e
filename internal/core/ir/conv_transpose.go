package ir

import (
	"fmt"
	"slices"

	"github.com/kn/kn/shape"
)

// ConvTranspose adds filters [in, out/Groups, kernel...], scaled by each element of [batch, in, spatial...], to the
// result at that element's position times the stride. The window's padding is cut off the result; a negative amount
// adds zeros.
type ConvTranspose struct {
	Window Window
	Groups int
	// FiniteFilters allows a faster form, which multiplies the filters by zeros around the data.
	FiniteFilters bool
}

func (op ConvTranspose) String() string {
	return fmt.Sprintf("conv_transpose %v groups=%d", op.Window, op.Groups)
}

// Reach returns the sizes that the given numbers of windows cover.
func (w Window) Reach(windows shape.Shape) shape.Shape {
	w.validate(len(windows))
	sizes := make(shape.Shape, len(windows))
	for i, count := range windows {
		sizes[i] = count.Sub(one).Mul(shape.Fixed(w.Strides[i])).Add(w.span(i))
	}
	return sizes
}

// spread returns the reach of so many windows, less the padding.
func (w Window) spread(c *Checks, windows shape.Shape) shape.Shape {
	spatial := w.Reach(windows)
	if len(w.Before) != len(spatial) || len(w.After) != len(spatial) {
		Failf("there are %d axes to pad, but %d amounts before and %d after", len(spatial), len(w.Before), len(w.After))
	}
	for i, reach := range spatial {
		spatial[i] = reach.Sub(w.Before[i]).Sub(w.After[i])
		c.Require("a spatial size", windows[i], IsAtLeast, one)
		c.Require("a spatial size of the result", spatial[i], IsAtLeast, one)
	}
	return spatial
}

// Infer implements [Op].
func (op ConvTranspose) Infer(c *Checks, args []Type) []Type {
	arity(args, 2)
	sameDType(args...)
	x, w := args[0], op.Window
	definedOn(isNumber(x.DType), x.DType)
	minRank(x, 3)
	w.validate(x.Rank() - 2)
	filters, fixed := args[1].Shape.Ints()
	if !fixed || len(filters) != x.Rank() || !slices.Equal(filters[2:], w.Kernel) {
		Failf("the filters %v must have the fixed shape [in, out/groups] + %v", args[1].Shape, w.Kernel)
	}
	if op.Groups < 1 || filters[0]%op.Groups != 0 {
		Failf("%d input channels cannot be split into %d groups", filters[0], op.Groups)
	}
	c.Require("the number of input channels", x.Shape[1], IsEqual, args[1].Shape[0])
	spatial := w.spread(c, x.Shape[2:])
	channels := args[1].Shape[1].Mul(shape.Fixed(op.Groups))
	return []Type{{x.DType, append(shape.Shape{x.Shape[0], channels}, spatial...)}}
}

// MapSizes implements [SizedOp].
func (op ConvTranspose) MapSizes(f func(shape.Size) shape.Size) Op {
	op.Window = op.Window.mapSizes(f)
	return op
}
