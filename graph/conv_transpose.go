package graph

import (
	"cmp"
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// ConvTransposeOptions are the attributes of [Graph.ConvTranspose].
// Each list has an entry for each spatial axis, or is nil.
type ConvTransposeOptions struct {
	// Bias, if given, has one value for each channel of the result.
	Bias Value
	// Strides and Dilations default to 1.
	Strides, Dilations []int
	// Padding is cut off both ends of each axis. PaddingAfter, if given, replaces it at the far end.
	Padding, PaddingAfter []int
	// OutputPadding lengthens the far end, to choose among the sizes that a strided convolution maps to one.
	OutputPadding []int
	// Groups splits the channels and the filters into independent sets. The default is 1.
	Groups int
}

// ConvTranspose is the transpose of the [Graph.Conv] with the same filters [in, out/groups, kernel...] and options.
// An axis of size n in x [batch, in, spatial...] grows to (n-1)*stride + (kernel-1)*dilation + 1, less the padding.
func (g *Graph) ConvTranspose(x, filters Value, options ConvTransposeOptions) Value {
	operands := append([]Value{x, filters}, present(options.Bias)...)
	return g.build("ConvTranspose", operands, func(b *ir.Builder, args []*ir.Value) *ir.Value {
		w := window(ir.FilterWindow(args[1]), options.Strides, options.Dilations, options.Padding, options.PaddingAfter)
		if options.OutputPadding != nil && len(options.OutputPadding) != len(w.After) {
			ir.Failf("there are %d output paddings for %d spatial axes", len(options.OutputPadding), len(w.After))
		}
		w.After = slices.Clone(w.After)
		for i, extra := range options.OutputPadding {
			w.After[i] = w.After[i].Sub(shape.Fixed(extra))
		}
		y := b.Apply(ir.ConvTranspose{Window: w, Groups: cmp.Or(options.Groups, 1)}, args[0], args[1])
		if len(args) == 3 {
			y = b.Add(y, b.PerChannel(b.Conform(args[2], y.Shape[1:2]), y.Rank()))
		}
		return y
	})
}
