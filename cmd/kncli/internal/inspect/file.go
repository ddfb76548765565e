package inspect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kn/kn/cmd/kncli/internal/drawing"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// A fileLister lists one graph of a file as it is written.
type fileLister struct {
	missing   map[string]bool
	typeOf    func(name string) ir.Type // nil within a subgraph or a function
	constants map[string]string         // "" for a name that hides one of an outer graph
	outer     *fileLister
}

func listFile(m *sample.Model) *Listing {
	missing := map[string]bool{}
	for _, name := range m.File.Missing {
		name, _, _ = strings.Cut(name, " (opset ")
		missing[name] = true
	}
	// A file need not be sorted, and the importer has sorted all that matters.
	g, sorted := *m.File.Graph, map[*onnxpb.Node]bool{}
	for _, n := range m.Nodes {
		sorted[n] = true
	}
	unused := slices.DeleteFunc(slices.Clone(g.Nodes), func(n *onnxpb.Node) bool { return sorted[n] })
	g.Nodes = slices.Concat(m.Nodes, unused)
	l := (&fileLister{missing: missing, typeOf: importedTypes(m, newLister(m))}).graph(&g)
	l.title = titled("the graph in the file", m, m.Varies)
	for _, f := range m.File.Functions {
		asGraph := &onnxpb.Graph{Nodes: f.Nodes, Inputs: infos(f.Inputs), Outputs: infos(f.Outputs)}
		body := (&fileLister{missing: missing}).graph(asGraph)
		body.title = "body"
		l.nodes = append(l.nodes, node{
			op: "function " + joined(".", f.Domain, f.Name), origin: f.Overload, style: drawing.Control, bodies: []*Listing{body},
		})
	}
	return l
}

func infos(names []string) []onnxpb.ValueInfo {
	infos := make([]onnxpb.ValueInfo, len(names))
	for i, name := range names {
		infos[i].Name = name
	}
	return infos
}

func operatorOf(n *onnxpb.Node) string { return joined(".", n.Domain, n.Op) }

func (f *fileLister) graph(g *onnxpb.Graph) *Listing {
	l := &Listing{}
	f.constants = map[string]string{}
	for _, t := range g.Initializers {
		f.constants[t.Name] = tensorText(t)
	}
	for _, t := range g.SparseInitializers {
		f.constants[t.Values.Name] = sparseText(t)
	}
	for _, in := range g.Inputs {
		if f.constants[in.Name] == "" {
			l.inputs, f.constants[in.Name] = append(l.inputs, f.value(in)), ""
		}
	}
	for _, n := range g.Nodes {
		if operatorOf(n) == "Constant" && len(n.Outputs) == 1 && len(n.Attributes) == 1 {
			f.constants[n.Outputs[0]] = attributeText(n.Attributes[0])
		} else {
			l.nodes = append(l.nodes, f.node(n))
		}
	}
	for _, out := range g.Outputs {
		l.outputs = append(l.outputs, output{f.value(out), f.operand(out.Name)})
	}
	return l
}

func (f *fileLister) value(info onnxpb.ValueInfo) value {
	var imported ir.Type
	if f.typeOf != nil {
		imported = f.typeOf(info.Name)
	}
	return value{info.Name, portOf(info, imported).typeText()}
}

func (f *fileLister) operand(name string) operand {
	for ; f != nil; f = f.outer {
		if constant, found := f.constants[name]; found {
			return operand{name, constant}
		}
	}
	return operand{name: name}
}

func (f *fileLister) node(n *onnxpb.Node) node {
	listed := node{op: operatorOf(n), origin: n.Name, style: styleOf(n.Op)}
	for _, name := range n.Inputs {
		listed.operands = append(listed.operands, f.operand(name))
	}
	for _, a := range n.Attributes {
		if a.Graph == nil {
			listed.attributes = append(listed.attributes, a.Name+"="+attributeText(a))
			continue
		}
		body := (&fileLister{missing: f.missing, outer: f}).graph(a.Graph)
		body.title, listed.bodies, listed.style = a.Name, append(listed.bodies, body), drawing.Control
	}
	for _, name := range n.Outputs {
		if name != "" {
			listed.results, f.constants[name] = append(listed.results, f.value(onnxpb.ValueInfo{Name: name})), ""
		}
	}
	if f.missing[listed.op] {
		listed.style, listed.notes = drawing.Faulty, []string{"(unsupported)"}
	}
	return listed
}

func attributeText(a *onnxpb.Attribute) string {
	switch {
	case a.Reference != "":
		return "@" + a.Reference
	case a.Tensor != nil:
		return tensorText(a.Tensor)
	case a.Sparse != nil:
		return sparseText(a.Sparse)
	}
	switch a.Kind {
	case onnxpb.FloatKind:
		return fmt.Sprint(a.Float)
	case onnxpb.IntKind:
		return fmt.Sprint(a.Int)
	case onnxpb.StringKind:
		return strconv.Quote(a.String)
	case onnxpb.FloatsKind:
		return listText("%v", a.Floats)
	case onnxpb.IntsKind:
		return listText("%v", a.Ints)
	case onnxpb.StringsKind:
		return listText("%q", a.Strings)
	}
	return "(" + a.Kind.String() + ")"
}

// fewElements is the length of the longest list that is shown.
const fewElements = 8

func listText[T any](verb string, items []T) string {
	if len(items) > fewElements {
		return fmt.Sprintf("(%d values)", len(items))
	}
	return fmt.Sprintf(verb, items)
}

func sparseText(t *onnxpb.SparseTensor) string { return fmt.Sprint("sparse ", t.Dims) }

func tensorText(t *onnxpb.Tensor) string {
	if t.Err != nil {
		return fmt.Sprintf("(%v)", t.Err)
	}
	return constantText(ir.Type{DType: t.DType, Shape: shape.FromInts(t.Dims)}, t.Held)
}
