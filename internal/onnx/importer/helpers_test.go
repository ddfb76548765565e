package importer_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

type attrs = onnxtest.Attrs

// must returns a function that gives the value, or ends the test.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// vectorOr returns a tensor of the given sizes, or a vector if there are none.
func vectorOr[T float32 | int64 | int32 | uint8 | int8 | bool](values []T, dims []int) *tensor.Tensor {
	if dims == nil {
		dims = []int{len(values)}
	}
	return tensor.Of(values, dims...)
}

type (
	f32   []float32
	i64   []int64
	u8    []uint8
	i8    []int8
	i32   []int32
	bools []bool
)

func (v f32) in(dims ...int) *tensor.Tensor   { return vectorOr(v, dims) }
func (v i64) in(dims ...int) *tensor.Tensor   { return vectorOr(v, dims) }
func (v i32) in(dims ...int) *tensor.Tensor   { return vectorOr(v, dims) }
func (v u8) in(dims ...int) *tensor.Tensor    { return vectorOr(v, dims) }
func (v i8) in(dims ...int) *tensor.Tensor    { return vectorOr(v, dims) }
func (v bools) in(dims ...int) *tensor.Tensor { return vectorOr(v, dims) }

// counting returns 0, 1, 2...
func counting(n int) f32 {
	values := make(f32, n)
	for i := range values {
		values[i] = float32(i)
	}
	return values
}

// noise returns numbers in [-1, 1) that depend only on the seed.
func noise(seed uint64, n int) f32 {
	r, values := rand.New(rand.NewPCG(seed, 0)), make(f32, n)
	for i := range values {
		values[i] = 2*r.Float32() - 1
	}
	return values
}

// A fixture is a model together with its inputs and the outputs that it must give.
type fixture struct {
	*onnxtest.Model
	symbolic       bool
	inputs, wanted kn.Tensors
}

func newFixture(opset int, symbolic bool) *fixture {
	return &fixture{onnxtest.New(opset), symbolic, kn.Tensors{}, kn.Tensors{}}
}

// feed adds an input. If fixed is given, that many of the last axes always have their sizes stated.
func (f *fixture) feed(value *tensor.Tensor, fixed ...int) string {
	a, _ := (*array.Handle)(value).Unwrap()
	sizes := make([]any, len(a.Dims))
	for i, n := range a.Dims {
		if !f.symbolic || len(fixed) > 0 && i >= len(sizes)-fixed[0] {
			sizes[i] = n
		}
	}
	name := fmt.Sprint("x", len(f.inputs))
	f.inputs[name] = value
	return f.Input(name, a.DType, sizes...)
}

// want adds an output.
func (f *fixture) want(name string, value *tensor.Tensor) {
	f.Output(name)
	f.wanted[name] = value
}

// check runs the model that build makes once with the sizes of its inputs stated, and once without.
func check(t *testing.T, name string, opset int, build func(f *fixture), options ...kntest.Option) {
	t.Helper()
	for _, sizes := range []string{"fixed", "symbolic"} {
		t.Run(name+"/"+sizes, func(t *testing.T) {
			f := newFixture(opset, sizes == "symbolic")
			build(f)
			g := must(onnx.ImportFS(f.FS(), onnxtest.File))(t)
			if f.symbolic { // the emulator is slow, so it gets only the harder form
				options = append(options, kntest.WithBackends(cudatest.Open(t)))
			}
			kntest.TestAll(t, g, f.inputs, f.wanted, options...)
		})
	}
}

// refuse makes sure that opening or running the value that build returns fails with the given words.
func refuse(t *testing.T, words string, opset int, build func(f *fixture) string) {
	t.Helper()
	for _, symbolic := range []bool{false, true} {
		f := newFixture(opset, symbolic)
		f.Output(build(f))
		m, err := kn.OpenFS(f.FS(), onnxtest.File)
		if err == nil {
			_, err = m.Run(t.Context(), f.inputs)
			m.Close()
		}
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("symbolic=%t: got the error %v, want one with %q", symbolic, err, words)
		}
	}
}
