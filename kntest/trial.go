package kntest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/internal/verify/diverge"
	"github.com/kn/kn/tensor"
)

// A trial is a graph with its inputs and the outputs that it must give. Backends only ever see copies of the tensors.
type trial struct {
	ctx          context.Context
	graph        *graph.Graph
	inputs, want kn.Tensors
	tolerance    func(dtype.Type) compare.Tolerance
}

// test checks the first run of one model, and the second run of another whose first had different inputs.
// The latter exposes both what a run leaves in working memory and what it wrongly keeps as constant.
func (c *trial) test(on diverge.Target) error {
	err := on.With(c.graph, c.check)
	if wrong, ok := errors.AsType[*compare.WrongOutput](err); ok {
		return fmt.Errorf("%w\n%s", err, c.locate(on, wrong.Name))
	} else if err != nil {
		return err
	}
	return on.With(c.graph, func(m *kn.Model) error {
		// Other inputs may well lead to a fault, and the model must survive that too.
		if _, err := m.Run(c.ctx, mapTensors(c.inputs, disturb)); err != nil && !errors.Is(err, kn.ErrInput) {
			return fmt.Errorf("with NaN for floats and other inputs reversed: %w", err)
		}
		if err := c.check(m); err != nil {
			return fmt.Errorf("the result depends on the previous run: %w", err)
		}
		return nil
	})
}

// check runs m once, on tensors whose surroundings are watched.
func (c *trial) check(m *kn.Model) error {
	poison := mapTensors(c.want, complement)
	inputs, outputs := mapTensors(c.inputs, fence), mapTensors(poison, fence)
	if err := m.RunInto(c.ctx, inputs, outputs); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if !bytes.Equal(unwrap(inputs[name]).Data, unwrap(fence(c.inputs[name])).Data) {
			return fmt.Errorf("input %q, or the memory beside it, was written", name)
		}
	}
	for _, port := range m.Outputs() {
		got := outputs[port.Name]
		if !bytes.Equal(unwrap(got).Data, unwrap(fence(got)).Data) {
			return fmt.Errorf("the memory beside output %q was written", port.Name)
		}
		err := compare.Tensors(got, c.want[port.Name], c.tolerance(port.DType))
		if mismatch, ok := errors.AsType[*compare.Mismatch](err); ok {
			err = fmt.Errorf("%w%s", err, c.explain(mismatch, unwrap(poison[port.Name])))
		}
		if err != nil {
			return &compare.WrongOutput{Name: port.Name, Err: err}
		}
	}
	return nil
}

// explain gives what else is known about the worst element: whether it changed, and the inputs in the same place.
func (c *trial) explain(m *compare.Mismatch, poison array.Array) string {
	var text string
	if m.Got == poison.At(m.Position) {
		text = "; it seems to have been left unwritten"
	}
	for _, name := range slices.Sorted(maps.Keys(c.inputs)) {
		if in := unwrap(c.inputs[name]); slices.Equal(in.Dims, poison.Dims) {
			text += fmt.Sprintf("; input %q is %v there", name, in.At(m.Position))
		}
	}
	return text
}

// unwrap returns the array of a tensor that is known to carry no error.
func unwrap(t *tensor.Tensor) array.Array {
	a, _ := (*array.Handle)(t).Unwrap()
	return a
}

func mapTensors(tensors kn.Tensors, f func(*tensor.Tensor) *tensor.Tensor) kn.Tensors {
	mapped := make(kn.Tensors, len(tensors))
	for name, t := range tensors {
		mapped[name] = f(t)
	}
	return mapped
}

// fence returns a contiguous copy of t within a larger piece of memory. The margins read as NaN, so that using them
// shows too, and their odd length leaves the copy unaligned for vector instructions, as a user's slice may be.
func fence(t *tensor.Tensor) *tensor.Tensor {
	const margin = 33
	a := unwrap(t)
	if a.DType == dtype.String { // no kernel sees the caller's memory for those
		return t
	}
	fenced, err := array.New(a.DType, a.Len()+2*margin)
	if err == nil {
		for i := range fenced.Data {
			fenced.Data[i] = 0xff
		}
		fenced.Offset, fenced.Dims, fenced.Strides = margin, a.Dims, array.RowMajor(a.Dims)
		array.Copy(fenced, a)
	}
	return (*tensor.Tensor)(array.Wrap(fenced, err))
}

// complement flips every bit, which takes any element far outside its tolerance.
func complement(t *tensor.Tensor) *tensor.Tensor {
	if t.DType() == dtype.String {
		return tensor.Zeros(dtype.String, t.Dims()...)
	}
	t = t.Clone()
	data := unwrap(t).Data
	for i := range data {
		data[i] = ^data[i]
	}
	return t
}

// disturb returns other contents for an input. NaN taints all that it touches.
// Integers may be indices or counts, so they keep their values and only change places.
func disturb(t *tensor.Tensor) *tensor.Tensor {
	if t.DType().IsFloat() {
		return tensor.Scalar(math.NaN()).Cast(t.DType()).Broadcast(t.Dims()...)
	}
	for axis := range t.Dims() {
		t = t.Flip(axis)
	}
	return t.Clone()
}
