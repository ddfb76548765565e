package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

var (
	interpolations = map[string]ir.Interpolation{
		"nearest": ir.Nearest, "linear": ir.Linear, "bilinear": ir.Linear, "cubic": ir.Cubic, "bicubic": ir.Cubic,
	}
	coordinateRules = map[string]ir.Coordinates{
		"half_pixel": ir.HalfPixel, "pytorch_half_pixel": ir.HalfPixelOrFirst, "asymmetric": ir.Asymmetric,
		"half_pixel_symmetric": ir.HalfPixelSymmetric, "tf_half_pixel_for_nn": ir.HalfPixelUnshifted,
		"align_corners": ir.AlignCorners, "tf_crop_and_resize": ir.Cropped,
	}
	roundings = map[string]ir.Rounding{
		"round_prefer_floor": ir.HalfDown, "round_prefer_ceil": ir.HalfUp, "floor": ir.Down, "ceil": ir.Up,
	}
)

// upsample is also Resize in opset 10.
func upsample(n *node) *ir.Value {
	x, scales := n.in(0), n.attrFloats("scales")
	if n.has(1) {
		scales = n.floatsOf(n.in(1), "the scales")
	} else if n.opset < 7 {
		scales = []float64{1, 1, n.attrFloat("height_scale", 0), n.attrFloat("width_scale", 0)}
	}
	op := ir.Resize{Interpolation: pick(n, "mode", "nearest", interpolations), Coordinates: ir.Asymmetric}
	if op.Interpolation == ir.Cubic {
		ir.Failf("cubic interpolation needs opset 11")
	}
	for axis := range distinctAxes(x, array.Axes(x.Rank()), len(scales)) {
		// The nearest element was the one before when growing, and the one after when shrinking.
		if op.Axes, op.Rounding = []ir.ResizedAxis{scaledAxis(x, axis, scales[axis])}, ir.Down; scales[axis] < 1 {
			op.Rounding = ir.Up
		}
		if scales[axis] != 1 {
			x = n.Apply(op, x)
		}
	}
	return x
}

func resize(n *node) *ir.Value {
	if n.opset < 11 {
		return upsample(n)
	}
	op := ir.Resize{
		Interpolation: pick(n, "mode", "nearest", interpolations),
		Coordinates:   pick(n, "coordinate_transformation_mode", "half_pixel", coordinateRules),
		Rounding:      pick(n, "nearest_mode", "round_prefer_floor", roundings),
		CubicA:        n.attrFloat("cubic_coeff_a", -0.75), Outside: n.attrFloat("extrapolation_value", 0),
		Antialias: n.flag("antialias"), ExcludeOutside: n.flag("exclude_outside"), Axes: n.resizedAxes(),
	}
	x, region := n.in(0), n.optional(1)
	if op.Coordinates != ir.Cropped {
		op.Axes = slices.DeleteFunc(op.Axes, func(a ir.ResizedAxis) bool { return a.Top == a.Bottom })
		return n.Apply(op, x)
	}
	if region == nil {
		ir.Failf("tf_crop_and_resize needs the input roi")
	}
	return n.Apply(op, x, n.Transpose(n.Reshape(n.Cast(region, dtype.F64), shape.Of(2, len(op.Axes)))))
}

// resizedAxes reads the scales or the sizes. An empty tensor stands for an input that is left out.
func (n *node) resizedAxes() (resized []ir.ResizedAxis) {
	x := n.in(0)
	given := func(i int) bool { return n.has(i) && n.in(i).Shape.Count() != zero }
	axes := n.attrInts("axes", array.Axes(x.Rank())...)
	policy := n.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
	if given(2) == given(3) {
		ir.Failf("it needs either scales or sizes")
	}
	if given(2) {
		scales := n.floatsOf(n.in(2), "the scales")
		for i, axis := range distinctAxes(x, axes, len(scales)) {
			resized = append(resized, scaledAxis(x, axis, scales[i]))
		}
		return resized
	}
	sizes := n.shapeOf(n.in(3))
	for i, axis := range distinctAxes(x, axes, len(sizes)) {
		resized = append(resized, ir.ResizeTo(x, axis, sizes[i]))
	}
	if policy != "stretch" {
		n.keepAspectRatio(x, resized, policy == "not_smaller")
	}
	return resized
}

// keepAspectRatio gives every axis the smallest of their scales, or the largest.
func (im *importer) keepAspectRatio(x *ir.Value, axes []ir.ResizedAxis, largest bool) {
	var top, bottom shape.Size
	for i, a := range axes {
		better := im.less(a.Top.Mul(bottom), top.Mul(a.Bottom))
		if i == 0 {
			better = one
		} else if largest {
			better = one.Sub(better)
		}
		top, bottom = top.Add(a.Top.Sub(top).Mul(better)), bottom.Add(a.Bottom.Sub(bottom).Mul(better))
	}
	for i, a := range axes {
		rounded := x.Shape[a.Axis].Mul(top).Mul(two).Add(bottom).Div(bottom.Mul(two).Max(one))
		axes[i] = ir.ResizedAxis{Axis: a.Axis, Size: rounded, Top: top, Bottom: bottom}
	}
}

func scaledAxis(x *ir.Value, axis int, scale float64) ir.ResizedAxis {
	if !(scale >= 1.0/maxExactFloat && scale <= maxExactFloat) {
		ir.Failf("the scale %v must be above 0, and neither tiny nor huge", scale)
	}
	top, bottom := simplestFraction(float32(scale))
	return ir.ResizedAxis{Axis: axis, Size: x.Shape[axis].Scale(float32(scale)), Top: top, Bottom: bottom}
}

// simplestFraction returns the first convergent of the continued fraction of x that rounds to x. That is the number
// that was meant: at a scale of 0.1, position 3 comes from exactly 30, although the float32 is a little above 0.1.
func simplestFraction(x float32) (top, bottom shape.Size) {
	p, q, earlierP, earlierQ := 1.0, 0.0, 0.0, 1.0
	for a, b := float64(x), 1.0; float32(p/q) != x; {
		rest := math.Mod(a, b) // exact, so the last convergent is x itself
		term := math.Round((a - rest) / b)
		p, earlierP = term*p+earlierP, p
		q, earlierQ = term*q+earlierQ, q
		a, b = b, rest
	}
	return shape.Fixed(int(p)), shape.Fixed(int(q))
}
