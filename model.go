package kn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/tensor"
)

// Tensors holds inputs or outputs by name.
type Tensors = map[string]*tensor.Tensor

// Model is a compiled graph. Any number of goroutines may use one at once: they share its weights.
type Model struct {
	inputs, optional, outputs []Port
	containers                containers
	metadata                  Metadata
	hasIndependentRows        bool
	arguments                 backend.Pool[arguments]

	inUse  sync.RWMutex // held for reading by runs, so that Close waits for them
	family *exec.Family // nil once closed
	states sync.Map     // the set of *exec.State of the instances that are open
}

// arguments holds the tensors of one call in the graph's order.
type arguments struct {
	inputs, outputs []array.Array
	overridden      []int // the positions in Model.optional of the last inputs
}

// Run computes all outputs. It reads the inputs in place and never writes them. The results are new memory.
// A run waits to start while others hold the memory that it needs (see [WithLimits]), and stops soon after ctx is done.
func (m *Model) Run(ctx context.Context, inputs Tensors) (Tensors, error) {
	outputs := Tensors{}
	if err := m.RunInto(ctx, inputs, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto is like [Model.Run], but writes to the tensors in outputs, which must have exactly the right types and sizes.
// A missing one, any of strings, and the items of a sequence or an optional are allocated and stored in the map.
// With contiguous tensors and sizes that it has met in the last
// seconds, a run allocates nothing, apart from those and for non-maximum suppression.
//
// Outputs may overlap inputs in any way: the result is as if all inputs were read first. They may not overlap each
// other or themselves. After an error their contents are unspecified.
func (m *Model) RunInto(ctx context.Context, inputs, outputs Tensors) error {
	if err := m.hold(); err != nil {
		return err
	}
	defer m.inUse.RUnlock()
	return m.run(ctx, nil, inputs, outputs)
}

// run is called with the model held. It takes the state of an instance, or nil.
func (m *Model) run(ctx context.Context, state *exec.State, inputs, outputs Tensors) error {
	if ctx == nil || outputs == nil {
		return errors.New("the context and the map of outputs must not be nil")
	}
	for _, c := range m.containers.outputs {
		takeItems(outputs, c)
	}
	args := m.arguments.Get()
	defer m.recycle(args)
	if err := m.arrange(args, inputs, outputs); err != nil {
		return err
	}
	if err := m.family.Run(ctx, state, args.overridden, args.inputs, args.outputs); err != nil {
		return err
	}
	for i, port := range m.outputs {
		if t := args.outputs[i].DType; outputs[port.Name] == nil && t.Valid() || t == dtype.String {
			outputs[port.Name] = wrap(args.outputs[i])
		}
	}
	return m.unpack(args.outputs, outputs)
}

// Close waits for runs in progress and frees the model and its instances. It may be repeated. Later runs fail with [ErrClosed].
func (m *Model) Close() error {
	if m == nil {
		return nil
	}
	m.inUse.Lock()
	defer m.inUse.Unlock()
	family := m.family
	if m.family = nil; family == nil {
		return nil
	}
	m.states.Range(func(state, _ any) bool {
		state.(*exec.State).Reset()
		return true
	})
	m.states.Clear()
	return family.Close()
}

var errModelClosed = fmt.Errorf("the model is nil or %w", ErrClosed)

// hold keeps the model open until m.inUse is released.
func (m *Model) hold() error {
	if m == nil {
		return errModelClosed
	}
	m.inUse.RLock()
	if m.family == nil {
		m.inUse.RUnlock()
		return errModelClosed
	}
	return nil
}

// recycle gives back arguments from the pool, without the caller's memory.
func (m *Model) recycle(args *arguments) {
	clear(args.inputs)
	clear(args.outputs)
	m.arguments.Put(args)
}

// arrange fills args. A misspelt name explains a missing one, and so its error comes first.
func (m *Model) arrange(args *arguments, inputs, outputs Tensors) error {
	inputs, err := m.pack(inputs)
	if err != nil {
		return err
	}
	args.inputs, args.outputs, args.overridden = args.inputs[:0], args.outputs[:0], args.overridden[:0]
	known, fault := gather(&args.inputs, inputs, m.inputs, "input", true)
	for i := 0; i < len(m.optional) && known < len(inputs); i++ {
		t, named := inputs[m.optional[i].Name]
		if named {
			known++
		}
		if t != nil {
			_, err := gather(&args.inputs, inputs, m.optional[i:i+1], "input", true)
			args.overridden, fault = append(args.overridden, i), cmp.Or(fault, err)
		}
	}
	if known < len(inputs) {
		return unknownName(inputs, m.inputs, m.optional, "input")
	} else if fault != nil {
		return fault
	}
	if known, fault = gather(&args.outputs, outputs, m.outputs, "output", false); known < len(outputs) {
		return unknownName(outputs, m.outputs, nil, "output")
	}
	return fault
}

// gather appends the tensor for each port to list, or a zero array for one that is absent and not required.
// It counts the names in given that it knows.
func gather(list *[]array.Array, given Tensors, ports []Port, role string, required bool) (known int, fault error) {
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
			fault = backend.BadInputf("%s %q is missing: it must be %s", role, port.Name, port.typeText())
		}
		*list = append(*list, a)
	}
	return known, fault
}

func unknownName(given Tensors, ports, optional []Port, role string) error {
	var known []string
	others := maps.Clone(given)
	for _, port := range slices.Concat(ports, optional) {
		known = append(known, port.Name)
		delete(others, port.Name)
	}
	unknown := slices.Sorted(maps.Keys(others))
	return backend.BadInputf("unknown %s %q: the model's %ss are %s",
		role, unknown[0], role, variant.ListNames(known[:len(ports)], known[len(ports):]))
}
