package ir

import (
	"fmt"
	"sync/atomic"

	"github.com/kn/kn/shape"
)

// serials numbers the symbols that nodes define. They are unique in the process, so that graphs can be nested and
// joined without any clash.
var serials atomic.Uint64

// NewSymbol returns a symbol that no graph uses yet, with a name that starts with hint.
func NewSymbol(hint string) shape.Size {
	return shape.Symbol(fmt.Sprintf("%s#%d", hint, serials.Add(1)))
}

// EachSize visits every size that n mentions, within its subgraphs too.
func (n *Node) EachSize(visit func(shape.Size)) {
	for _, v := range n.Results {
		for _, size := range v.Shape {
			visit(size)
		}
	}
	if loop, ok := n.Op.(Loop); ok {
		visit(loop.Trips)
	}
	switch op := n.Op.(type) {
	case Control:
		for _, g := range op.Subgraphs() {
			g.EachSize(visit)
		}
	case SizedOp:
		op.MapSizes(func(size shape.Size) shape.Size { visit(size); return size })
	}
}

// EachSize visits every size that the nodes and checks of g mention.
func (g *Graph) EachSize(visit func(shape.Size)) {
	for _, n := range g.Nodes {
		n.EachSize(visit)
	}
	for _, c := range g.Checks {
		visit(c.A)
		visit(c.B)
	}
}

// SymbolNames remembers the symbols in each size, which take long to find.
type SymbolNames map[shape.Size][]string

// In returns the names of the symbols in a size.
func (known SymbolNames) In(size shape.Size) []string {
	if _, fixed := size.Int(); fixed {
		return nil
	}
	names, ok := known[size]
	if !ok {
		names = size.Symbols()
		known[size] = names
	}
	return names
}

// definers returns the node that defines each symbol. It is empty for a graph without control flow.
func definers(nodes []*Node) map[string]*Node {
	var found map[string]*Node
	for _, n := range nodes {
		control, ok := n.Op.(Control)
		if !ok {
			continue
		}
		for _, symbol := range control.Defines() {
			if found == nil {
				found = map[string]*Node{}
			}
			name, _ := symbol.Name()
			found[name] = n
		}
	}
	return found
}

// definitionKeeper returns a function that marks, as needed, the nodes which define the symbols in a size.
// It returns nil if no node defines any.
func (g *Graph) definitionKeeper(needed []bool) func(shape.Size) {
	defined, names := definers(g.Nodes), SymbolNames{}
	if len(defined) == 0 {
		return nil
	}
	return func(size shape.Size) {
		for _, name := range names.In(size) {
			if n := defined[name]; n != nil {
				needed[n.Results[0].ID] = true
			}
		}
	}
}

// renameDefined maps every symbol that is defined within g to a new one.
func (g *Graph) renameDefined(symbols map[string]shape.Size) {
	rename := func(defined []shape.Size) {
		for _, symbol := range defined {
			name, _ := symbol.Name()
			symbols[name] = NewSymbol("n")
		}
	}
	for _, n := range g.Nodes {
		if loop, ok := n.Op.(Loop); ok {
			rename(loop.Varying)
		}
		if control, ok := n.Op.(Control); ok {
			rename(control.Defines())
			for _, subgraph := range control.Subgraphs() {
				subgraph.renameDefined(symbols)
			}
		}
	}
}

// substitution returns a function that replaces symbols.
func substitution(symbols map[string]shape.Size) func(shape.Size) shape.Size {
	return func(s shape.Size) shape.Size {
		if _, fixed := s.Int(); fixed || len(symbols) == 0 {
			return s
		}
		return s.Substitute(symbols)
	}
}

// mapSizes returns a copy of g with f applied to every size.
func (g *Graph) mapSizes(f func(shape.Size) shape.Size) *Graph {
	var b Builder
	args := make([]*Value, len(g.Inputs))
	for i, p := range g.Inputs {
		args[i] = b.Input(p.Name, Type{p.Value.DType, mapSizes(p.Value.Shape, f)})
	}
	for i, v := range b.splice(g, args, f, b.ApplyAll) {
		b.Output(g.Outputs[i].Name, v)
	}
	return b.Graph()
}
