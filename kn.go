// Package kn runs tensor graphs: ONNX models, or graphs built in Go with package graph.
//
// Get a [Model] from [Open] or [Compile], call [Model.Run] or [Model.RunInto] from any number of goroutines, and
// close it. Models run on the CPU unless [WithBackend] says otherwise.
package kn

import (
	"errors"
	"fmt"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/runtime"
)

// The kinds of error to test for with [errors.Is]. See also [limits.ErrExceeded] and [onnx.UnsupportedError].
var (
	// ErrInput means that the tensors given to a run are at fault: one is missing, unknown, or of the wrong type or
	// sizes, or their contents lead to an index out of range or an integer division by zero.
	ErrInput = backend.ErrInput
	// ErrClosed means that the model or its backend has been closed.
	ErrClosed = backend.ErrClosed
)

// Backend is a place where models run. Each package under runtime provides one. Its methods are Name and Close.
type Backend = runtime.Backend

// Compile optimises g and prepares it to run. It leaves g as it is, and later changes to g do not reach the model.
func Compile(g *graph.Graph, options ...Option) (*Model, error) {
	s := settingsFrom(options)
	resolved, err := s.forCompiling()
	if err != nil {
		return nil, err
	}
	built, err := (*ir.Draft)(g).Graph()
	if err != nil {
		return nil, err
	}
	if len(s.outputs) > 0 {
		if built.Outputs, err = choose(built.Outputs, s.outputs); err != nil {
			return nil, err
		}
	}
	if len(built.Outputs) == 0 {
		return nil, errors.New("the graph has no outputs")
	}
	if built, err = s.cut(built); err != nil {
		return nil, err
	}
	return newModel(variant.Variant{Graph: built}, nil, resolved)
}

// newModel takes what [exec.NewFamily] does.
func newModel(usual variant.Variant, source *variant.Family, options exec.Options) (m *Model, err error) {
	if g := usual.Graph; g != nil {
		m = &Model{inputs: describe(variant.PortsOf(g.Inputs)), outputs: describe(variant.PortsOf(g.Outputs))}
	} else {
		m = &Model{inputs: describe(source.Inputs), outputs: describe(source.Outputs)}
	}
	if source != nil {
		m.optional = describe(source.Optional)
	}
	m.hasIndependentRows = hasIndependentRows(usual)
	if m.family, err = exec.NewFamily(usual, source, options); err != nil {
		return nil, err
	}
	return m, nil
}

func choose(outputs []ir.Port, names []string) ([]ir.Port, error) {
	byName := map[string]ir.Port{}
	for _, p := range outputs {
		byName[p.Name] = p
	}
	chosen := make([]ir.Port, len(names))
	for i, name := range names {
		if chosen[i] = byName[name]; chosen[i].Value == nil {
			return nil, fmt.Errorf("the graph has no output named %q", name)
		}
	}
	return chosen, nil
}
