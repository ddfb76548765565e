package ir

import (
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/shape"
)

// Results whose positions are equal modulo the stride, a phase, use the same taps. So the phases are computed as
// channels of their own, and then interleaved. No zeros are put between the elements, nor between the weights, where
// they would carry a NaN beyond its window.

// Body implements [Composite].
func (op ConvTranspose) Body(b *Builder, args []*Value) []*Value {
	x, filters := args[0], args[1]
	switch {
	case op.TapsNeverMeet(): // there is nothing to add, and a copy moves the products
		return OverlapAdd{op.Window, op.Groups}.Body(b, []*Value{op.products(b, x, filters)})
	case !op.convolves():
		return []*Value{op.ByDefinition(b, x, filters)}
	}
	plain, before, after := op.phaseWindow(true)
	var y *Value
	if op.HasEqualPhases() {
		conv := Conv{Window: plain, Groups: op.Groups, Result: x.DType}
		y = op.interleave(b, b.Apply(conv, x, op.phaseFilters(b, filters)), op.Groups)
	} else {
		y = op.interleave(b, op.convolveEachPhase(b, x, filters, plain), 1)
	}
	return []*Value{b.padOrCut(y, before, after)}
}

// ByDefinition multiplies each element by each tap, and returns the [OverlapAdd] of that. It suits any filters.
func (op ConvTranspose) ByDefinition(b *Builder, x, filters *Value) *Value {
	return b.Apply(OverlapAdd{op.Window, op.Groups}, op.products(b, x, filters))
}

func (op ConvTranspose) products(b *Builder, x, filters *Value) *Value {
	kernel := op.Window.Kernel
	eachTap := ConvTranspose{Window: NewWindow(kernel), Groups: op.Groups}
	eachTap.Window.Strides = kernel
	pointwise := Conv{Window: NewWindow(slices.Repeat([]int{1}, len(kernel))), Groups: op.Groups, Result: x.DType}
	return b.Apply(pointwise, x, eachTap.phaseFilters(b, filters))
}

// phaseWindow returns the window of the phase that has the most taps, and what the interleaved phases then lack at each
// end of each axis. With skips, the window leaves out results that would only be cut off.
func (op ConvTranspose) phaseWindow(skips bool) (plain Window, before, after shape.Shape) {
	w := op.Window
	taps, dilations := op.phaseTaps()
	plain = NewWindow(taps)
	plain.Dilations = dilations
	before, after = make(shape.Shape, 2+len(taps)), make(shape.Shape, 2+len(taps))
	for i, s := range w.Strides {
		stride, overhang := shape.Fixed(s), plain.span(i).Sub(one)
		trim := func(cut shape.Size) (padding, added shape.Size) {
			skipped := zero
			if skips {
				skipped = cut.Max(zero).Div(stride).Min(overhang)
			}
			return overhang.Sub(skipped), skipped.Mul(stride).Sub(cut)
		}
		plain.Before[i], before[2+i] = trim(w.Before[i])
		plain.After[i], after[2+i] = trim(w.After[i].Add(plain.span(i).Mul(stride).Sub(w.span(i))))
	}
	return plain, before, after
}

// padOrCut adds zeros first, because what is cut off one end may be more than there is.
func (b *Builder) padOrCut(y *Value, before, after shape.Shape) *Value {
	for _, limit := range []func(s, t shape.Size) shape.Size{shape.Size.Max, shape.Size.Min} {
		part := func(s shape.Size) shape.Size { return limit(s, zero) }
		y = b.Pad(y, mapSizes(before, part), mapSizes(after, part), b.Like(y, 0))
	}
	return y
}

// phaseTaps returns, for each axis, the most taps that a phase spans and the distance between them.
func (op ConvTranspose) phaseTaps() (taps, dilations []int) {
	w := op.Window
	taps, dilations = slices.Clone(w.Kernel), slices.Clone(w.Dilations)
	for i, stride := range w.Strides {
		if stride > 1 {
			taps[i], dilations[i] = (w.Kernel[i]-1)*w.Dilations[i]/stride+1, 1
		}
	}
	return taps, dilations
}

