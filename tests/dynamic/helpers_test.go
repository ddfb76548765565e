// Package dynamic_test runs ONNX models whose sizes, branches, axes or ranks depend on their inputs.
package dynamic_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/tensor"
)

type (
	attrs   = onnxtest.Attrs
	tensors = []*tensor.Tensor
)

func floats(x ...float32) *tensor.Tensor { return tensor.Of(x, len(x)) }
func ints(x ...int64) *tensor.Tensor     { return tensor.Of(x, len(x)) }
func integer(x int64) *tensor.Tensor     { return tensor.Scalar(x) }

// counting returns 0, 1, 2... with the given sizes.
func counting(dims ...int) *tensor.Tensor {
	x := tensor.Zeros(dtype.F32, dims...)
	data, _ := tensor.Data[float32](x)
	for i := range data {
		data[i] = float32(i)
	}
	return x
}

// A subject is one file, open on the default backend, on ref without optimisation, and on CUDA.
type subject struct {
	*testing.T
	models []*kn.Model
}

func open(t *testing.T, file *onnxtest.Model) subject {
	t.Helper()
	s := subject{T: t}
	for _, options := range [][]kn.Option{
		nil, {kn.WithBackend(ref.New()), kn.WithoutOptimization()}, {kn.WithBackend(cudatest.Open(t))},
	} {
		m, err := kn.OpenFS(file.FS(), onnxtest.File, options...)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { m.Close() })
		s.models = append(s.models, m)
	}
	return s
}

func named(m *kn.Model, inputs tensors) kn.Tensors {
	byName := kn.Tensors{}
	for i, port := range m.Inputs() {
		byName[port.Name] = inputs[i]
	}
	return byName
}

// gives takes the inputs and the outputs in the file's order.
func (s subject) gives(inputs tensors, want ...*tensor.Tensor) {
	s.Helper()
	for _, m := range s.models {
		got, err := m.Run(s.Context(), named(m, inputs))
		if err != nil || len(got) != len(want) {
			s.Errorf("%v: %d outputs, and the error %v", inputs, len(got), err)
			continue
		}
		for i, port := range m.Outputs() {
			if err := compare.Tensors(got[port.Name], want[i], compare.Tolerance{Relative: 1e-5, Absolute: 1e-6}); err != nil {
				s.Errorf("%v: output %d: %v", inputs, i, err)
			}
		}
	}
}

func (s subject) refuses(inputs tensors, words string) {
	s.Helper()
	for _, m := range s.models {
		_, err := m.Run(s.Context(), named(m, inputs))
		expectError(s.T, err, kn.ErrInput, words)
	}
}

// expectError takes a nil kind for any.
func expectError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, but want one of kind %v with %q", err, kind, words)
	}
}

func cannotOpen(t *testing.T, file *onnxtest.Model, kind error, words string) {
	t.Helper()
	_, err := kn.OpenFS(file.FS(), onnxtest.File)
	expectError(t, err, kind, words)
}

// branches returns the attributes of an If whose branches each give one value.
func branches(m *onnxtest.Model, then, otherwise func(*onnxtest.Model) string) attrs {
	a, b := m.Subgraph(), m.Subgraph()
	return attrs{"then_branch": a.Output(then(a)), "else_branch": b.Output(otherwise(b))}
}

func applying(op string, operands ...any) func(*onnxtest.Model) string {
	return func(m *onnxtest.Model) string { return m.Op(op, operands...) }
}

// body returns the graph of a Loop. step returns the condition, the carried values and the scan outputs.
func body(m *onnxtest.Model, carried []string, step func(b *onnxtest.Model, index string) []string) attrs {
	b := m.Subgraph()
	index := b.Input("index", dtype.I64)
	b.Input("proceed", dtype.Bool)
	for _, name := range carried {
		b.Input(name, dtype.F32)
	}
	return attrs{"body": b.Output(step(b, index)...)}
}
