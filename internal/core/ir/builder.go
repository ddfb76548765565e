package ir

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// A Builder appends nodes to a graph. The zero Builder is ready to use. Its methods fail with [Failf].
//
// Apply takes an operation exactly as it is. The other methods accept negative axes, insert broadcasts, and return
// their operand where there is nothing to do.
type Builder struct {
	Checks
	// MayBeOne lets a symbolic size that turns out to be 1 broadcast, as in ONNX. Otherwise only a literal 1 does.
	MayBeOne bool

	graph Graph
}

// Graph returns the graph so far. Further building does not change it.
func (b *Builder) Graph() *Graph {
	g := b.graph
	g.Inputs, g.Outputs, g.Nodes = slices.Clip(g.Inputs), slices.Clip(g.Outputs), slices.Clip(g.Nodes)
	g.Checks = slices.Clip(b.pending)
	return &g
}

// ApplyAll appends a node and returns its results.
func (b *Builder) ApplyAll(op Op, args ...*Value) []*Value {
	inScope(args...)
	operands := TypesOf(args)
	checkStrings(op, operands)
	types := op.Infer(&b.Checks, operands)
	checkStrings(op, types)
	n := &Node{Op: op, Args: slices.Clone(args), Results: make([]*Value, len(types)), Source: b.Source}
	for i, t := range types {
		if len(args) == 0 || t.DType != args[0].DType || !t.Shape.Equal(args[0].Shape) {
			b.validate(t)
		}
		n.Results[i] = &Value{Type: t, Node: n, ID: b.graph.ValueCount + i}
	}
	b.graph.ValueCount += len(types)
	b.graph.Nodes = append(b.graph.Nodes, n)
	return n.Results
}

func (b *Builder) validate(t Type) {
	least := make([]int, t.Rank())
	for i, size := range t.Shape {
		var fixed bool
		if least[i], fixed = size.Int(); !fixed {
			b.Require("a size", size, IsAtLeast, zero)
		}
	}
	Must(array.ByteSize(t.DType, least))
}

// Apply appends a node that has one result.
func (b *Builder) Apply(op Op, args ...*Value) *Value { return b.ApplyAll(op, args...)[0] }

// Input adds an input.
func (b *Builder) Input(name string, t Type) *Value {
	t.Shape = slices.Clone(t.Shape)
	v := b.Apply(Input{name, t})
	b.graph.Inputs = append(b.graph.Inputs, Port{name, v})
	return v
}

// Output adds an output.
func (b *Builder) Output(name string, v *Value) {
	inScope(v)
	b.graph.Outputs = append(b.graph.Outputs, Port{name, v})
}

// Const returns a constant. Nobody may write to a afterwards.
func (b *Builder) Const(a array.Array) *Value { return b.Apply(Constant{Hold(a)}) }

// Scalar returns a constant with no axes.
func (b *Builder) Scalar(s elem.Scalar) *Value { return b.Const(array.FromScalar(s)) }

// Number returns x, cast to t, as a constant with no axes.
func (b *Builder) Number(t dtype.Type, x float64) *Value {
	Must(array.ByteSize(t, nil))
	checkStrings(Cast{To: t}, []Type{{DType: t}})
	return b.Scalar(elem.ScalarOf(x).Cast(t))
}

// Like returns x as a constant with no axes and the element type of v.
func (b *Builder) Like(v *Value, x float64) *Value { return b.Number(v.DType, x) }

// Iota returns the i64 vector 0, 1, ... count-1.
func (b *Builder) Iota(count shape.Size) *Value { return b.Apply(Iota{count}) }

// Dim returns a size as an i64 scalar.
func (b *Builder) Dim(size shape.Size) *Value {
	if n, fixed := size.Int(); fixed {
		return b.Scalar(elem.ScalarOf(int64(n)))
	}
	return b.Apply(Dim{size})
}

// Axis returns the position of an axis of v, which may count from the end.
func (v *Value) Axis(axis int) int { return Must(v.Shape.Axis(axis)) }

// Axes returns the positions of several axes of v, in the order given.
func (v *Value) Axes(axes []int) []int {
	positions := make([]int, len(axes))
	for i, axis := range axes {
		positions[i] = v.Axis(axis)
	}
	return positions
}

// Size returns the size of an axis of v, which may count from the end.
func (v *Value) Size(axis int) shape.Size { return v.Shape[v.Axis(axis)] }
