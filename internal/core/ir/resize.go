package ir

import (
	"fmt"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/shape"
)

// Interpolation is how a value between elements is made.
type Interpolation uint8

// The interpolations. The number of each is how far it reaches to either side.
const (
	Nearest Interpolation = iota
	Linear
	Cubic
)

// Coordinates say where in an axis of size n position x of a result of size m lies.
type Coordinates uint8

// The rules for coordinates.
const (
	HalfPixel          Coordinates = iota // (x + 1/2)/scale - 1/2
	HalfPixelOrFirst                      // the same, but 0 if m is 1
	HalfPixelSymmetric                    // the same, but what m loses by rounding is shared by both ends
	HalfPixelUnshifted                    // (x + 1/2)/scale
	Asymmetric                            // x/scale
	AlignCorners                          // x * (n-1)/(m-1)
	Cropped                               // AlignCorners within a region, or its middle if m is 1
)

// Rounding says which element is the nearest.
type Rounding uint8

// The roundings.
const (
	HalfDown Rounding = iota
	HalfUp
	Down
	Up
)

// A ResizedAxis is the new size of an axis, and the scale Top/Bottom by which positions on it are mapped.
type ResizedAxis struct {
	Axis              int
	Size, Top, Bottom shape.Size
}

// Resize samples its first operand on another grid, one axis after another. Positions beyond the ends repeat the
// edge. With [Cropped] there is a second operand, f64 [axes, 2]: where the region starts and ends, from 0 to 1.
type Resize struct {
	Axes          []ResizedAxis
	Interpolation Interpolation
	Coordinates   Coordinates
	Rounding      Rounding
	CubicA        float64
	// Antialias widens the interpolation by the factor by which an axis shrinks.
	Antialias bool
	// ExcludeOutside gives positions beyond the ends no weight.
	ExcludeOutside bool
	// Outside is the result where a cropped region leaves the operand.
	Outside float64
}

func (op Resize) String() string {
	type fields Resize
	return fmt.Sprintf("resize %+v", fields(op))
}

// ResizeTo returns the axis with a new size, and the scale that follows from it.
func ResizeTo(x *Value, axis int, size shape.Size) ResizedAxis {
	a := ResizedAxis{x.Axis(axis), size, size, x.Size(axis)}
	if a.Bottom != zero {
		if factor, fixed := size.Div(a.Bottom).Int(); fixed && shape.Fixed(factor).Mul(a.Bottom) == size {
			a.Top, a.Bottom = shape.Fixed(factor), one
		}
	}
	return a
}

// Infer implements [Op].
func (op Resize) Infer(c *Checks, args []Type) []Type {
	if op.Coordinates != Cropped {
		arity(args, 1)
	} else if arity(args, 2); !args[1].Equal(Type{dtype.F64, shape.Of(len(op.Axes), 2)}) {
		Failf("the region %v must have a start and an end for each of %d axes", args[1], len(op.Axes))
	}
	result := args[0]
	definedOn(op.Interpolation == Nearest || isNumber(result.DType), result.DType)
	for i, a := range op.Axes {
		hasAxis(result, a.Axis)
		if slices.ContainsFunc(op.Axes[:i], func(other ResizedAxis) bool { return other.Axis == a.Axis }) {
			Failf("axis %d is repeated", a.Axis)
		}
		c.Require("the size of an axis that is resized", result.Shape[a.Axis], IsAtLeast, a.Size.Min(one))
		result = result.WithSize(a.Axis, a.Size)
	}
	return []Type{result}
}

// MapSizes implements [SizedOp].
func (op Resize) MapSizes(f func(shape.Size) shape.Size) Op {
	op.Axes = slices.Clone(op.Axes)
	for i, a := range op.Axes {
		op.Axes[i] = ResizedAxis{a.Axis, f(a.Size), f(a.Top), f(a.Bottom)}
	}
	return op
}

// A line maps x to (slope*x + offset)/divisor. Positions are kept as fractions, so that no rounding error can decide
// which element is the nearest.
type line struct{ slope, offset, divisor shape.Size }

// cropSteps is the number of parts into which the distance between two elements is divided in a cropped region.
const cropSteps = 1 << 20

// line returns the map from the positions of the result to those on an axis of size n.
// For a cropped region it maps from the position in steps.
func (op Resize) line(a ResizedAxis, n shape.Size) line {
	top := a.Top.Max(one)
	l := line{a.Bottom.Add(a.Bottom), a.Bottom.Sub(top), top.Add(top)}
	switch op.Coordinates {
	case HalfPixelOrFirst:
		// If the axis shrinks to one element, the offset alone decides.
		l.offset = l.offset.Mul(a.Size.Sub(one).Min(one))
	case HalfPixelSymmetric:
		l.offset = l.offset.Add(n.Mul(top)).Sub(a.Size.Mul(a.Bottom))
	case HalfPixelUnshifted:
		l.offset = a.Bottom
	case Asymmetric:
		l.offset = zero
	case AlignCorners:
		l = line{n.Sub(one), zero, a.Size.Sub(one).Max(one)}
	case Cropped:
		l = line{one, zero, shape.Fixed(cropSteps)}
	}
	if op.Interpolation != Nearest {
		return l
	}
	// Every rounding is a shift, followed by rounding down.
	doubled := line{l.slope.Add(l.slope), l.offset.Add(l.offset), l.divisor.Add(l.divisor)}
	shifts := [...]shape.Size{HalfDown: l.divisor.Sub(one), HalfUp: l.divisor, Down: zero, Up: doubled.divisor.Sub(one)}
	doubled.offset = doubled.offset.Add(shifts[op.Rounding])
	return doubled
}

// repeats reports whether resizing an axis of size n only repeats each element a.Top times.
func (op Resize) repeats(a ResizedAxis, n shape.Size) bool {
	if _, fixed := a.Top.Int(); !fixed || op.Coordinates == Cropped || a.Size != n.Mul(a.Top) || a.Bottom != one {
		return false
	}
	if a.Top == one && op.Coordinates != HalfPixelUnshifted {
		return true
	}
	if op.Coordinates == HalfPixelOrFirst { // the result has more than one element
		op.Coordinates = HalfPixel
	}
	l := op.line(a, n)
	return op.Interpolation == Nearest && l.divisor == l.slope.Mul(a.Top) &&
		l.offset.AtLeast(zero) && l.slope.AtLeast(l.offset.Add(one))
}
