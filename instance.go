package kn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/tensor"
)

// A Link joins an output of one run to an input of the next. [Carry] makes one.
type Link struct{ output, input string }

// Carry has an instance keep an output, and feed it to an input in its next run.
func Carry(output, input string) Link { return Link{output, input} }

// An Instance is a model with the values that it carries from run to run, such as the key/value cache of one text.
// They stay in the backend's memory, and count towards the model's limit until the instance is reset or closed.
// Where an output is its input with rows appended, a run writes only the new rows.
//
// Calls on one instance take turns, for which a run waits under its context.
// Instances of one model run side by side.
type Instance struct {
	model *Model

	turn     chan struct{} // a lock on the rest, which can be waited for with a context
	state    exec.State
	isClosed bool
	inputs   Tensors // of the current run
	// standIns have the types and sizes of what is carried, and are all zeros.
	standIns []*tensor.Tensor
}

// NewInstance returns an instance, which must be closed.
//
// A carried input begins as zeros. It takes its symbolic sizes from the other inputs of the first run, and any size that
// they do not give is 0, so a cache begins empty. To begin with something else, feed the input in that run.
func (m *Model) NewInstance(links ...Link) (*Instance, error) {
	if err := m.hold(); err != nil {
		return nil, err
	}
	defer m.inUse.RUnlock()
	s := &Instance{model: m, turn: make(chan struct{}, 1), inputs: Tensors{}, standIns: make([]*tensor.Tensor, len(links))}
	for i, link := range links {
		if slices.ContainsFunc(links[:i], func(l Link) bool { return l.input == link.input || l.output == link.output }) {
			return nil, fmt.Errorf("the output %q or the input %q is carried twice", link.output, link.input)
		}
		if slices.ContainsFunc(m.optional, func(p Port) bool { return p.Name == link.input }) {
			return nil, fmt.Errorf("the input %q has a default, so carrying it is %w", link.input, errors.ErrUnsupported)
		}
		if m.containers.has(link) {
			return nil, fmt.Errorf("carrying %q to %q is %w: one is a sequence or an optional", link.output, link.input, errors.ErrUnsupported)
		}
		input, inputErr := position(m.inputs, link.input, "input")
		output, outputErr := position(m.outputs, link.output, "output")
		if err := errors.Join(outputErr, inputErr); err != nil {
			return nil, err
		}
		if from, to := m.outputs[output], m.inputs[input]; from.DType.Valid() && from.DType != to.DType || to.DType == dtype.String {
			return nil, fmt.Errorf("the output %v cannot be carried to the input %v", from, to)
		}
		s.state.Carries = append(s.state.Carries, exec.Carry{Name: link.input, Input: input, Output: output})
	}
	m.states.Store(&s.state, nil)
	return s, nil
}

func position(ports []Port, name, role string) (int, error) {
	i := slices.IndexFunc(ports, func(p Port) bool { return p.Name == name })
	if i < 0 {
		return 0, unknownName(Tensors{name: nil}, ports, nil, role)
	}
	return i, nil
}

// Run is like [Model.Run], without the inputs and outputs that are carried. A carried input that is fed all the same
// takes the place of what the instance holds. A run that fails or is cancelled leaves the instance as it was.
func (s *Instance) Run(ctx context.Context, inputs Tensors) (Tensors, error) {
	outputs := Tensors{}
	if err := s.RunInto(ctx, inputs, outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto is like [Model.RunInto], as Run is like Model.Run. To get a copy of a carried output, put its name in
// outputs, with a tensor or nil.
func (s *Instance) RunInto(ctx context.Context, inputs, outputs Tensors) error {
	if err := s.hold(cmp.Or(ctx, context.Background())); err != nil { // the model refuses a nil context
		return err
	}
	defer s.release()
	maps.Copy(s.inputs, inputs)
	defer clear(s.inputs)
	var begun *exec.Carry // one that begins with no elements
	for i := range s.state.Carries {
		c := &s.state.Carries[i]
		_, c.IsWanted = outputs[s.model.outputs[c.Output].Name]
		dims, isHeld := c.Dims()
		if c.IsFed = inputs[c.Name] != nil || !isHeld; inputs[c.Name] != nil {
			continue
		}
		if !isHeld {
			if dims = s.model.firstSizes(c.Input, inputs); begun == nil && slices.Contains(dims, 0) {
				begun = c
			}
		}
		s.inputs[c.Name] = s.standIn(i, dims)
	}
	err := s.model.run(ctx, &s.state, s.inputs, outputs)
	if begun != nil && errors.Is(err, ErrInput) {
		return fmt.Errorf("%w (the carried input %q began with the sizes %v; feed it to begin otherwise)",
			err, begun.Name, s.inputs[begun.Name].Dims())
	}
	return err
}

func (s *Instance) standIn(i int, dims []int) *tensor.Tensor {
	if a, err := (*array.Handle)(s.standIns[i]).Unwrap(); err != nil || !slices.Equal(a.Dims, dims) {
		s.standIns[i] = tensor.Zeros(s.model.inputs[s.state.Carries[i].Input].DType).Broadcast(dims...)
	}
	return s.standIns[i]
}

// firstSizes returns the sizes of an input as far as the given ones decide them, and otherwise 0.
func (m *Model) firstSizes(input int, given Tensors) []int {
	symbols := map[string]int{}
	for _, port := range m.inputs {
		dims := given[port.Name].Dims()
		for axis, size := range port.Shape {
			if name, isSymbol := size.Name(); isSymbol && axis < len(dims) {
				symbols[name] = dims[axis]
			}
		}
	}
	dims := make([]int, len(m.inputs[input].Shape))
	for axis, size := range m.inputs[input].Shape {
		if n, err := size.Eval(symbols); err == nil {
			dims[axis] = max(n, 0)
		}
	}
	return dims
}

// Len returns the number of rows that have been appended to a cache, or 0 if the instance holds none.
func (s *Instance) Len() int {
	if s.hold(context.Background()) != nil {
		return 0
	}
	defer s.release()
	return s.state.Len()
}

// Truncate cuts every cache back to its first n rows, and keeps its memory. It fails with [errors.ErrUnsupported] if the
// instance holds a value that is not a cache: one that the graph does not make by concatenating to its input.
func (s *Instance) Truncate(n int) error {
	if err := s.hold(context.Background()); err != nil {
		return err
	}
	defer s.release()
	return s.state.Truncate(n)
}

// Reset makes the instance as it was when new, and gives back its memory.
func (s *Instance) Reset() {
	if s.hold(context.Background()) == nil {
		defer s.release()
		s.state.Reset()
	}
}

// Close waits for a run in progress and frees the instance. It may be repeated. Later calls fail with [ErrClosed].
func (s *Instance) Close() error {
	if s.hold(context.Background()) == nil {
		defer s.release()
		s.state.Reset()
		s.model.states.Delete(&s.state)
		s.isClosed = true
	}
	return nil
}

var errInstanceClosed = fmt.Errorf("the instance is nil or %w", ErrClosed)

// hold keeps the model open, and the instance to the caller, until release.
func (s *Instance) hold(ctx context.Context) error {
	if s == nil {
		return errInstanceClosed
	}
	if err := s.model.hold(); err != nil {
		return err
	}
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		s.model.inUse.RUnlock()
		return ctx.Err()
	}
	if s.isClosed {
		s.release()
		return errInstanceClosed
	}
	return nil
}

func (s *Instance) release() {
	<-s.turn
	s.model.inUse.RUnlock()
}
