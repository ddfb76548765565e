package ir

import (
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// A Cell is the usual form of a recurrent layer's step, with sigmoids and hyperbolic tangents.
type Cell uint8

// The cells, with their gates in order.
const (
	PlainCell Cell = iota // candidate
	GRUCell               // update, reset and candidate. The reset comes after the product.
	LSTMCell              // input, output, forget and candidate
)

// Gates returns how many there are.
func (c Cell) Gates() int { return [...]int{1, 3, 4}[c] }

// States returns how many are carried from step to step.
func (c Cell) States() int { return [...]int{1, 1, 2}[c] }

// Recurrence runs a cell over a sequence. It takes the projected inputs [time, batch, gates*hidden], the matrix
// [hidden, gates*hidden] and the bias [gates*hidden] for the state, and the first states [states, batch, hidden].
// It gives [time + states, batch, hidden]: each step's output, and then the last states.
//
// Its body is a [Loop], so it must be replaced before a graph is split into stages; see [SpellOutRecurrences].
type Recurrence struct {
	Cell    Cell
	Reverse bool
}

func (op Recurrence) String() string {
	return fmt.Sprintf("recurrence cell=%s reverse=%t", [...]string{"plain", "gru", "lstm"}[op.Cell], op.Reverse)
}

// Infer implements [Op].
func (op Recurrence) Infer(_ *Checks, args []Type) []Type {
	arity(args, 4)
	x := oneFloat(args[:1])[0]
	minRank(x, 3)
	minRank(args[1], 2)
	time, batch, hidden := x.Shape[0], x.Shape[1], args[1].Shape[0]
	width, states := hidden.Mul(shape.Fixed(op.Cell.Gates())), shape.Fixed(op.Cell.States())
	fits("the operands of a recurrence", args, []Type{
		{x.DType, shape.Shape{time, batch, width}}, {x.DType, shape.Shape{hidden, width}},
		{x.DType, shape.Shape{width}}, {x.DType, shape.Shape{states, batch, hidden}},
	}, nil)
	return []Type{{x.DType, shape.Shape{time.Add(states), batch, hidden}}}
}

// Body implements [Composite].
func (op Recurrence) Body(b *Builder, args []*Value) []*Value {
	spec := LoopSpec{Trips: args[0].Shape[0], Scanned: args[:1], Reverse: op.Reverse, SameShapes: true}
	for i := range op.Cell.States() {
		spec.Carried = append(spec.Carried, b.Squeeze(b.Narrow(args[3], 0, shape.Fixed(i), one), 0))
	}
	results := b.Loop(spec, func(_ *Value, states, projected []*Value) []*Value {
		next := op.Cell.step(b, projected[0], b.Add(b.MatMul(states[0], args[1]), args[2]), states)
		return append(next, next[0])
	})
	parts := slices.Clone(results[len(spec.Carried):])
	for _, state := range results[:len(spec.Carried)] {
		parts = append(parts, b.Unsqueeze(state, 0))
	}
	return []*Value{b.Concat(0, parts...)}
}

func (c Cell) step(b *Builder, x, fromState *Value, states []*Value) []*Value {
	hidden := states[0].Shape[1]
	part := func(v *Value, i int) *Value { return b.Narrow(v, 1, hidden.Mul(shape.Fixed(i)), hidden) }
	gate := func(f elem.UnaryOp, i int) *Value { return b.Unary(f, b.Add(part(fromState, i), part(x, i))) }
	switch c {
	case GRUCell:
		update := gate(elem.Sigmoid, 0)
		candidate := b.Unary(elem.Tanh, b.Add(b.Mul(gate(elem.Sigmoid, 1), part(fromState, 2)), part(x, 2)))
		return []*Value{b.Add(b.Mul(b.Sub(b.Like(update, 1), update), candidate), b.Mul(update, states[0]))}
	case LSTMCell:
		cell := b.Add(b.Mul(gate(elem.Sigmoid, 2), states[1]), b.Mul(gate(elem.Sigmoid, 0), gate(elem.Tanh, 3)))
		return []*Value{b.Mul(gate(elem.Sigmoid, 1), b.Unary(elem.Tanh, cell)), cell}
	}
	return []*Value{gate(elem.Tanh, 0)}
}

// SpellOutRecurrences makes a loop of each [Recurrence] that keep does not accept, in subgraphs too.
func SpellOutRecurrences(g *Graph, keep func(*Node) bool) *Graph {
	var isAffected func(n *Node) bool
	affects := func(g *Graph) bool { return slices.ContainsFunc(g.Nodes, isAffected) }
	isAffected = func(n *Node) bool {
		_, is := n.Op.(Recurrence)
		return is && !keep(n) || slices.ContainsFunc(n.Subgraphs(), affects)
	}
	if !affects(g) {
		return g
	}
	return Rewrite(g, func(r *Rewriter, old *Node, args []*Value) []*Value {
		switch op := old.Op.(type) {
		case Recurrence:
			return r.Expand(op, args, keep)
		case If:
			op.Then, op.Else = SpellOutRecurrences(op.Then, keep), SpellOutRecurrences(op.Else, keep)
			return r.ApplyAll(op, args...)
		case Loop:
			op.Body = SpellOutRecurrences(op.Body, keep)
			return r.ApplyAll(op, args...)
		}
		return nil
	})
}
