package importer

import (
	"cmp"
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// A functionName identifies a function of the model.
type functionName struct{ domain, name, overload string }

func indexFunctions(functions []*onnxpb.Function) map[functionName]*onnxpb.Function {
	index := map[functionName]*onnxpb.Function{}
	for _, f := range functions {
		index[functionName{f.Domain, f.Name, f.Overload}] = f
	}
	return index
}

// functionOf returns the function of the model that a node calls, or nil. ONNX's own operators come first.
func (m *Model) functionOf(n *onnxpb.Node, opset int) *onnxpb.Function {
	if op, own := m.operatorOf(n, opset); n.Domain == "" && op.isIn(own) {
		return nil
	}
	return m.functions[functionName{n.Domain, n.Op, n.Overload}]
}

// opsetOf returns the version of the default domain in the body of f.
func (m *Model) opsetOf(f *onnxpb.Function) int {
	return cmp.Or(ir.Must(defaultOpset(f.Opsets)), m.opset)
}

func (im *importer) loweringOf(n *onnxpb.Node) lowering {
	if f := im.model.functionOf(n, im.opset); f != nil {
		return func(n *node) []value { return n.call(f) }
	}
	op, _ := im.model.operatorOf(n, im.opset)
	return op.lower
}

// call imports the body of a function in place of the node.
func (n *node) call(f *onnxpb.Function) []value {
	if slices.Contains(n.calls, f) {
		ir.Failf("the function %q calls itself", f.Name)
	}
	c := call{map[string]*onnxpb.Attribute{}, map[string]bool{}}
	for _, a := range f.Defaults {
		c.attributes[a.Name] = a
	}
	for _, a := range n.proto.Attributes {
		if c.attributes[a.Name] != nil || slices.Contains(f.Attributes, a.Name) {
			c.attributes[a.Name] = n.attribute(a.Name, a.Kind)
		}
	}
	inner := &scope{values: map[string]value{}}
	for i, name := range f.Inputs {
		if c.omitted[name] = !n.has(i); n.has(i) {
			inner.define(name, n.operand(i))
		}
	}
	outer, opset := n.scope, n.opset
	defer func() { n.scope, n.opset, n.calls = outer, opset, n.calls[:len(n.calls)-1] }()
	n.scope, n.opset, n.calls = inner, n.model.opsetOf(f), append(n.calls, f)
	var wanted []string
	for i, name := range f.Outputs {
		if n.wants(i) {
			wanted = append(wanted, name)
		}
	}
	n.importNodes(c.specialise(f.Nodes), wanted)
	results := make([]value, len(f.Outputs))
	for i, name := range f.Outputs {
		results[i] = inner.values[name]
	}
	return results
}

// A call is what one use of a function gives its body, besides values.
type call struct {
	attributes map[string]*onnxpb.Attribute
	omitted    map[string]bool // inputs
}

// specialise returns a copy of the nodes with references to attributes resolved, and omitted inputs left out.
func (c call) specialise(nodes []*onnxpb.Node) []*onnxpb.Node {
	copies := make([]*onnxpb.Node, len(nodes))
	for i, original := range nodes {
		n := *original
		n.Inputs, n.Attributes, copies[i] = slices.Clone(n.Inputs), nil, &n
		for j, name := range n.Inputs {
			if c.omitted[name] {
				n.Inputs[j] = ""
			}
		}
		for _, stated := range original.Attributes {
			a := *stated
			switch given := c.attributes[a.Reference]; {
			case a.Reference != "" && given == nil:
				continue
			case a.Reference != "":
				a, a.Name = *given, stated.Name
			case a.Graph != nil:
				g := *a.Graph
				g.Nodes, a.Graph = c.specialise(g.Nodes), &g
			}
			n.Attributes = append(n.Attributes, &a)
		}
	}
	return copies
}
