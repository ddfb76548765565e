package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/ir"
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

func (n *node) convolve(x, filters *ir.Value, result dtype.Type) *ir.Value {
	filters = n.fixed(filters, "the filters")
	op := ir.Conv{Window: n.window(x, n.kernelOf(filters)), Groups: n.attrInt("group", 1), Result: result}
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
	return n.withBias(n.convolve(x, n.in(1), x.DType), 2)
}
