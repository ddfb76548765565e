package graph

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// ReduceOp is a way to combine the elements along some axes into one.
type ReduceOp elem.ReduceOp

// The ReduceOp values. Each is described at the Graph method of the same name.
const (
	ReduceSum  = ReduceOp(elem.ReduceSum)
	ReduceMean = ReduceOp(elem.ReduceMean)
	ReduceProd = ReduceOp(elem.ReduceProd)
	ReduceMin  = ReduceOp(elem.ReduceMin)
	ReduceMax  = ReduceOp(elem.ReduceMax)
	ArgMin     = ReduceOp(elem.ArgMin)
	ArgMax     = ReduceOp(elem.ArgMax)
)

// ReduceOps returns every ReduceOp.
func ReduceOps() []ReduceOp { return convertAll[ReduceOp](elem.ReduceOps()) }

// Accepts reports whether op is defined on elements of type t.
func (op ReduceOp) Accepts(t dtype.Type) bool { return elem.ReduceOp(op).Accepts(t) }

// String returns the name of op, in lower case.
func (op ReduceOp) String() string { return elem.ReduceOp(op).String() }

// Reduce combines the elements along the given axes, or along all if none is given. Those axes leave the shape.
func (g *Graph) Reduce(op ReduceOp, x Value, axes ...int) Value {
	return g.build1(op.String(), x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		return b.Reduce(elem.ReduceOp(op), x, axesOrAll(x, axes)...)
	})
}

// ReduceKeeping is [Graph.Reduce], except that the axes stay with size 1, so that the result broadcasts against x.
func (g *Graph) ReduceKeeping(op ReduceOp, x Value, axes ...int) Value {
	return g.build1(op.String(), x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		return b.ReduceKeeping(elem.ReduceOp(op), x, axesOrAll(x, axes)...)
	})
}

func axesOrAll(x *ir.Value, axes []int) []int {
	if len(axes) == 0 {
		return array.Axes(x.Rank())
	}
	return axes
}

// ReduceSum adds the elements along the axes. No elements give 0.
func (g *Graph) ReduceSum(x Value, axes ...int) Value { return g.Reduce(ReduceSum, x, axes...) }

// ReduceMean averages along the axes. No elements give NaN, or 0 for integers, whose mean is truncated.
func (g *Graph) ReduceMean(x Value, axes ...int) Value { return g.Reduce(ReduceMean, x, axes...) }

// ReduceProd multiplies the elements along the axes. No elements give 1.
func (g *Graph) ReduceProd(x Value, axes ...int) Value { return g.Reduce(ReduceProd, x, axes...) }

// ReduceMin returns the smallest element along the axes, or NaN if there is one.
// No elements give the highest value of the type.
func (g *Graph) ReduceMin(x Value, axes ...int) Value { return g.Reduce(ReduceMin, x, axes...) }

// ReduceMax returns the largest element along the axes, or NaN if there is one.
// No elements give the lowest value of the type.
func (g *Graph) ReduceMax(x Value, axes ...int) Value { return g.Reduce(ReduceMax, x, axes...) }

// ArgMin returns the i64 position of the first NaN, or else of the first smallest element.
// Over several axes, that is the row-major position among them. There must be an element.
func (g *Graph) ArgMin(x Value, axes ...int) Value { return g.Reduce(ArgMin, x, axes...) }

// ArgMax is like [Graph.ArgMin], for the largest element.
func (g *Graph) ArgMax(x Value, axes ...int) Value { return g.Reduce(ArgMax, x, axes...) }

// CumSum adds to each element all those before it on an axis.
func (g *Graph) CumSum(x Value, axis int) Value {
	return g.build1("CumSum", x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		return b.Apply(ir.Cumulative{Op: elem.Add, Axis: x.Axis(axis)}, x)
	})
}

// Sort puts the elements along an axis in rising order, and also returns the i64 positions that they came from.
// The sort is stable, and puts NaN last.
func (g *Graph) Sort(x Value, axis int) (sorted, positions Value) {
	return g.sort("Sort", x, axis, false)
}

// SortDescending is like [Graph.Sort], in falling order. NaN still comes last.
func (g *Graph) SortDescending(x Value, axis int) (sorted, positions Value) {
	return g.sort("SortDescending", x, axis, true)
}

func (g *Graph) sort(name string, x Value, axis int, descending bool) (sorted, positions Value) {
	results := g.buildAll(name, []Value{x}, 2, func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		order := b.Apply(ir.ArgSort{Axis: args[0].Axis(axis), Descending: descending}, args[0])
		return []*ir.Value{b.GatherAlong(args[0], order, axis), order}
	})
	return results[0], results[1]
}
