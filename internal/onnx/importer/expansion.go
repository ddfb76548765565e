package importer

import (
	"cmp"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// An expansion is what some nodes amount to, once each call is replaced by its function's body.
type expansion struct {
	nodes int
	bytes int64 // a lower bound on the memory that importing them takes
}

func (e expansion) plus(other expansion) expansion {
	return expansion{e.nodes + other.nodes, e.bytes + other.bytes}
}

func expansionOf(n *onnxpb.Node) expansion {
	const bytesPerEntry = 16
	entries := len(n.Inputs) + len(n.Outputs) + len(n.Attributes)
	for _, a := range n.Attributes {
		entries += len(a.Ints) + len(a.Floats) + len(a.Strings)
	}
	return expansion{1, bytesPerEntry * int64(entries)}
}

// checkExpansion refuses calls that stand for too much, before anything is built.
func (m *Model) checkExpansion() {
	bodies := map[*onnxpb.Function]expansion{}
	var expand func(nodes []*onnxpb.Node, opset, depth int) expansion
	expand = func(nodes []*onnxpb.Node, opset, depth int) (total expansion) {
		ir.Must(0, m.limits.CheckNesting(depth))
		for _, n := range nodes {
			total = total.plus(expansionOf(n))
			if f := m.functionOf(n, opset); f != nil {
				if _, seen := bodies[f]; !seen {
					bodies[f] = expansion{} // a function that calls itself is refused when the call is imported
					bodies[f] = expand(f.Nodes, m.opsetOf(f), depth+1)
				}
				total = total.plus(bodies[f])
			}
			for _, g := range subgraphs(n) {
				total = total.plus(expand(g.Nodes, opset, depth+1))
			}
			ir.Must(0, cmp.Or(m.limits.CheckNodes(total.nodes), m.limits.CheckMemory("the graph", total.bytes)))
		}
		return total
	}
	expand(m.proto.Graph.Nodes, m.opset, 0)
}
