package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// statedWindow reads the strides, dilations and pads. An empty list is taken as absent.
func (n *node) statedWindow(kernel []int) ir.Window {
	w, axes := ir.NewWindow(kernel), len(kernel)
	list := func(name string, otherwise []int) []int {
		values := n.attrInts(name)
		if len(values) == 0 {
			return otherwise
		}
		if len(values) != len(otherwise) {
			ir.Failf("there are %d %s for %d spatial axes", len(values), name, axes)
		}
		return values
	}
	w.Strides, w.Dilations = list("strides", w.Strides), list("dilations", w.Dilations)
	pads := shape.FromInts(list("pads", make([]int, 2*axes)))
	w.Before, w.After = pads[:axes:axes], pads[axes:]
	return w
}

func (n *node) autoPad() string {
	return n.choice("auto_pad", "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")
}

// window returns the geometry of a convolution or a pool over x. auto_pad takes the place of any pads.
func (n *node) window(x *ir.Value, kernel []int) ir.Window {
	w := n.statedWindow(kernel)
	switch mode := n.autoPad(); mode {
	case "SAME_UPPER", "SAME_LOWER":
		return w.Same(x.Shape[2:], mode == "SAME_LOWER")
	case "VALID":
		w.Before, w.After = make(shape.Shape, len(kernel)), make(shape.Shape, len(kernel))
	}
	return w
}

// fixed returns v with its sizes settled at import, as those of filters must be.
func (im *importer) fixed(v *ir.Value, what string) *ir.Value {
	return im.Conform(v, shape.FromInts(im.intsOf(im.sizeVector(v.Shape), "the shape of "+what)))
}

// kernelOf returns the spatial sizes of filters, with which the attribute must agree.
func (n *node) kernelOf(filters *ir.Value) []int {
	kernel := ir.FilterWindow(filters).Kernel
	if stated := n.attrInts("kernel_shape"); len(stated) > 0 && !slices.Equal(stated, kernel) {
		ir.Failf("the kernel_shape is %v, but the filters are %v", stated, filters.Type)
	}
	return kernel
}

func (n *node) convolve(x, filters *ir.Value) *ir.Value {
	filters = n.fixed(filters, "the filters")
	op := ir.Conv{Window: n.window(x, n.kernelOf(filters)), Groups: n.attrInt("group", 1), Result: x.DType}
	return n.Apply(op, x, filters)
}

// perChannel returns a vector with a value for each channel of x, ready to broadcast against x.
func (im *importer) perChannel(vector, x *ir.Value) *ir.Value {
	return im.PerChannel(im.Conform(vector, x.Shape[1:2]), x.Rank())
}

// withBias adds an optional input to each channel of y.
func (n *node) withBias(y *ir.Value, input int) *ir.Value {
	if !n.has(input) {
		return y
	}
	return n.Add(y, n.perChannel(n.in(input), y))
}

func conv(n *node) *ir.Value {
	x := n.atLeastRanked(0, 3)
	return n.withBias(n.convolve(x, n.in(1)), 2)
}

func convTranspose(n *node) *ir.Value {
	x, filters := n.atLeastRanked(0, 3), n.fixed(n.in(1), "the filters")
	w := n.statedWindow(n.kernelOf(filters))
	reach, mode := w.Reach(x.Shape[2:]), n.autoPad()
	extra, wanted := n.attrInts("output_padding"), shape.FromInts(n.attrInts("output_shape"))
	if len(extra) == 0 {
		extra = make([]int, len(reach))
	}
	if len(wanted) == x.Rank() {
		wanted = wanted[2:]
	}
	if len(extra) != len(reach) || len(wanted) != 0 && len(wanted) != len(reach) {
		ir.Failf("output_padding and output_shape must have an entry for each of %d spatial axes", len(reach))
	}
	for i, size := range reach {
		size = size.Add(shape.Fixed(extra[i]))
		switch {
		case len(wanted) > 0:
			w.Before[i], w.After[i] = halves(size.Sub(wanted[i]), mode == "SAME_UPPER")
		case mode == "SAME_UPPER", mode == "SAME_LOWER":
			w.Before[i], w.After[i] = halves(size.Sub(x.Shape[2+i].Mul(shape.Fixed(w.Strides[i]))), mode == "SAME_UPPER")
		case mode == "VALID":
			w.Before[i], w.After[i] = zero, zero
		}
		w.After[i] = w.After[i].Sub(shape.Fixed(extra[i]))
	}
	return n.withBias(n.Apply(ir.ConvTranspose{Window: w, Groups: n.attrInt("group", 1)}, x, filters), 2)
}

// halves shares out what is to be cut off an axis. If the axis is too short instead, it grows at its end.
func halves(total shape.Size, extraAfter bool) (before, after shape.Size) {
	before = ir.CeilDiv(total.Max(zero), 2)
	if extraAfter {
		before = total.Max(zero).Div(two)
	}
	return before, total.Sub(before)
}

// col2Im adds each window's elements back to where they came from.
func col2Im(n *node) *ir.Value {
	x, image := n.ranked(0, 3), n.shapeOf(n.in(1))
	w := n.statedWindow(n.intsOf(n.in(2), "the block shape"))
	windows, taps := n.windowCounts(w, image), shape.Fixed(w.Taps())
	n.Require("the number of blocks", x.Shape[2], ir.IsEqual, windows.Count())
	w.After = slices.Clone(w.After)
	for i, reach := range w.Reach(windows) {
		w.After[i] = reach.Sub(w.Before[i]).Sub(image[i])
	}
	planes := shape.Shape{x.Shape[0], x.Shape[1].Div(taps)}
	sums := n.Apply(ir.OverlapAdd{Window: w, Groups: 1}, n.Reshape(x, slices.Concat(shape.Shape{planes.Count(), taps}, windows)))
	return n.Reshape(sums, slices.Concat(planes, image))
}

// windowCounts returns the number of windows along each of the given spatial sizes.
func (im *importer) windowCounts(w ir.Window, sizes shape.Shape) shape.Shape {
	plane := ir.Type{DType: dtype.F32, Shape: ir.WithRank(sizes, len(sizes)+2)}
	return ir.Pool{Window: w}.Infer(&im.Checks, []ir.Type{plane})[0].Shape[2:]
}
