package importer

import (
	"errors"

	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/internal/onnx/files"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/onnx/outline"
)

// Describe is like [Load], but accepts a model that is unsupported.
func Describe(file *files.File, bounds quota.Limits) (*outline.File, error) {
	m, err := decode(file, bounds)
	if err != nil {
		return nil, err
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
		return nil, err
	}
	build := func(example variant.Example) *outline.Import {
		if !isMissing && tooNew == nil {
			return m.importWhole(example)
		}
		part := m.importPart(example)
		if tooNew != nil {
			part.Problems = []error{tooNew} // the others may only follow from reading it as an older one
		}
		return part
	}
	return &outline.File{Model: m.proto, Missing: missing, Optional: m.optional(), Import: build}, nil
}

func try(f func()) (err error) {
	defer bug.Catch(&err)
	return ir.Try(f)
}

func isLack(err error) bool {
	_, lacks := errors.AsType[*variant.LackError](err)
	return lacks
}

func (m *Model) importWhole(example variant.Example) *outline.Import {
	im := m.newImporter(example)
	err := try(im.importGraph)
	if err == nil {
		whole := im.outlineSoFar()
		whole.Graph, whole.Guards, whole.Presumed = im.Graph(), im.guards, im.assumptions
		whole.Nodes = schedule(m.proto.Graph.Nodes, namesOf(m.proto.Graph.Outputs), &scope{})
		return whole
	}
	part := m.importPart(example)
	part.Guards = im.guards
	if part.NeedsExample = isLack(err); !part.NeedsExample && len(part.Problems) == 0 {
		part.Problems = []error{err}
	}
	return part
}

// importPart goes on after a failure, with every node that does not depend on it.
func (m *Model) importPart(example variant.Example) *outline.Import {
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
	part := im.outlineSoFar()
	part.Problems, part.Nodes = problems, nodes
	return part
}

// hasOperators reports whether the table has all that a node needs, in its subgraphs and functions too.
func (m *Model) hasOperators(n *onnxpb.Node) bool {
	alone := &Model{
		proto: &onnxpb.Model{Graph: &onnxpb.Graph{Nodes: []*onnxpb.Node{n}}}, opset: m.opset, functions: m.functions,
	}
	return alone.checkOperators() == nil
}

func (im *importer) outlineSoFar() *outline.Import {
	result := &outline.Import{Inputs: im.Graph().Inputs, Values: map[string]*ir.Value{}}
	for name, v := range im.scope.values {
		if tensor, ok := v.(*ir.Value); ok {
			result.Values[name] = tensor
		}
	}
	return result
}
