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
	return compile(g, variant.Kin{}, settingsFrom(options))
}

func compile(g *graph.Graph, kin variant.Kin, s settings) (*Model, error) {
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
	m := &Model{inputs: describe(built.Inputs), outputs: describe(built.Outputs)}
	if kin.Family == nil {
		var only single
		only.Executable, err = exec.Compile(built, resolved)
		m.executable = only
	} else {
		m.executable, err = exec.CompileFamily(built, kin, resolved)
		m.optional = describeStated(kin.Family.Optional)
	}
	if err != nil {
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
