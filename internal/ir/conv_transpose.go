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

// Infer implements [Op].
func (op ConvTranspose) Infer(c *Checks, args []Type) []Type {
	arity(args, 2)
	sameDType(args...)
	x, w := args[0], op.Window
	definedOn(isNumber(x.DType), x.DType)
	minRank(x, 3)
	spatial := w.Reach(x.Shape[2:])
	filters, fixed := args[1].Shape.Ints()
	if !fixed || len(filters) != x.Rank() || !slices.Equal(filters[2:], w.Kernel) {
		Failf("the filters %v must have the fixed shape [in, out/groups] + %v", args[1].Shape, w.Kernel)
	}
	if op.Groups < 1 || filters[0]%op.Groups != 0 {
		Failf("%d input channels cannot be split into %d groups", filters[0], op.Groups)
	}
	if len(w.Before) != len(spatial) || len(w.After) != len(spatial) {
		Failf("there are %d axes to pad, but %d amounts before and %d after", len(spatial), len(w.Before), len(w.After))
	}
	c.Require("the number of input channels", x.Shape[1], IsEqual, args[1].Shape[0])
	for i, reach := range spatial {
		spatial[i] = reach.Sub(w.Before[i]).Sub(w.After[i])
		c.Require("a spatial size", x.Shape[2+i], IsAtLeast, one)
		c.Require("a spatial size of the result", spatial[i], IsAtLeast, one)
	}
	channels := args[1].Shape[1].Mul(shape.Fixed(op.Groups))
	return []Type{{x.DType, append(shape.Shape{x.Shape[0], channels}, spatial...)}}
}

// MapSizes implements [SizedOp].
func (op ConvTranspose) MapSizes(f func(shape.Size) shape.Size) Op {
	op.Window = op.Window.mapSizes(f)
	return op
}

// Body implements [Composite]. Results whose positions are equal modulo the stride, a phase, use the same taps. So one
// plain convolution computes every phase as channels of its own, and no zeros are put between the elements.
func (op ConvTranspose) Body(b *Builder, args []*Value) []*Value {
	x, w := args[0], op.Window
	filters := op.phaseFilters(b, args[1])
	plain := FilterWindow(filters)
	before, after := make(shape.Shape, x.Rank()), make(shape.Shape, x.Rank())
	for i, s := range w.Strides {
		if s == 1 {
			plain.Dilations[i] = w.Dilations[i]
		}
		// Windows that would only be cut off are not computed.
		stride, overhang := shape.Fixed(s), plain.span(i).Sub(one)
		trim := func(cut shape.Size) (padding, added shape.Size) {
			skipped := cut.Max(zero).Div(stride).Min(overhang)
			return overhang.Sub(skipped), skipped.Mul(stride).Sub(cut)
		}
		plain.Before[i], before[2+i] = trim(w.Before[i])
		plain.After[i], after[2+i] = trim(w.After[i].Add(plain.span(i).Mul(stride).Sub(w.span(i))))
	}
	phases := b.Apply(Conv{Window: plain, Groups: op.Groups, Result: x.DType}, x, filters)
	y := op.interleave(b, phases, args[1].Shape[1])
	// Zeros are added first, because what is cut off one end may be more than there is.
	for _, limit := range []func(s, t shape.Size) shape.Size{shape.Size.Max, shape.Size.Min} {
		part := func(s shape.Size) shape.Size { return limit(s, zero) }
		y = b.Pad(y, mapSizes(before, part), mapSizes(after, part), b.Like(y, 0))
	}
	return []*Value{y}
}

// phaseFilters returns the filters [groups * phases... * out/groups, in/groups, taps...] of the plain convolution.
func (op ConvTranspose) phaseFilters(b *Builder, filters *Value) *Value {
	w, axes := op.Window, len(op.Window.Kernel)
	// resized pads or cuts the end of an axis.
	resized := func(v *Value, axis int, size shape.Size) *Value {
		after := make(shape.Shape, v.Rank())
		after[axis] = size.Sub(v.Shape[axis])
		return b.Pad(v, make(shape.Shape, v.Rank()), after, b.Like(v, 0))
	}
	groups := shape.Fixed(op.Groups)
	split := shape.Shape{groups, filters.Shape[0].Div(groups), filters.Shape[1]}
	var tapAxes, phaseAxes []int
	for i, stride := range w.Strides {
		if stride > 1 {
			filters = b.Flatten(resized(b.Unsqueeze(filters, 3+i), 3+i, shape.Fixed(w.Dilations[i])), 2+i, 4+i)
			filters = resized(filters, 2+i, CeilDiv(w.span(i), stride).Mul(shape.Fixed(stride)))
		}
		split = append(split, filters.Shape[2+i].Div(shape.Fixed(stride)), shape.Fixed(stride))
		tapAxes, phaseAxes = append(tapAxes, 3+2*i), append(phaseAxes, 4+2*i)
	}
	filters = b.Reshape(filters, split)
	for _, axis := range tapAxes {
		if filters.Shape[axis] != one {
			filters = b.Flip(filters, axis)
		}
	}
	return b.Flatten(b.Permute(filters, slices.Concat([]int{0}, phaseAxes, []int{2, 1}, tapAxes)...), 0, axes+2)
}

// interleave moves the phases from the channels to their positions.
func (op ConvTranspose) interleave(b *Builder, phases *Value, groupChannels shape.Size) *Value {
	axes, groups, strides := len(op.Window.Kernel), shape.Fixed(op.Groups), shape.FromInts(op.Window.Strides)
	split := slices.Concat(shape.Shape{phases.Shape[0], groups}, strides, shape.Shape{groupChannels}, phases.Shape[2:])
	order, merged := []int{0, 1, 2 + axes}, shape.Shape{phases.Shape[0], groups.Mul(groupChannels)}
	for i := range axes {
		order, merged = append(order, 3+axes+i, 2+i), append(merged, phases.Shape[2+i].Mul(strides[i]))
	}
	return b.Reshape(b.Permute(b.Reshape(phases, split), order...), merged)
}
