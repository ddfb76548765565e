package kn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/pool"
	"github.com/kn/kn/tensor"
)

// Tensors holds inputs or outputs by name.
type Tensors = map[string]*tensor.Tensor

// Model is a compiled graph. Any number of goroutines may use one at once: they share its weights.
type Model struct {
	inputs, outputs []Port
	arguments       pool.Free[arguments]

	inUse      sync.RWMutex // held for reading by runs, so that Close waits for them
	executable executable   // nil once closed
}

// An executable is an [exec.Executable], or an [exec.Family] for a model whose graph depends on its inputs.
type executable interface {
	Run(ctx context.Context, inputs, outputs []array.Array) error
	Measure(inputs []array.Array) (outputs [][]int, arenaBytes int, err error)
	Kernels() []string
	Close() error
}

// arguments holds the tensors of one call in the graph's order.
type arguments struct{ inputs, outputs []array.Array }

// Run computes all outputs. It reads the inputs in place and never writes them. The results are new memory.
// A run stops soon after ctx is done.
func (m *Model) Run(ctx context.Context, inputs Tensors) (Tensors, error) {
	outputs := Tensors{}
	if err := m.RunInto(ctx, inputs, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto is like [Model.Run], but writes to the tensors in outputs, which must have exactly the right types and sizes.
// A missing one is allocated and stored in the map. With contiguous tensors and sizes that it has met before, a run
// allocates nothing.
//
// Outputs may overlap inputs in any way: the result is as if all inputs were read first. They may not overlap each
// other or themselves. After an error their contents are unspecified.
func (m *Model) RunInto(ctx context.Context, inputs, outputs Tensors) error {
	if ctx == nil || outputs == nil {
		return errors.New("the context and the map of outputs must not be nil")
	}
	args, err := m.begin(inputs, outputs)
	if err != nil {
		return err
	}
	defer m.end(args)
	if err := m.executable.Run(ctx, args.inputs, args.outputs); err != nil {
		return err
	}
	for i, port := range m.outputs {
		if outputs[port.Name] == nil {
			outputs[port.Name] = (*tensor.Tensor)(array.Wrap(args.outputs[i], nil))
		}
	}
	return nil
}

// Close waits for runs in progress and frees the model. It may be repeated. Later runs fail with [ErrClosed].
func (m *Model) Close() error {
	if m == nil {
		return nil
	}
	m.inUse.Lock()
	defer m.inUse.Unlock()
	executable := m.executable
	if m.executable = nil; executable == nil {
		return nil
	}
	return executable.Close()
}

var errModelClosed = fmt.Errorf("the model is nil or %w", ErrClosed)

// hold keeps the model open until m.inUse is released.
func (m *Model) hold() error {
	if m == nil {
		return errModelClosed
	}
	m.inUse.RLock()
	if m.executable == nil {
		m.inUse.RUnlock()
		return errModelClosed
	}
	return nil
}

// begin holds the model and puts the tensors in order. Unless it fails, the caller must call end.
func (m *Model) begin(inputs, outputs Tensors) (*arguments, error) {
	if err := m.hold(); err != nil {
		return nil, err
	}
	args := m.arguments.Get()
	var err error
	if args.inputs, err = arrange(args.inputs[:0], inputs, m.inputs, "input", true); err == nil {
		args.outputs, err = arrange(args.outputs[:0], outputs, m.outputs, "output", false)
	}
	if err != nil {
		m.end(args)
		return nil, err
	}
	return args, nil
}

func (m *Model) end(args *arguments) {
	clear(args.inputs)
	clear(args.outputs)
	m.arguments.Put(args)
	m.inUse.RUnlock()
}

// arrange appends the tensor for each port to list, or a zero array for one that is absent and not required.
func arrange(list []array.Array, given Tensors, ports []Port, role string, required bool) ([]array.Array, error) {
	var fault error
	known := 0
	for _, port := range ports {
		var a array.Array
		var err error
		t, named := given[port.Name]
		if named {
			known++
		}
		if t != nil {
			if a, err = (*array.Handle)(t).Unwrap(); err != nil && fault == nil {
				fault = backend.BadInputf("%s %q: %w", role, port.Name, err)
			}
		} else if required && fault == nil {
			fault = backend.BadInputf("%s %q is missing: it must be %v%v", role, port.Name, port.DType, port.Shape)
		}
		list = append(list, a)
	}
	if known < len(given) { // a misspelt name explains a missing one, and so comes first
		return list, unknownName(given, ports, role)
	}
	return list, fault
}

func unknownName(given Tensors, ports []Port, role string) error {
	known, others := make([]string, len(ports)), maps.Clone(given)
	for i, port := range ports {
		known[i] = port.Name
		delete(others, port.Name)
	}
	unknown := slices.Sorted(maps.Keys(others))
	return backend.BadInputf("unknown %s %q: the model's %ss are %q", role, unknown[0], role, known)
}
