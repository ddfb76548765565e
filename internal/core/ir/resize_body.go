package ir

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// Body implements [Composite]. Picking single elements is dearest, so the last axes go before any that grow,
// and after those that are known to shrink.
func (op Resize) Body(b *Builder, args []*Value) []*Value {
	x, t := args[0], args[0].DType
	if op.Interpolation != Nearest {
		x = b.Cast(x, interpolatedType(t))
	}
	times, inside := WithRank(nil, x.Rank()), b.Number(dtype.Bool, 1)
	for _, i := range op.turns() {
		a := op.Axes[i]
		n := x.Shape[a.Axis]
		if op.repeats(a, n) {
			times[a.Axis] = a.Top
			continue
		}
		at := b.Iota(a.Size)
		if op.Coordinates == Cropped {
			at = croppedSteps(b, at, n, b.Squeeze(b.Narrow(args[1], 0, shape.Fixed(i), one), 0))
			within := b.Clamp(at, b.Dim(zero), b.Dim(n.Sub(one).Mul(shape.Fixed(cropSteps))))
			inside, at = b.Binary(elem.And, inside, along(b, b.Binary(elem.Equal, at, within), x, a.Axis)), within
		}
		x = op.sample(b, x, a, at)
	}
	if x = repeatEach(b, x, times); op.Coordinates == Cropped {
		x = b.Select(inside, x, b.Like(x, op.Outside))
	}
	if t.IsInt() && x.DType != t {
		x = b.Unary(elem.Round, x)
	}
	return []*Value{b.Cast(x, t)}
}

func (op Resize) turns() (order []int) {
	var shrinking []int
	for i, a := range slices.Backward(op.Axes) {
		if a.Bottom.AtLeast(a.Top.Add(one)) {
			shrinking = slices.Insert(shrinking, 0, i)
		} else {
			order = append(order, i)
		}
	}
	return append(shrinking, order...)
}

func interpolatedType(t dtype.Type) dtype.Type {
	if elem.Lossless(dtype.F32, t) {
		return dtype.F32
	}
	return dtype.F64
}

// along gives v further axes of size 1, so that its last one lines up with an axis of x.
func along(b *Builder, v, x *Value, axis int) *Value {
	return b.Reshape(v, slices.Concat(v.Shape, WithRank(nil, x.Rank()-axis-1)))
}

// repeatEach repeats the elements on every axis with a single broadcast.
func repeatEach(b *Builder, x *Value, times shape.Shape) *Value {
	var narrow, wide, merged shape.Shape
	for axis, n := range x.Shape {
		narrow, wide, merged = append(narrow, n), append(wide, n), append(merged, n.Mul(times[axis]))
		if times[axis] != one {
			narrow, wide = append(narrow, one), append(wide, times[axis])
		}
	}
	return b.Reshape(b.Broadcast(b.Reshape(x, narrow), wide), merged)
}

// croppedSteps spreads the given positions over a region of an axis of size n.
func croppedSteps(b *Builder, positions *Value, n shape.Size, region *Value) *Value {
	number := func(s shape.Size) *Value { return b.Cast(b.Dim(s), dtype.F64) }
	gaps := positions.Shape[0].Sub(one)
	// A single position has no gaps, and lies halfway.
	halves := b.Cast(b.Add(b.Add(positions, positions), b.Dim(one.Sub(gaps.Min(one)))), dtype.F64)
	share := b.Div(halves, number(gaps.Max(one).Mul(shape.Fixed(2))))
	start, end := b.Narrow(region, 0, zero, one), b.Narrow(region, 0, one, one)
	steps := b.Mul(b.Add(start, b.Mul(share, b.Sub(end, start))), number(n.Sub(one).Mul(shape.Fixed(cropSteps))))
	return b.Cast(b.Unary(elem.Round, steps), dtype.I64)
}

// sample resizes one axis, given the arguments of its line.
func (op Resize) sample(b *Builder, x *Value, a ResizedAxis, at *Value) *Value {
	n := x.Shape[a.Axis]
	l := op.line(a, n)
	top, divisor := b.Add(b.Mul(at, b.Dim(l.slope)), b.Dim(l.offset)), b.Dim(l.divisor)
	clamp := func(i *Value) *Value { return b.Clamp(i, b.Dim(zero), b.Dim(n.Sub(one))) }
	if op.Interpolation == Nearest {
		return b.Gather(x, clamp(b.Div(top, divisor)), a.Axis)
	}
	number := func(v *Value) *Value { return b.Cast(v, x.DType) }
	radius, stretch := shape.Fixed(int(op.Interpolation)), b.Like(x, 1)
	if op.Antialias {
		scale := a.Top.Max(one)
		radius = radius.Mul(a.Bottom).Add(scale).Sub(one).Div(scale).Max(radius)
		stretch = b.Binary(elem.Max, stretch, b.Div(number(b.Dim(a.Bottom)), number(b.Dim(scale))))
	}
	// Indices and weights are [taps, positions].
	taps := b.Unsqueeze(b.Sub(b.Iota(radius.Add(radius)), b.Dim(radius.Sub(one))), 1)
	rest := b.Binary(elem.Mod, top, divisor)
	indices := b.Add(b.Div(b.Sub(top, rest), divisor), taps)
	distance := b.Sub(number(taps), b.Div(number(rest), number(divisor)))
	weights := b.InterpolationWeight(op.Interpolation, op.CubicA, b.Div(distance, stretch))
	if op.ExcludeOutside {
		weights = b.Select(b.Binary(elem.Equal, indices, clamp(indices)), weights, b.Like(x, 0))
	}
	if op.ExcludeOutside || op.Antialias {
		weights = b.Div(weights, b.Reduce(elem.ReduceSum, weights, 0))
	}
	return b.Apply(Interpolate{a.Axis}, x, clamp(indices), weights)
}

// InterpolationWeight returns how much an element at a signed distance counts, for Linear or for Cubic, which is
// Keys' kernel with the parameter a.
func (b *Builder) InterpolationWeight(how Interpolation, a float64, distance *Value) *Value {
	d := b.Binary(elem.Min, b.Unary(elem.Abs, distance), b.Like(distance, float64(how)))
	c := func(x float64) *Value { return b.Like(d, x) }
	if how == Linear {
		return b.Sub(c(1), d)
	}
	// Both pieces are factored, so that they are exactly 0 at whole distances.
	near := b.Sub(b.Mul(b.Sub(b.Mul(d, c(a+2)), c(1)), d), c(1))
	far := b.Mul(b.Mul(b.Sub(d, c(2)), b.Sub(d, c(2))), c(a))
	return b.Mul(b.Sub(d, c(1)), b.Select(b.Binary(elem.LessEqual, d, c(1)), near, far))
}
