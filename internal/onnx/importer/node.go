package importer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// A node is one ONNX node that is being lowered. It notes which inputs and attributes have been read, because one
// that is not would be a meaning that is lost.
type node struct {
	*importer
	proto  *onnxpb.Node
	inputs []value // nil for one that is left out

	inputsRead, attributesRead []bool
}

// A lowering builds the results of a node. It may give more than the node has, and nil for one that is not wanted.
type lowering func(n *node) []value

// single is the lowering of an operator that gives one tensor.
func single(f func(n *node) *ir.Value) lowering {
	return func(n *node) []value { return []value{f(n)} }
}

// several is the lowering of an operator that gives tensors.
func several(f func(n *node) []*ir.Value) lowering {
	return func(n *node) (results []value) {
		for _, v := range f(n) {
			if results = append(results, nil); v != nil {
				results[len(results)-1] = v
			}
		}
		return results
	}
}

func sourceOf(proto *onnxpb.Node) *ir.Source {
	return ir.NewSource(fmt.Sprintf("%s %q", proto.Op, cmp.Or(proto.Name, cmp.Or(proto.Outputs...))))
}

func (im *importer) newNode(proto *onnxpb.Node, inputs []value) *node {
	return &node{
		importer: im, proto: proto, inputs: inputs,
		inputsRead: make([]bool, len(inputs)), attributesRead: make([]bool, len(proto.Attributes)),
	}
}

func (im *importer) importNode(proto *onnxpb.Node) {
	n := im.newNode(proto, make([]value, len(proto.Inputs)))
	source := sourceOf(proto)
	im.Source = source
	defer im.enterNode(proto)()
	err := ir.Try(func() {
		for i, name := range proto.Inputs {
			if name != "" {
				n.inputs[i] = im.lookUp(name)
			}
		}
		results := im.loweringOf(proto)(n)
		n.checkAllRead()
		n.defineOutputs(results)
	})
	if err != nil {
		ir.Failf("%v%s: %w", source, n.describeInputs(), err)
	}
}

func (n *node) checkAllRead() {
	for i, read := range n.inputsRead {
		if !read && n.inputs[i] != nil {
			unsupportedf("input %d (%q) has no meaning here", i, n.proto.Inputs[i])
		}
	}
	for i, read := range n.attributesRead {
		if !read {
			unsupportedf("the attribute %q is unknown, or has no meaning here", n.proto.Attributes[i].Name)
		}
	}
}

func (n *node) defineOutputs(results []value) {
	for i, name := range n.proto.Outputs {
		if name == "" {
			continue
		}
		if i >= len(results) || results[i] == nil {
			ir.Failf("it has no output %d (%q)", i, name)
		}
		if tensor, ok := results[i].(*ir.Value); ok {
			ir.Must(0, n.model.limits.CheckRank(tensor.Rank()))
			results[i] = n.simplified(tensor)
		}
		n.scope.define(name, results[i])
	}
}

func (n *node) describeInputs() string {
	const shown = 6
	var types []string
	for _, v := range n.inputs {
		if len(types) == shown {
			types = append(types, "...")
			break
		}
		if v != nil {
			types = append(types, v.String())
		}
	}
	if len(types) == 0 {
		return ""
	}
	return " of " + strings.Join(types, ", ")
}

// has reports whether an input is given.
func (n *node) has(i int) bool { return i < len(n.inputs) && n.inputs[i] != nil }

// wants reports whether an output has a name.
func (n *node) wants(i int) bool { return i < len(n.proto.Outputs) && n.proto.Outputs[i] != "" }

// operand returns an input of any kind, which must be given.
func (n *node) operand(i int) value {
	if !n.has(i) {
		ir.Failf("input %d is missing", i)
	}
	n.inputsRead[i] = true
	return n.inputs[i]
}

// in returns an input that must be given, and be a tensor.
func (n *node) in(i int) *ir.Value { return asTensor(n.operand(i), fmt.Sprint("input ", i)) }

// optional returns an input, or nil if it is left out.
func (n *node) optional(i int) *ir.Value {
	if !n.has(i) {
		return nil
	}
	return n.in(i)
}

// all returns the inputs, of which there must be at least one.
func (n *node) all() []*ir.Value {
	values := make([]*ir.Value, max(len(n.inputs), 1))
	for i := range values {
		values[i] = n.in(i)
	}
	return values
}

// ranked returns an input that must have the given rank.
func (n *node) ranked(i, rank int) *ir.Value {
	if n.in(i).Rank() != rank {
		ir.Failf("input %d must have rank %d", i, rank)
	}
	return n.in(i)
}

// atLeastRanked returns an input that must have the given rank or a higher one.
func (n *node) atLeastRanked(i, rank int) *ir.Value {
	if n.in(i).Rank() < rank {
		ir.Failf("input %d must have a rank of at least %d", i, rank)
	}
	return n.in(i)
}

// scalar returns an input of one element, with no axes. Exporters often give such an input one axis.
func (n *node) scalar(i int) *ir.Value { return n.Reshape(n.in(i), nil) }
