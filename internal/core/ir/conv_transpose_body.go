package ir

import (
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// Results whose positions are equal modulo the stride, a phase, use the same taps. So the phases are computed as
// channels of their own, and then interleaved. No zeros are put between the elements, nor between the weights, where
// they would carry a NaN beyond its window.

// Body implements [Composite].
func (op ConvTranspose) Body(b *Builder, args []*Value) []*Value {
	x, w := args[0], op.Window
	convolves := op.convolves()
	// plain is the window of the phase that has the most taps.
	taps, dilations := op.phaseTaps()
	plain := NewWindow(taps)
	plain.Dilations = dilations
	before, after := make(shape.Shape, x.Rank()), make(shape.Shape, x.Rank())
	for i, s := range w.Strides {
		// A convolution does not compute windows that would only be cut off.
		stride, overhang := shape.Fixed(s), plain.span(i).Sub(one)
		trim := func(cut shape.Size) (padding, added shape.Size) {
			skipped := zero
			if convolves {
				skipped = cut.Max(zero).Div(stride).Min(overhang)
			}
			return overhang.Sub(skipped), skipped.Mul(stride).Sub(cut)
		}
		plain.Before[i], before[2+i] = trim(w.Before[i])
		plain.After[i], after[2+i] = trim(w.After[i].Add(plain.span(i).Mul(stride).Sub(w.span(i))))
	}
	var y *Value
	switch {
	case !convolves:
		y = op.interleave(b, op.overlapAndAdd(b, x, args[1]), op.Groups)
	case op.hasEqualPhases():
		conv := Conv{Window: plain, Groups: op.Groups, Result: x.DType}
		y = op.interleave(b, b.Apply(conv, x, op.phaseFilters(b, args[1])), op.Groups)
	default:
		y = op.interleave(b, op.convolveEachPhase(b, x, args[1], plain), 1)
	}
	// Zeros are added first, because what is cut off one end may be more than there is.
	for _, limit := range []func(s, t shape.Size) shape.Size{shape.Size.Max, shape.Size.Min} {
		part := func(s shape.Size) shape.Size { return limit(s, zero) }
		y = b.Pad(y, mapSizes(before, part), mapSizes(after, part), b.Like(y, 0))
	}
	return []*Value{y}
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

func (op ConvTranspose) hasEqualPhases() bool {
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
	return op.FiniteFilters && (op.hasEqualPhases() || array.Count(w.Strides) <= mostConvolutions)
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

// overlapAndAdd returns the channels [groups * phases... * out/groups] as the definition has them: it multiplies each
// element by each tap, and adds the products where they land.
func (op ConvTranspose) overlapAndAdd(b *Builder, x, filters *Value) *Value {
	w, axes := op.Window, len(op.Window.Kernel)
	eachTap := ConvTranspose{Window: NewWindow(w.Kernel), Groups: op.Groups}
	eachTap.Window.Strides = w.Kernel
	pointwise := Conv{Window: NewWindow(slices.Repeat([]int{1}, axes)), Groups: op.Groups, Result: x.DType}
	y := b.Apply(pointwise, x, eachTap.phaseFilters(b, filters))
	y = b.Reshape(y, slices.Concat(shape.Of(x.Shape[0], op.Groups), filters.Shape[2:], filters.Shape[1:2], x.Shape[2:]))
	taps, dilations := op.phaseTaps()
	for i, stride := range w.Strides {
		axis := 2 + i
		if stride > 1 {
			y = b.Flatten(b.resized(b.Unsqueeze(y, axis+1), axis+1, shape.Fixed(w.Dilations[i])), axis, axis+2)
			y = b.resized(y, axis, shape.Fixed(taps[i]*stride))
		}
		if taps[i] > 1 {
			y = b.Reshape(y, slices.Concat(y.Shape[:axis], shape.Of(taps[i], stride), y.Shape[axis+1:]))
			y = b.addStaggered(y, axis, 4+axes+i, dilations[i])
		}
	}
	return b.Flatten(y, 1, 3+axes)
}

// resized pads or cuts the end of an axis.
func (b *Builder) resized(v *Value, axis int, size shape.Size) *Value {
	after := make(shape.Shape, v.Rank())
	after[axis] = size.Sub(v.Shape[axis])
	return b.Pad(v, make(shape.Shape, v.Rank()), after, b.Like(v, 0))
}

// addStaggered sums over the axis of rows, with each row one step further along a later axis than the row before.
// Rows that are stored a step longer than they are read back come out so.
func (b *Builder) addStaggered(v *Value, rowAxis, axis, step int) *Value {
	rows, order := v.Shape[rowAxis], array.OtherAxes(v.Rank(), []int{rowAxis})
	length := v.Shape[axis].Add(rows.Sub(one).Mul(shape.Fixed(step)))
	v = b.resized(b.Permute(v, slices.Insert(order, axis-1, rowAxis)...), axis, length.Add(shape.Fixed(step)))
	sizes := slices.Clone(v.Shape)
	sizes[axis] = length
	v = b.Narrow(b.Flatten(v, axis-1, axis+1), axis-1, zero, rows.Mul(length))
	return b.Reduce(elem.ReduceSum, b.Reshape(v, sizes), axis-1)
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
