package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// cutAt makes the named values the outputs of g, and drops the nodes that they do not depend on.
func cutAt(g *onnxpb.Graph, names []string) {
	values := valueNames(g)
	outputs := make([]onnxpb.ValueInfo, len(names))
	for i, name := range names {
		if _, found := slices.BinarySearch(values, name); !found {
			ir.Failf("the main graph has no value named %q%s", name, hintFor(name, g, values))
		}
		outputs[i].Name = name
		if own := slices.IndexFunc(g.Outputs, func(out onnxpb.ValueInfo) bool { return out.Name == name }); own >= 0 {
			outputs[i] = g.Outputs[own]
		}
	}
	g.Nodes, g.Outputs = schedule(g.Nodes, names, &scope{}), outputs
}

// valueNames returns, sorted, all that g defines.
func valueNames(g *onnxpb.Graph) []string {
	names := slices.DeleteFunc(definedNames(g), func(name string) bool { return name == "" })
	slices.Sort(names)
	return slices.Compact(names)
}

// hintFor helps those who gave the name of a node, or a part of a name.
func hintFor(name string, g *onnxpb.Graph, values []string) string {
	if i := slices.IndexFunc(g.Nodes, func(n *onnxpb.Node) bool { return n.Name == name }); i >= 0 && name != "" {
		return fmt.Sprintf(": that is a node, whose values are %q", g.Nodes[i].Outputs)
	}
	const shown = 5
	similar := slices.DeleteFunc(values, func(value string) bool {
		return !strings.Contains(strings.ToLower(value), strings.ToLower(name))
	})
	if len(similar) == 0 {
		return ""
	}
	return fmt.Sprintf(": similar names include %q", similar[:min(len(similar), shown)])
}
