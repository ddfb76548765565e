package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A complexValue is a pair of tensors. im is nil for a real signal.
type complexValue struct{ re, im *ir.Value }

func (z complexValue) each(f func(*ir.Value) *ir.Value) complexValue {
	if z.im == nil {
		return complexValue{re: f(z.re)}
	}
	return complexValue{f(z.re), f(z.im)}
}

// complexOf splits a last axis of size 1 or 2.
func (im *importer) complexOf(x *ir.Value) complexValue {
	if im.isOne(x.Size(-1)) {
		return complexValue{re: im.element(im.wide(x), -1, 0)}
	}
	im.Require("the number of parts of a complex number", x.Size(-1), ir.IsEqual, two)
	return complexValue{im.element(im.wide(x), -1, 0), im.element(im.wide(x), -1, 1)}
}

func (im *importer) joinComplex(z complexValue) *ir.Value { return im.stack(-1, z.re, z.im) }

func (im *importer) complexProduct(z, w complexValue) complexValue { return im.bilinear(im.Mul, z, w) }

// bilinear extends a product of real tensors to complex ones. Only z may be real.
func (im *importer) bilinear(product func(x, y *ir.Value) *ir.Value, z, w complexValue) complexValue {
	y := complexValue{product(z.re, w.re), product(z.re, w.im)}
	if z.im == nil {
		return y
	}
	return complexValue{im.Sub(y.re, product(z.im, w.im)), im.Add(y.im, product(z.im, w.re))}
}

// roots returns the matrix of exp(sign * 2πi * row * column / length).
func (im *importer) roots(t dtype.Type, rows, columns, length shape.Size, sign float64) complexValue {
	turns := im.Div(im.Cast(im.Iota(length), dtype.F64), im.dimAs(dtype.F64, length))
	angles := im.times(turns, sign*2*math.Pi)
	at := im.Binary(elem.Mod, im.Mul(im.positions(rows, 0, 2), im.Iota(columns)), im.Dim(length))
	circle := complexValue{im.Unary(elem.Cos, angles), im.Unary(elem.Sin, angles)}
	return circle.each(func(v *ir.Value) *ir.Value { return im.Gather(im.Cast(v, t), at, 0) })
}

// fourier returns the first bins of the transform of the last axis. A short one is a product with a matrix. A long
// one is split into transforms of two of its factors, as Cooley and Tukey do.
func (im *importer) fourier(z complexValue, bins shape.Size, sign float64) complexValue {
	const longestMatrix, longestSplit = 512, 1 << 30
	t, length := z.re.DType, z.re.Size(-1)
	factor := 1
	if n, _ := length.Int(); n > longestMatrix && n <= longestSplit {
		for factor = int(math.Sqrt(float64(n))); n%factor != 0; {
			factor--
		}
	}
	if factor == 1 {
		return im.bilinear(im.MatMul, z, im.roots(t, length, bins, length, sign))
	}
	rows, columns := shape.Fixed(factor), length.Div(shape.Fixed(factor))
	grid := slices.Concat(z.re.Shape[:z.re.Rank()-1], shape.Shape{rows, columns})
	z = im.fourier(z.each(func(v *ir.Value) *ir.Value { return im.Transpose(im.Reshape(v, grid)) }), rows, sign)
	z = im.fourier(im.complexProduct(z, im.roots(t, columns, rows, length, sign)).each(im.Transpose), columns, sign)
	return z.each(func(v *ir.Value) *ir.Value {
		return im.Narrow(im.Flatten(im.Transpose(v), len(grid)-2, len(grid)), -1, zero, bins)
	})
}

// withLength cuts the last axis short, or fills it up with zeros.
func (im *importer) withLength(z complexValue, length shape.Size) complexValue {
	before, after := make(shape.Shape, z.re.Rank()), make(shape.Shape, z.re.Rank())
	after[len(after)-1] = length.Sub(z.re.Size(-1))
	return z.each(func(v *ir.Value) *ir.Value { return im.Pad(v, before, after, im.Like(v, 0)) })
}

// binsOf returns the number of frequencies that a forward transform gives.
func binsOf(length shape.Size, oneSided bool) shape.Size {
	if oneSided {
		return length.Div(two).Add(one)
	}
	return length
}

func dft(n *node) *ir.Value {
	x, axis := n.atLeastRanked(0, 2), -2
	if n.has(2) {
		axis = n.intOf(n.in(2), "the axis")
	} else if n.opset < 20 {
		axis = n.attrInt("axis", 1)
	}
	if axis = x.Axis(axis); axis == x.Rank()-1 {
		ir.Failf("the last axis holds the parts of complex numbers, and cannot be transformed")
	}
	order := append(array.OtherAxes(x.Rank()-1, []int{axis}), axis, x.Rank()-1)
	z, length := n.complexOf(n.Permute(x, order...)), x.Shape[axis]
	inverse, oneSided := n.flag("inverse"), n.flag("onesided")
	if n.has(1) {
		length = n.sizeOf(n.in(1), "the length")
	} else if inverse && oneSided {
		length = length.Sub(one).Mul(two)
	}
	n.Require("the length of the transform", length, ir.IsAtLeast, one)
	var y *ir.Value
	switch {
	case !inverse:
		y = n.joinComplex(n.fourier(n.withLength(z, length), binsOf(length, oneSided), -1))
	case oneSided:
		y = n.Unsqueeze(n.fourier(n.foldedSpectrum(z, length), length, 1).re, -1)
	default:
		y = n.joinComplex(n.fourier(n.withLength(z, length), length, 1))
	}
	if inverse {
		y = n.Div(y, n.dimAs(y.DType, length))
	}
	return n.Cast(n.Permute(y, ir.InverseOrder(order)...), x.DType)
}

