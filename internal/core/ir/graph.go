// Package ir is the graph as the engine sees it: nodes, their type rules, a builder, a verifier and a text form.
//
// A graph is append-only SSA. Nodes stand in an order in which they can run, and none changes once it is added:
// a pass builds a new graph with [Rewrite].
package ir

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/shape"
)

// Type is the element type and symbolic shape of a value.
type Type struct {
	DType dtype.Type
	Shape shape.Shape
}

// Rank returns the number of axes.
func (t Type) Rank() int { return len(t.Shape) }

// Equal reports whether the types are known to be the same.
func (t Type) Equal(u Type) bool { return t.DType == u.DType && t.Shape.Equal(u.Shape) }

func (t Type) String() string { return t.DType.String() + t.Shape.String() }

// A Value is one result of a node.
type Value struct {
	Type
	Node *Node
	ID   int // below Graph.ValueCount, so that tables of values can be slices
}

// A Node applies an operation to earlier values.
type Node struct {
	Op      Op
	Args    []*Value
	Results []*Value
	Source  *Source

	enclosed bool // made in a [Region] that has ended
}

// Subgraphs returns the graphs that n runs, which only a [Control] has.
func (n *Node) Subgraphs() []*Graph {
	if control, ok := n.Op.(Control); ok {
		return control.Subgraphs()
	}
	return nil
}

// An Op is an operation with its attributes, held by value and never modified.
type Op interface {
	// String returns the name and every attribute.
	String() string
	// Infer returns the result types. It fails on bad operands, and tells c what must hold of their sizes.
	Infer(c *Checks, args []Type) []Type
}

// A SizedOp has sizes among its attributes.
type SizedOp interface {
	Op
	// MapSizes returns a copy with f applied to each size.
	MapSizes(f func(shape.Size) shape.Size) Op
}

// A Composite is an operation defined by a body of simpler ones, built from its attributes alone.
// A backend that has no kernel for it runs the body.
type Composite interface {
	Op
	Body(b *Builder, args []*Value) []*Value
}

// A Port is a named input or output.
type Port struct {
	Name  string
	Value *Value
}

// A Graph is a function from inputs to outputs.
type Graph struct {
	Inputs     []Port
	Outputs    []Port
	Nodes      []*Node
	Checks     []Check // what must hold of the symbols, beyond what the input shapes say
	ValueCount int

	settled map[Condition]bool // if a rewrite made the graph: what the next need not try to prove again
}

// Live returns the input nodes and the nodes that the outputs depend on, in order. A node that defines a symbol is
// also live if a live node or a check mentions that symbol.
func (g *Graph) Live() []*Node {
	needed := make([]bool, g.ValueCount)
	for _, p := range g.Inputs {
		needed[p.Value.ID] = true
	}
	for _, p := range g.Outputs {
		needed[p.Value.ID] = true
	}
	keepDefinitions := g.definitionKeeper(needed)
	for i := 0; keepDefinitions != nil && i < len(g.Checks); i++ {
		keepDefinitions(g.Checks[i].A)
		keepDefinitions(g.Checks[i].B)
	}
	live := make([]*Node, len(g.Nodes))
	first := len(live)
	for i := len(g.Nodes) - 1; i >= 0; i-- {
		n, used := g.Nodes[i], false
		for _, v := range n.Results {
			used = used || needed[v.ID]
		}
		if used {
			first--
			live[first] = n
			for _, arg := range n.Args {
				needed[arg.ID] = true
			}
			if keepDefinitions != nil {
				n.EachSize(keepDefinitions)
			}
		}
	}
	return live[first:]
}

// Uses lists, by value ID, the live nodes that read a value: once for each operand, with nil for a graph output.
type Uses [][]*Node

// Uses returns the readers of every value.
func (g *Graph) Uses() Uses {
	uses := make(Uses, g.ValueCount)
	for _, n := range g.Live() {
		for _, arg := range n.Args {
			uses[arg.ID] = append(uses[arg.ID], n)
		}
	}
	for _, p := range g.Outputs {
		uses[p.Value.ID] = append(uses[p.Value.ID], nil)
	}
	return uses
}

// SoleReader returns the node that alone reads v, or nil if there are several or v is an output.
func (u Uses) SoleReader(v *Value) *Node {
	readers := u[v.ID]
	if len(readers) == 0 {
		return nil
	}
	for _, n := range readers[1:] {
		if n != readers[0] {
			return nil
		}
	}
	return readers[0]
}

// TypesOf returns the type of each value.
func TypesOf(values []*Value) []Type {
	types := make([]Type, len(values))
	for i, v := range values {
		types[i] = v.Type
	}
	return types
}
