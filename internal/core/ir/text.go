package ir

import (
	"fmt"
	"strings"
)

// String lists the live nodes, one to a line. The form is for people, and may change.
func (g *Graph) String() string {
	var text strings.Builder
	for _, n := range g.Live() {
		fmt.Fprintln(&text, n)
		for _, subgraph := range n.Subgraphs() {
			fmt.Fprintf(&text, "{\n\t%s\n}\n", strings.ReplaceAll(strings.TrimSpace(subgraph.String()), "\n", "\n\t"))
		}
	}
	for _, p := range g.Outputs {
		fmt.Fprintf(&text, "output %q %%%d\n", p.Name, p.Value.ID)
	}
	return text.String()
}

func (n *Node) String() string {
	var text strings.Builder
	for _, v := range n.Results {
		fmt.Fprintf(&text, "%%%d:%v ", v.ID, v.Type)
	}
	fmt.Fprint(&text, "= ", n.Op)
	for _, v := range n.Args {
		fmt.Fprintf(&text, " %%%d", v.ID)
	}
	return text.String()
}

// Name returns the name of op without its attributes.
func Name(op Op) string {
	if _, ok := op.(Fused); ok {
		return "fused"
	}
	name, _, _ := strings.Cut(op.String(), " ")
	return strings.TrimSuffix(name, "?")
}
