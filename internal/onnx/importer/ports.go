package importer

import (
	"fmt"
	"math"
	"slices"

	"github.com/kn/kn/internal/onnx/onnxpb"
)

// Metadata returns what the file says about itself.
func (m *Model) Metadata() onnxpb.Metadata { return m.proto.Metadata }

// Labels returns, by output, the classes that a ZipMap gives to its columns.
func (m *Model) Labels() map[string][]string {
	labels, copies := map[string][]string{}, map[string]string{}
	for _, n := range m.proto.Graph.Nodes {
		if len(n.Inputs) != 1 || len(n.Outputs) != 1 {
			continue
		}
		if n.Op == "Identity" {
			copies[n.Outputs[0]] = n.Inputs[0]
		}
		for i := 0; n.Op == "ZipMap" && i < len(n.Attributes); i++ {
			labels[n.Outputs[0]] = slices.Concat(labels[n.Outputs[0]], n.Attributes[i].Strings)
			for _, class := range n.Attributes[i].Ints {
				labels[n.Outputs[0]] = append(labels[n.Outputs[0]], fmt.Sprint(class))
			}
		}
	}
	for i := 0; len(labels) > 0 && i < len(m.proto.Graph.Outputs); i++ {
		output := m.proto.Graph.Outputs[i].Name
		for name, steps := output, 0; labels[output] == nil && name != "" && steps <= len(copies); name, steps = copies[name], steps+1 {
			labels[output] = labels[name]
		}
	}
	return labels
}

// keepsNaN are operators through which a NaN stays a NaN, and spoils no other element.
var keepsNaN = []string{
	"ArrayFeatureExtractor", "Concat", "FeatureVectorizer", "Flatten", "Gather", "Identity", "Reshape", "Scaler", "Slice",
	"Squeeze", "Transpose", "Unsqueeze",
}

// TakesMissing returns the inputs in which NaN means a missing value: every way from them leads to an operator that
// gives it that meaning.
func (m *Model) TakesMissing() map[string]bool {
	g, readers := m.proto.Graph, map[string][]*onnxpb.Node{}
	if !slices.ContainsFunc(g.Nodes, handlesNaN) {
		return nil
	}
	verdicts := map[string]bool{}
	for _, n := range g.Nodes {
		for _, name := range namesRead(n) {
			readers[name] = append(readers[name], n)
		}
	}
	returned := namesOf(g.Outputs)
	// Files list their nodes in order. In one that does not, some inputs are only taken to have no missing values.
	judge := func(name string) {
		spoils := func(n *onnxpb.Node) bool {
			passes := slices.Contains(keepsNaN, n.Op) || n.Op == "Cast" && castsToFloat(n)
			return !handlesNaN(n) && (!passes || len(n.Outputs) != 1 || !verdicts[n.Outputs[0]])
		}
		verdicts[name] = len(readers[name]) > 0 && !slices.ContainsFunc(readers[name], spoils) && !slices.Contains(returned, name)
	}
	for _, n := range slices.Backward(g.Nodes) {
		for _, name := range n.Outputs {
			judge(name)
		}
	}
	for _, name := range namesOf(g.Inputs) {
		judge(name)
	}
	return verdicts
}

func handlesNaN(n *onnxpb.Node) bool {
	return slices.ContainsFunc(n.Attributes, func(a *onnxpb.Attribute) bool {
		return n.Op == "Imputer" && a.Name == "replaced_value_float" && math.IsNaN(float64(a.Float)) ||
			a.Name == "nodes_missing_value_tracks_true" && slices.Contains(a.Ints, 1)
	})
}

func castsToFloat(n *onnxpb.Node) bool {
	return slices.ContainsFunc(n.Attributes, func(a *onnxpb.Attribute) bool {
		to, _ := onnxpb.DataType(a.Int).DType()
		return a.Name == "to" && to.IsFloat()
	})
}