// TapsNeverMeet reports whether each result comes from one position of the data, so that nothing needs padding.
func (op ConvTranspose) TapsNeverMeet() bool {
	taps, _ := op.phaseTaps()
	return slices.Max(taps) == 1
}

// HasEqualPhases reports whether every phase has the same number of taps.
func (op ConvTranspose) HasEqualPhases() bool {
	for i, stride := range op.Window.Strides {
		if op.Window.Kernel[i]%stride != 0 {
			return false
		}
	}
	return true
}

// convolves reports whether the phases can be one convolution, or a few.
func (op ConvTranspose) convolves() bool {
	const mostConvolutions = 16
	w := op.Window
	for i, stride := range w.Strides {
		if w.Kernel[i] < stride || stride > 1 && w.Dilations[i] > 1 {
			return false
		}
	}
	return op.FiniteFilters && (op.HasEqualPhases() || array.Count(w.Strides) <= mostConvolutions)
}

// phaseFilters returns the filters [groups * phases... * out/groups, in/groups, taps...] of a convolution that makes
// every phase. The phases must be equal.
func (op ConvTranspose) phaseFilters(b *Builder, filters *Value) *Value {
	groups := shape.Fixed(op.Groups)
	split := shape.Shape{groups, filters.Shape[0].Div(groups), filters.Shape[1]}
	var tapAxes, phaseAxes []int
	for i, stride := range op.Window.Strides {
		split = append(split, filters.Shape[2+i].Div(shape.Fixed(stride)), shape.Fixed(stride))
		tapAxes, phaseAxes = append(tapAxes, 3+2*i), append(phaseAxes, 4+2*i)
	}
	filters = b.Reshape(filters, split)
	for _, axis := range tapAxes {
		if filters.Shape[axis] != one {
			filters = b.Flip(filters, axis)
		}
	}
	return b.Flatten(b.Permute(filters, slices.Concat([]int{0}, phaseAxes, []int{2, 1}, tapAxes)...), 0, len(tapAxes)+2)
}

// convolveEachPhase returns the channels [phases... * out], where some phases have one tap less than plain has.
func (op ConvTranspose) convolveEachPhase(b *Builder, x, filters *Value, plain Window) *Value {
	strides := op.Window.Strides
	unstrided := ConvTranspose{Window: NewWindow(plain.Kernel), Groups: op.Groups}
	var phases []*Value
	for phase, more := make([]int, len(strides)), true; more; more = array.Next(phase, strides) {
		own, w, cut := filters, plain, make(shape.Shape, x.Rank())
		w.Kernel, w.Before = slices.Clone(w.Kernel), slices.Clone(w.Before)
		for i, stride := range strides {
			w.Kernel[i] = (op.Window.Kernel[i]-1-phase[i])/stride + 1
			own = b.slice(own, Slice{2 + i, shape.Fixed(phase[i]), shape.Fixed(w.Kernel[i]), stride})
			padding := w.Before[i].Sub(shape.Fixed(plain.Kernel[i] - w.Kernel[i]))
			w.Before[i], cut[2+i] = padding.Max(zero), padding.Min(zero)
		}
		image, _, _ := b.crop(x, cut, make(shape.Shape, x.Rank()))
		conv := Conv{Window: w, Groups: op.Groups, Result: x.DType}
		phases = append(phases, b.Apply(conv, image, unstrided.phaseFilters(b, own)))
	}
	return b.Concat(1, phases...)
}

// interleave moves the phases from the channels [groups * phases... * out/groups] to their positions.
func (op ConvTranspose) interleave(b *Builder, phases *Value, groups int) *Value {
	axes, strides := len(op.Window.Kernel), shape.FromInts(op.Window.Strides)
	channels := phases.Shape[1].Div(strides.Count())
	split := slices.Concat(shape.Of(phases.Shape[0], groups), strides, shape.Of(channels.Div(shape.Fixed(groups))), phases.Shape[2:])
	order, merged := []int{0, 1, 2 + axes}, shape.Shape{phases.Shape[0], channels}
	for i := range axes {
		order, merged = append(order, 3+axes+i, 2+i), append(merged, phases.Shape[2+i].Mul(strides[i]))
	}
	return b.Reshape(b.Permute(b.Reshape(phases, split), order...), merged)
}
