package graph

import (
	"cmp"
	"slices"

	"github.com/kn/kn/internal/core/ir"
)

// ConvOptions are the attributes of [Graph.Conv]. Each list has an entry for each spatial axis, or is nil.
type ConvOptions struct {
	// Bias, if given, has one value for each filter.
	Bias Value
	// Strides and Dilations default to 1.
	Strides, Dilations []int
	// Padding is the number of zeros at both ends of each axis. PaddingAfter, if given, replaces it at the far end.
	Padding, PaddingAfter []int
	// Groups splits the channels and the filters into independent sets. The default is 1.
	Groups int
}

// Conv slides filters [out, in/groups, kernel...] over x [batch, in, spatial...], for any number of spatial axes.
// As in ONNX and PyTorch, the filters are not flipped.
func (g *Graph) Conv(x, filters Value, options ConvOptions) Value {
	return g.build("Conv", append([]Value{x, filters}, present(options.Bias)...), func(b *ir.Builder, args []*ir.Value) *ir.Value {
		x, filters := args[0], args[1]
		if x.DType != filters.DType {
			ir.Failf("the element types %v and %v differ; cast one of them", x.DType, filters.DType)
		}
		w := window(ir.FilterWindow(filters), options.Strides, options.Dilations, options.Padding, options.PaddingAfter)
		y := b.Apply(ir.Conv{Window: w, Groups: cmp.Or(options.Groups, 1), Result: x.DType}, x, filters)
		if len(args) == 3 {
			y = b.Add(y, b.PerChannel(b.Conform(args[2], filters.Shape[:1]), y.Rank()))
		}
		return y
	})
}

// PoolOptions are the attributes of a pool. Each list has an entry for each spatial axis; all but Kernel may be nil.
type PoolOptions struct {
	Kernel []int
	// Strides default to Kernel, so that windows do not overlap. Dilations default to 1.
	Strides, Dilations []int
	// Padding is the amount at both ends of each axis. PaddingAfter, if given, replaces it at the far end.
	Padding, PaddingAfter []int
	// Ceil keeps a last window that is only partly filled, unless it would start in the padding.
	Ceil bool
	// CountPadding makes an average count the padding as zeros. By default it is left out.
	CountPadding bool
}

// MaxPool returns the largest element of each window of x [batch, channels, spatial...]. Padding never wins.
func (g *Graph) MaxPool(x Value, options PoolOptions) Value {
	return g.apply1("MaxPool", ir.Pool{Kind: ir.MaxPool, Window: options.window()}, x)
}

// AveragePool returns the mean of each window of the floats x [batch, channels, spatial...].
// To average whole axes, use [Graph.ReduceMean].
func (g *Graph) AveragePool(x Value, options PoolOptions) Value {
	op := ir.Pool{Kind: ir.AveragePool, Window: options.window()}
	if options.CountPadding {
		op.Kind = ir.PaddedAveragePool
	}
	return g.apply1("AveragePool", op, x)
}

func (o PoolOptions) window() ir.Window {
	w := ir.NewWindow(o.Kernel)
	w.Strides, w.Ceil = w.Kernel, o.Ceil
	return window(w, o.Strides, o.Dilations, o.Padding, o.PaddingAfter)
}

// window returns w with those of the lists that are given.
func window(w ir.Window, strides, dilations, padding, paddingAfter []int) ir.Window {
	if strides != nil {
		w.Strides = slices.Clone(strides)
	}
	if dilations != nil {
		w.Dilations = slices.Clone(dilations)
	}
	w.Before = amounts(padding, len(w.Kernel))
	w.After = w.Before
	if paddingAfter != nil {
		w.After = amounts(paddingAfter, len(w.Kernel))
	}
	return w
}
