package importer

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// schedule returns the nodes that the outputs depend on, each after those that it reads, and otherwise in the order
// of the file.
func schedule(nodes []*onnxpb.Node, outputs []string, s *scope) []*onnxpb.Node {
	makers, reads := map[string]int{}, make([][]string, len(nodes))
	for i, n := range nodes {
		reads[i] = namesRead(n)
		for _, name := range n.Outputs {
			if _, twice := makers[name]; twice || name != "" && s.values[name] != nil {
				ir.Failf("the value %q is defined twice", name)
			}
			if name != "" {
				makers[name] = i
			}
		}
	}
	needed := map[string]bool{}
	for _, name := range outputs {
		needed[name] = true
	}
	var live []*onnxpb.Node
	for _, i := range slices.Backward(sortNodes(reads, makers)) {
		if slices.ContainsFunc(nodes[i].Outputs, func(name string) bool { return needed[name] }) {
			live = append(live, nodes[i])
			for _, name := range reads[i] {
				needed[name] = true
			}
		}
	}
	slices.Reverse(live)
	return live
}

// sortNodes is a depth-first search with a stack of its own, because a graph may be one very long chain.
func sortNodes(reads [][]string, makers map[string]int) (order []int) {
	const unseen, onPath, placed = 0, 1, 2
	state, next := make([]uint8, len(reads)), make([]int, len(reads))
	for root := range reads {
		if state[root] != unseen {
			continue
		}
		for path := []int{root}; len(path) > 0; {
			i := path[len(path)-1]
			if state[i] = onPath; next[i] == len(reads[i]) {
				state[i], order, path = placed, append(order, i), path[:len(path)-1]
				continue
			}
			name := reads[i][next[i]]
			next[i]++
			switch maker, made := makers[name]; {
			case made && state[maker] == onPath:
				ir.Failf("the graph has a cycle through the value %q", name)
			case made && state[maker] == unseen:
				path = append(path, maker)
			}
		}
	}
	return order
}

func subgraphs(n *onnxpb.Node) (graphs []*onnxpb.Graph) {
	for _, a := range n.Attributes {
		if a.Graph != nil {
			graphs = append(graphs, a.Graph)
		}
	}
	return graphs
}

// namesRead returns the inputs of n, and what its subgraphs take from the graphs around them.
func namesRead(n *onnxpb.Node) []string {
	names := slices.DeleteFunc(slices.Clone(n.Inputs), func(name string) bool { return name == "" })
	for _, g := range subgraphs(n) {
		names = append(names, freeNames(g)...)
	}
	return names
}

// definedNames returns the names of the inputs and weights of g, and of its nodes' results.
func definedNames(g *onnxpb.Graph) []string {
	names := append(namesOf(g.Inputs), g.WeightNames()...)
	for _, n := range g.Nodes {
		names = append(names, n.Outputs...)
	}
	return names
}

// freeNames returns, once each, the names that g uses but does not define.
func freeNames(g *onnxpb.Graph) (free []string) {
	seen, used := map[string]bool{}, namesOf(g.Outputs)
	for _, name := range definedNames(g) {
		seen[name] = true
	}
	for _, n := range g.Nodes {
		used = append(used, namesRead(n)...)
	}
	for _, name := range used {
		if !seen[name] {
			free, seen[name] = append(free, name), true
		}
	}
	return free
}
