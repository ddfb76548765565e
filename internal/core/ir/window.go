package ir

import (
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/shape"
)

// Window is the geometry of a convolution or a pool. Every list has one entry for each spatial axis.
type Window struct {
	Kernel, Strides, Dilations []int
	Before, After              shape.Shape // padding
	// Ceil keeps a last window that reaches beyond the padding, unless it would start in the padding.
	Ceil bool
}

// NewWindow returns a window with no padding, and with strides and dilations of 1.
func NewWindow(kernel []int) Window {
	n := len(kernel)
	return Window{
		Kernel: slices.Clone(kernel), Strides: slices.Repeat([]int{1}, n), Dilations: slices.Repeat([]int{1}, n),
		Before: make(shape.Shape, n), After: make(shape.Shape, n),
	}
}

// Same returns w padded so that an axis of size n has ceil(n/stride) positions.
// An odd total puts its extra element after the data, unless extraBefore.
func (w Window) Same(spatial shape.Shape, extraBefore bool) Window {
	w.validate(len(spatial))
	w.Before, w.After = make(shape.Shape, len(spatial)), make(shape.Shape, len(spatial))
	for i, n := range spatial {
		reach := CeilDiv(n, w.Strides[i]).Sub(one).Mul(shape.Fixed(w.Strides[i])).Add(w.span(i))
		total := reach.Sub(n).Max(zero)
		w.Before[i] = total.Div(shape.Fixed(2))
		w.After[i] = total.Sub(w.Before[i])
	}
	if extraBefore {
		w.Before, w.After = w.After, w.Before
	}
	return w
}

func (w Window) span(axis int) shape.Size {
	return shape.Fixed(w.Kernel[axis] - 1).Mul(shape.Fixed(w.Dilations[axis])).Add(one)
}

func (w Window) validate(axes int) {
	const limit = 1 << 24 // far beyond real windows, and keeps the products of these numbers within an int
	for i, list := range [][]int{w.Kernel, w.Strides, w.Dilations} {
		name := [...]string{"kernel sizes", "strides", "dilations"}[i]
		if len(list) != axes || axes < 1 {
			Failf("there are %d %s for %d spatial axes", len(list), name, axes)
		}
		if slices.Min(list) < 1 || slices.Max(list) > limit {
			Failf("the %s %v must be between 1 and %d", name, list, limit)
		}
	}
	if !shape.Fixed(limit).AtLeast(shape.FromInts(w.Kernel).Count()) {
		Failf("the kernel %v has over %d elements", w.Kernel, limit)
	}
}

// positions returns the spatial sizes of the result for an operand [batch, channels, spatial...].
func (w Window) positions(c *Checks, x Type) shape.Shape {
	minRank(x, 3)
	w.validate(x.Rank() - 2)
	result := padded(c, x.Shape[2:], w.Before, w.After)
	for i, n := range result {
		slack := n.Sub(w.span(i))
		if w.Ceil {
			inside := CeilDiv(x.Shape[2+i].Add(w.Before[i]), w.Strides[i])
			result[i] = CeilDiv(slack, w.Strides[i]).Add(one).Min(inside)
			c.Require("the number of windows", result[i], IsAtLeast, one)
		} else {
			result[i] = slack.Div(shape.Fixed(w.Strides[i])).Add(one)
			c.Require("a spatial size with its padding", n, IsAtLeast, w.span(i))
		}
	}
	return result
}

func (w Window) mapSizes(f func(shape.Size) shape.Size) Window {
	w.Before, w.After = mapSizes(w.Before, f), mapSizes(w.After, f)
	return w
}

// Taps returns the number of elements in the kernel.
func (w Window) Taps() int { return array.Count(w.Kernel) }

func (w Window) String() string {
	text := fmt.Sprintf("kernel=%v strides=%v pad=%v%v", w.Kernel, w.Strides, w.Before, w.After)
	if slices.ContainsFunc(w.Dilations, func(d int) bool { return d != 1 }) {
		text += fmt.Sprintf(" dilations=%v", w.Dilations)
	}
	if w.Ceil {
		text += " ceil"
	}
	return text
}

// A WindowAxis is one axis of a [Window] whose sizes are known.
type WindowAxis struct{ Size, Kernel, Stride, Dilation, Before, After int }

// Axes returns the geometry of each axis, for an operand with the given spatial sizes.
func (w Window) Axes(spatial []int, sizes *Sizes) []WindowAxis {
	axes := make([]WindowAxis, len(spatial))
	for i, n := range spatial {
		axes[i] = WindowAxis{n, w.Kernel[i], w.Strides[i], w.Dilations[i], sizes.Int(w.Before[i]), sizes.Int(w.After[i])}
	}
	return axes
}

// Input returns the position in the operand that a tap of a window reads. It may lie in the padding.
func (a WindowAxis) Input(window, tap int) int { return window*a.Stride + tap*a.Dilation - a.Before }

// Inside returns the range of taps of a window that read real elements.
func (a WindowAxis) Inside(window int) (first, end int) {
	first = a.tapsBelow(window, 0)
	return first, max(first, a.tapsBelow(window, a.Size))
}

// Divisor returns the number of taps of a window that an average of the given kind counts, or 1 for a sum.
func (a WindowAxis) Divisor(window int, kind PoolKind) int {
	if kind == SumPool {
		return 1
	}
	if kind == PaddedAveragePool {
		return a.tapsBelow(window, a.Size+a.After)
	}
	first, end := a.Inside(window)
	return end - first
}

func (a WindowAxis) tapsBelow(window, position int) int {
	return min(max(position-a.Input(window, 0)+a.Dilation-1, 0)/a.Dilation, a.Kernel)
}
