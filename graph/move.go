package graph

import (
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// Concat joins values along an axis.
func (g *Graph) Concat(axis int, values ...Value) Value {
	return g.build("Concat", values, func(b *ir.Builder, args []*ir.Value) *ir.Value { return b.Concat(axis, args...) })
}

// PadMode says what [Graph.Pad] puts around the elements a b c.
type PadMode uint8

// The ways to pad.
const (
	PadValue   PadMode = iota                // v v | a b c | v v
	PadEdge            = PadMode(ir.Edge)    // a a | a b c | c c
	PadReflect         = PadMode(ir.Reflect) // c b | a b c | b a
	PadWrap            = PadMode(ir.Wrap)    // b c | a b c | a b
)

// PadOptions are the attributes of [Graph.Pad].
type PadOptions struct {
	// Before and After have an amount for each axis, or are nil for none. A negative amount cuts elements off.
	Before, After []int
	Mode          PadMode
	// Value is what PadValue pads with, cast to the element type.
	Value float64
}

// Pad adds elements at the ends of axes.
func (g *Graph) Pad(x Value, options PadOptions) Value {
	return g.build1("Pad", x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		before, after := amounts(options.Before, x.Rank()), amounts(options.After, x.Rank())
		if options.Mode == PadValue {
			return b.Pad(x, before, after, b.Like(x, options.Value))
		}
		return b.Extend(x, before, after, ir.Extension(options.Mode))
	})
}

func amounts(given []int, axes int) shape.Shape {
	if given == nil {
		return make(shape.Shape, axes)
	}
	return shape.FromInts(given)
}

// Gather picks positions on an axis of x, which the axes of the i32 or i64 indices replace.
// An index in [-n, 0) counts from the end, and one outside [-n, n) fails the run.
func (g *Graph) Gather(x, indices Value, axis int) Value {
	return g.build("Gather", []Value{x, indices}, func(b *ir.Builder, args []*ir.Value) *ir.Value {
		return b.Gather(args[0], args[1], axis)
	})
}

// ScatterOptions are the attributes of [Graph.Scatter].
type ScatterOptions struct {
	Axis int
	// Combine is Add, Mul, Min or Max, applied to the old element and the update. The default replaces the element.
	Combine BinaryOp
}

// Scatter is the reverse of [Graph.Gather]: it returns x with updates at the indices. The updates are broadcast to
// the shape that Gather would give. Those with the same index are applied in order.
func (g *Graph) Scatter(x, indices, updates Value, options ScatterOptions) Value {
	return g.build("Scatter", []Value{x, indices, updates}, func(b *ir.Builder, args []*ir.Value) *ir.Value {
		return b.Scatter(args[0], args[1], args[2], options.Axis, elem.BinaryOp(options.Combine))
	})
}
