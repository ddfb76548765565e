package graph

import (
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// TopK returns the k largest elements along an axis, largest first, and the i64 positions that they came from.
// Equal elements keep their order, and NaN counts as the smallest. The axis must have at least k elements.
// For the smallest, slice the results of [Graph.Sort].
func (g *Graph) TopK(x Value, axis int, k shape.Size) (values, positions Value) {
	results := g.buildAll("TopK", []Value{x}, 2, func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		x := args[0]
		b.Require("the size of the axis", x.Size(axis), ir.IsAtLeast, k)
		order := b.Narrow(b.Apply(ir.ArgSort{Axis: x.Axis(axis), Descending: true}, x), axis, shape.Size{}, k)
		return []*ir.Value{b.GatherAlong(x, order, axis), order}
	})
	return results[0], results[1]
}
