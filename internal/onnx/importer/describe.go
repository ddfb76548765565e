package importer

import (
	"errors"

	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/internal/onnx/files"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// A Description gives tools more of a file than package onnx promises: what the file says, and which value of the graph
// each of its nodes became.
type Description struct {
	*onnxpb.Model
	// Missing lists the operators that kn lacks, sorted.
	Missing []string
	// Inputs are those that every run needs, and Optional the others. Any that cannot be fed are left out.
	Inputs, Optional []variant.Port
	// Import builds as much of the graph as it can. The example gives no size and no value, or every size and small input.
	Import func(variant.Example) *Import
}

// An Import is what became of a file.
type Import struct {
	// Graph is nil unless the whole model was imported.
	Graph  *ir.Graph
	Guards []variant.Guard
	// Presumed are further guards, on sizes, that were taken to hold unless the example said otherwise.
	Presumed []variant.Guard
	// NeedsExample says that the graph depends on the inputs, and that the example lacked them.
	NeedsExample bool
	// Probe, unless nil, is the graph that gives the answer which the example lacked.
	Probe *variant.Variant
	// Problems are the errors, apart from [Description.Missing], of the inputs and of the nodes whose operands were imported.
	Problems []error

	Inputs []ir.Port
	// Values holds, by name, the tensors of the outermost graph that were imported.
	Values map[string]*ir.Value
	// Nodes are the nodes of the outermost graph that the outputs depend on, each after those that it reads.
	Nodes []*onnxpb.Node
}

// Describe reads the named file, even one that kn cannot run.
func Describe(path string, bounds quota.Limits) (*Description, error) {
	file, err := files.OnDisk(path, bounds)
	if err != nil {
		return nil, err
	}
	m, err := decode(file, bounds)
	if err != nil {
		return nil, file.Blame(err)
	}
	var tooNew error
	if m.opset, tooNew = defaultOpset(m.proto.Opsets); tooNew != nil {
		m.opset = NewestOpset
	}
	err = m.checkOperators()
	missing, isMissing := errors.AsType[MissingOperators](err)
	if !isMissing && tooNew == nil {
		tooNew = err // of a function
	}
	if err := ir.Try(m.checkExpansion); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, file.Blame(err)
	}
	build := func(example variant.Example) *Import {
		if !isMissing && tooNew == nil {
			return m.importWhole(example)
		}
		part := m.importPart(example)
		if tooNew != nil {
			part.Problems = []error{tooNew} // the others may only follow from reading it as an older one
		}
		return part
	}
	inputs, _ := m.required() // an import has the errors among its problems
	return &Description{Model: m.proto, Missing: missing, Inputs: inputs, Optional: m.optional(), Import: build}, nil
}

func try(f func()) (err error) {
	defer bug.Catch(&err)
	return ir.Try(f)
}

func isLack(err error) bool {
	_, lacks := errors.AsType[*variant.LackError](err)
	return lacks || unanswered(err) != nil
}

func (m *Model) importWhole(example variant.Example) *Import {
	im := m.newImporter(example)
	err := try(im.importGraph)
	if err == nil {
		whole := im.importSoFar()
		whole.Graph, whole.Guards, whole.Presumed = im.Graph(), im.guards, im.assumptions
		whole.Nodes = schedule(m.proto.Graph.Nodes, namesOf(m.proto.Graph.Outputs), &scope{})
		return whole
	}
	part := m.importPart(example)
	part.Guards = im.guards
	if v := unanswered(err); v != nil {
		part.Probe = new(im.probeFor(v))
	}
	if part.NeedsExample = isLack(err); !part.NeedsExample && len(part.Problems) == 0 {
		part.Problems = []error{err}
	}
	return part
}

// importPart goes on after a failure, with every node that does not depend on it.
func (m *Model) importPart(example variant.Example) *Import {
	im, g := m.newImporter(example), m.proto.Graph
	var problems []error
	attempt := func(f func()) bool {
		err := try(f)
		if err != nil && !isLack(err) {
			problems = append(problems, err)
		}
		return err == nil
	}
	var nodes []*onnxpb.Node
	im.scope = &scope{}
	if attempt(func() { im.scope = im.newScope(nil, g) }) {
		for _, in := range g.Inputs {
			attempt(func() { im.declareInputs(&onnxpb.Graph{Inputs: []onnxpb.ValueInfo{in}}) })
		}
		attempt(func() {
			im.declareOverrides()
			im.noteInputs()
			im.openContainers()
			nodes = schedule(g.Nodes, namesOf(g.Outputs), im.scope)
		})
	}
	lost := map[string]bool{}
	for _, in := range g.Inputs {
		lost[in.Name] = !im.scope.has(in.Name)
	}
	for _, n := range nodes {
		imported := m.hasOperators(n)
		for _, name := range namesRead(n) {
			imported = imported && !lost[name]
		}
		imported = imported && attempt(func() { im.importNode(n) })
		for _, name := range n.Outputs {
			lost[name] = !imported
		}
	}
	part := im.importSoFar()
	part.Problems, part.Nodes = problems, nodes
	return part
}

// hasOperators reports whether the table has all that a node needs, in its subgraphs and functions too.
func (m *Model) hasOperators(n *onnxpb.Node) bool {
	alone := &Model{
		proto: &onnxpb.Model{Opsets: m.proto.Opsets, Graph: &onnxpb.Graph{Nodes: []*onnxpb.Node{n}}},
		opset: m.opset, functions: m.functions,
	}
	return alone.checkOperators() == nil
}

func (im *importer) importSoFar() *Import {
	result := &Import{Inputs: im.Graph().Inputs, Values: map[string]*ir.Value{}}
	for name, v := range im.scope.values {
		if tensor, ok := v.(*ir.Value); ok {
			result.Values[name] = tensor
		} else if c, ok := v.(coded); ok {
			result.Values[name] = c.numbers
		}
	}
	return result
}
