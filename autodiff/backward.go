package autodiff

import (
	"cmp"
	"slices"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// Within this package a nil gradient means zeros, so that nothing is built for a path that carries none.
// Gradients of f16 and bf16 values are kept in f32, and rounded once at the end.

// A tape is the part of a graph that lies between some values and the outputs that depend on them.
type tape struct {
	floor     int          // values with a lower ID are outside
	constants []*ir.Value  // those whose gradient is asked for
	varies    map[any]bool // by key
	nodes     []*ir.Node   // in the order in which they run
}

// key identifies a value. A constant is known by its data, because a branch holds its own node for it.
func key(v *ir.Value) any {
	if data := v.Data(); data != nil {
		return data
	}
	return v
}

// backward returns the gradient of each of wrt, given those of the outputs. It ignores values with IDs below floor.
func backward(b *ir.Builder, floor int, outputs, seeds, wrt []*ir.Value) []*ir.Value {
	t, sums, caller := record(floor, outputs, wrt), map[any]*ir.Value{}, b.Source
	add := func(v, gradient *ir.Value) {
		if gradient == nil || !t.isActive(v) {
			return
		}
		gradient = b.Conform(b.Cast(gradient, elem.Computed(v.DType)), v.Shape)
		if sum := sums[key(v)]; sum != nil {
			gradient = b.Add(sum, gradient)
		}
		sums[key(v)] = gradient
	}
	lookUp := func(values []*ir.Value) []*ir.Value {
		return each(values, func(v *ir.Value) *ir.Value { return sums[key(v)] })
	}
	for i, v := range outputs {
		add(v, seeds[i])
	}
	for _, n := range slices.Backward(t.nodes) {
		s := step{Builder: b, node: n, operands: t.operands(n), seeds: lookUp(n.Results), isActive: t.isActive}
		if !slices.ContainsFunc(s.seeds, func(v *ir.Value) bool { return v != nil }) {
			continue
		}
		b.Source = caller.Join(n.Source)
		for i, gradient := range s.differentiate() {
			add(s.operands[i], gradient)
		}
	}
	b.Source = caller
	return lookUp(wrt)
}

func record(floor int, outputs, wrt []*ir.Value) *tape {
	t := &tape{floor: floor, varies: map[any]bool{}}
	for _, v := range wrt {
		if v.Data() != nil && !t.varies[key(v)] {
			t.constants = append(t.constants, v)
		}
		t.varies[key(v)] = true
	}
	for _, n := range ancestors(floor, outputs) {
		if slices.ContainsFunc(t.operands(n), t.isActive) {
			t.nodes = append(t.nodes, n)
			for _, v := range n.Results {
				t.varies[v] = true
			}
		}
	}
	return t
}

// ancestors returns the nodes that the values depend on, in order.
func ancestors(floor int, values []*ir.Value) []*ir.Node {
	var nodes []*ir.Node
	seen := map[*ir.Node]bool{}
	for work := slices.Clone(values); len(work) > 0; work = work[1:] {
		if v := work[0]; v.ID >= floor && !seen[v.Node] {
			seen[v.Node], nodes, work = true, append(nodes, v.Node), append(work, v.Node.Args...)
		}
	}
	slices.SortFunc(nodes, func(m, n *ir.Node) int { return cmp.Compare(m.Results[0].ID, n.Results[0].ID) })
	return nodes
}

// isActive reports whether the gradient of v is of any use.
func (t *tape) isActive(v *ir.Value) bool {
	return v.DType.IsFloat() && v.ID >= t.floor && t.varies[key(v)]
}

// operands returns those of n, and then the constants of interest that its subgraphs hold.
func (t *tape) operands(n *ir.Node) []*ir.Value {
	operands := slices.Clip(n.Args)
	if _, ok := n.Op.(ir.Control); ok {
		for _, constant := range t.constants {
			if held := heldBy(n, constant.Data()); held != nil {
				// The copy stands for the constant at the place of n, which is inside the tape.
				operands = append(operands, &ir.Value{Type: held.Type, Node: held.Node, ID: n.Results[0].ID})
			}
		}
	}
	return operands
}

// heldBy returns a constant with the given data that n is, or that its subgraphs hold, or else nil.
func heldBy(n *ir.Node, data *ir.Data) *ir.Value {
	switch op := n.Op.(type) {
	case ir.Constant:
		if op.Data == data {
			return n.Results[0]
		}
	case ir.Control:
		for _, g := range op.Subgraphs() {
			for _, inner := range g.Nodes {
				if v := heldBy(inner, data); v != nil {
					return v
				}
			}
		}
	}
	return nil
}

func each(values []*ir.Value, f func(*ir.Value) *ir.Value) []*ir.Value {
	results := make([]*ir.Value, len(values))
	for i, v := range values {
		results[i] = f(v)
	}
	return results
}

func widen(b *ir.Builder, v *ir.Value) *ir.Value { return b.Cast(v, elem.Computed(v.DType)) }

// orZeros returns the gradient of v, written out if it is nil.
func orZeros(b *ir.Builder, gradient, v *ir.Value) *ir.Value {
	if gradient != nil {
		return gradient
	}
	return b.Broadcast(b.Number(elem.Computed(v.DType), 0), v.Shape)
}