// foldedSpectrum counts twice each frequency whose mirror image is left out. The real part of the inverse transform
// is then that of the whole spectrum.
func (im *importer) foldedSpectrum(z complexValue, length shape.Size) complexValue {
	bins := binsOf(length, true)
	isMirrored := im.is(im.Binary(elem.Mod, im.times(im.Iota(bins), 2), im.Dim(length)), elem.NotEqual, 0)
	counts := im.plus(im.Cast(isMirrored, z.re.DType), 1)
	return im.withLength(im.withLength(z, bins).each(func(v *ir.Value) *ir.Value { return im.Mul(v, counts) }), length)
}

func stft(n *node) *ir.Value {
	x := n.atLeastRanked(0, 2)
	if x.Rank() == 2 { // PyTorch leaves out the last axis of a real signal
		x = n.Unsqueeze(x, 2)
	}
	step, window, length := n.sizeOf(n.in(1), "the frame step"), n.optional(2), x.Shape[1]
	if n.has(3) {
		length = n.sizeOf(n.in(3), "the frame length")
	} else if window != nil {
		length = window.Size(0)
	}
	n.Require("the frame step", step, ir.IsAtLeast, one)
	n.Require("the frame length", length, ir.IsAtLeast, one)
	n.Require("the length of the signal", x.Shape[1], ir.IsAtLeast, length)
	starts := n.Mul(n.positions(x.Shape[1].Sub(length).Div(step).Add(one), 0, 2), n.Dim(step))
	frames := n.complexOf(x).each(func(v *ir.Value) *ir.Value {
		if v = n.Gather(v, n.Add(starts, n.Iota(length)), 1); window != nil {
			v = n.Mul(v, n.Conform(n.wide(window), shape.Shape{length}))
		}
		return v
	})
	return n.Cast(n.joinComplex(n.fourier(frames, binsOf(length, n.flagOn("onesided")), -1)), x.DType)
}

// cosineWindow is the sum of coefficients[k] * cos(2πk * position / period).
func cosineWindow(coefficients ...float64) lowering {
	return single(func(n *node) *ir.Value {
		size := n.sizeOf(n.in(0), "the size")
		period := size
		if !n.flagOn("periodic") {
			period = size.Sub(one)
		}
		turns := n.Div(n.Cast(n.Iota(size), dtype.F64), n.dimAs(dtype.F64, period))
		sum := n.Like(turns, coefficients[0])
		for k, c := range coefficients[1:] {
			sum = n.Add(sum, n.times(n.Unary(elem.Cos, n.times(turns, 2*math.Pi*float64(k+1))), c))
		}
		return n.Cast(sum, n.attrType("output_datatype", dtype.F32))
	})
}

// melWeightMatrix has a triangle for each band, whose corners are whole bins. As ONNX's tests and ONNX Runtime have
// it, the range is divided by the number of corners, so that the last one falls short of the upper edge.
func melWeightMatrix(n *node) *ir.Value {
	const cornerHertz = 700 // the mel scale is a multiple of log(1 + hertz/700)
	bands, length := n.sizeOf(n.in(0), "the number of bands"), n.sizeOf(n.in(1), "the length")
	number := func(i int) *ir.Value { return n.Cast(n.scalar(i), dtype.F64) }
	mel := func(i int) *ir.Value { return n.Unary(elem.Log, n.plus(n.over(number(i), cornerHertz), 1)) }
	corners := bands.Add(two)
	share := n.Div(n.Cast(n.Iota(corners), dtype.F64), n.dimAs(dtype.F64, corners))
	hertz := n.times(n.plus(n.Unary(elem.Exp, n.Add(mel(3), n.Mul(share, n.Sub(mel(4), mel(3))))), -1), cornerHertz)
	at := n.Unary(elem.Floor, n.Div(n.Mul(hertz, n.dimAs(dtype.F64, length.Add(one))), number(2)))
	left, peak, right := n.Narrow(at, 0, zero, bands), n.Narrow(at, 0, one, bands), n.Narrow(at, 0, two, bands)
	bin := n.Cast(n.positions(binsOf(length, true), 0, 2), dtype.F64)
	foot := n.Select(n.Binary(elem.Less, bin, peak), left, right)
	weights := n.Relu(n.Div(n.Sub(bin, foot), n.Sub(peak, foot)))
	weights = n.Select(n.Binary(elem.Equal, foot, peak), n.Like(bin, 0), weights)
	weights = n.Select(n.Binary(elem.Equal, bin, peak), n.Like(bin, 1), weights)
	return n.Cast(weights, n.attrType("output_datatype", dtype.F32))
}
