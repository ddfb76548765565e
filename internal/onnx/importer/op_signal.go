package importer

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// signalOf returns x, whose last axis has size 1 for a real signal or 2 for a complex one, with that size settled.
func (im *importer) signalOf(x *ir.Value) *ir.Value {
	parts := one
	if !im.isOne(x.Size(-1)) {
		parts = two
		im.Require("the number of parts of a complex number", x.Size(-1), ir.IsEqual, two)
	}
	return im.Conform(im.wide(x), x.WithSize(x.Rank()-1, parts).Shape)
}

// withLength cuts a signal short, or fills it up with zeros.
func (im *importer) withLength(z *ir.Value, length shape.Size) *ir.Value {
	before, after := make(shape.Shape, z.Rank()), make(shape.Shape, z.Rank())
	after[len(after)-2] = length.Sub(z.Size(-2))
	return im.Pad(z, before, after, im.Like(z, 0))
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
	z, length := n.signalOf(n.Permute(x, order...)), x.Shape[axis]
	inverse, oneSided := n.flag("inverse"), n.flag("onesided")
	if n.has(1) {
		length = n.sizeOf(n.in(1), "the length")
	} else if inverse && oneSided {
		length = length.Sub(one).Mul(two)
	}
	n.Require("the length of the transform", length, ir.IsAtLeast, one)
	if inverse && oneSided {
		z = n.foldedSpectrum(z, length)
	}
	y := n.Apply(ir.Fourier{Bins: binsOf(length, oneSided && !inverse), Inverse: inverse}, n.withLength(z, length))
	if inverse && oneSided {
		y = n.Narrow(y, -1, zero, one)
	}
	if inverse {
		y = n.Div(y, n.dimAs(y.DType, length))
	}
	return n.Cast(n.Permute(y, ir.InverseOrder(order)...), x.DType)
}

// foldedSpectrum counts twice each frequency whose mirror image is left out. The real part of the inverse transform
// is then that of the whole spectrum.
func (im *importer) foldedSpectrum(z *ir.Value, length shape.Size) *ir.Value {
	bins := binsOf(length, true)
	isMirrored := im.is(im.Binary(elem.Mod, im.times(im.Iota(bins), 2), im.Dim(length)), elem.NotEqual, 0)
	counts := im.plus(im.Cast(isMirrored, z.DType), 1)
	return im.Mul(im.withLength(z, bins), im.Unsqueeze(counts, 1))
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
	frames := n.Gather(n.signalOf(x), n.Add(starts, n.Iota(length)), 1)
	if window != nil {
		frames = n.Mul(frames, n.Unsqueeze(n.Conform(n.wide(window), shape.Shape{length}), 1))
	}
	return n.Cast(n.Apply(ir.Fourier{Bins: binsOf(length, n.flagOn("onesided"))}, frames), x.DType)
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
