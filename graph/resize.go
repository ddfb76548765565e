package graph

import (
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// Interpolation is how [Graph.Resize] makes a value between elements.
type Interpolation uint8

// The interpolations.
const (
	ResizeNearest Interpolation = iota // the nearest element, and of two the later
	ResizeLinear                       // along each axis: bilinear for an image
	ResizeCubic                        // Keys' kernel, with a = -0.75, or with a = -0.5 when antialiasing
)

// ResizeOptions are the attributes of [Graph.Resize]. They mean what they do in PyTorch's interpolate, in which
// ResizeNearest is "nearest-exact".
type ResizeOptions struct {
	Interpolation Interpolation
	// AlignCorners lines up the centres of the first and last elements, rather than their outer edges.
	AlignCorners bool
	// Antialias averages over more elements where an axis shrinks. It needs ResizeLinear or ResizeCubic.
	Antialias bool
}

// Resize samples the last len(sizes) axes of x at new sizes. Interpolated integers are rounded and saturated.
func (g *Graph) Resize(x Value, sizes shape.Shape, options ResizeOptions) Value {
	return g.build1("Resize", x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		if options.Interpolation > ResizeCubic || options.Antialias && options.Interpolation == ResizeNearest {
			ir.Failf("the interpolation must be ResizeLinear, ResizeCubic or, without antialiasing, ResizeNearest")
		}
		op := ir.Resize{
			Interpolation: ir.Interpolation(options.Interpolation), Rounding: ir.HalfUp, CubicA: -0.75,
			Antialias: options.Antialias, ExcludeOutside: options.Antialias,
		}
		if options.Antialias {
			op.CubicA = -0.5
		}
		if options.AlignCorners {
			op.Coordinates = ir.AlignCorners
		}
		for i, size := range sizes {
			op.Axes = append(op.Axes, ir.ResizeTo(x, i-len(sizes), size))
		}
		return b.Apply(op, x)
	})
}
