package onnx_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

func openFile(t *testing.T, file *onnxtest.Model) *kn.Model {
	m, err := kn.OpenFS(file.FS(), onnxtest.File)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

func floats(values ...float32) *tensor.Tensor { return tensor.Of(values, len(values)) }

// withDefaults is (x * gain + offset) as "y". The gain and the offset are inputs too if listed is set.
func withDefaults(listed bool) *onnxtest.Model {
	m := onnxtest.New(17)
	m.Const([]float64{2})
	m.Const([]float64{10, 20})
	m.Graph.Initializers[0].Name, m.Graph.Initializers[1].Name = "gain", "offset"
	if listed {
		m.Input("gain", dtype.F32, "k")
		m.Graph.Inputs = append(m.Graph.Inputs, onnxpb.ValueInfo{Name: "offset"}) // with no type
	}
	m.Op("Add", m.Op("Mul", m.Input("x", dtype.F32, 2), "gain"), "offset")
	m.Graph.Nodes[1].Outputs[0] = "y"
	return m.Output("y")
}

func TestDefaultsCanBeOverridden(t *testing.T) {
	m := openFile(t, withDefaults(true))
	if got := fmt.Sprint(m.Inputs(), m.OptionalInputs()); got != "[x: f32[2]] [gain: f32[k] offset: f32[offset.0]]" {
		t.Errorf("the inputs are %s", got)
	}
	var runs sync.WaitGroup
	for _, c := range []struct {
		given kn.Tensors
		want  string
	}{
		{kn.Tensors{}, "f32[2] [12 24]"},
		{kn.Tensors{"gain": nil}, "f32[2] [12 24]"},
		{kn.Tensors{"gain": floats(3)}, "f32[2] [13 26]"},
		{kn.Tensors{"gain": floats(4, 5)}, "f32[2] [14 30]"},
		{kn.Tensors{"offset": floats(3)}, "f32[2] [5 7]"},
		{kn.Tensors{"gain": floats(-1), "offset": floats(5, 7)}, "f32[2] [4 5]"},
	} {
		c.given["x"] = floats(1, 2)
		runs.Go(func() {
			for range 3 {
				if out, err := m.Run(t.Context(), c.given); err != nil || out["y"].String() != c.want {
					t.Errorf("%v gave %v and the error %v, want %s", c.given, out, err, c.want)
				}
			}
		})
	}
	runs.Wait()
}

func TestMistakesInOverrides(t *testing.T) {
	m, x := openFile(t, withDefaults(true)), floats(1, 2)
	for range 2 { // before there is a graph that takes the gain, and after
		for words, given := range map[string]kn.Tensors{
			`input "gain" must be f32[k], but is i64[]`:      {"x": x, "gain": tensor.Scalar(int64(1))},
			`input "x" is missing`:                           {"gain": x},
			`are ["x"], and optionally ["gain" "offset"]`:    {"x": x, "gains": x},
			`input "x" must be f32[2], but is f32[1]: axis `: {"x": floats(1), "gain": x},
		} {
			if _, err := m.Run(t.Context(), given); !errors.Is(err, kn.ErrInput) || !strings.Contains(err.Error(), words) {
				t.Errorf("got the error %v, want one with %q", err, words)
			}
		}
		if _, err := m.Run(t.Context(), kn.Tensors{"x": x, "gain": x}); err != nil {
			t.Error(err)
		}
	}
	_, err := openFile(t, withDefaults(false)).Run(t.Context(), kn.Tensors{"x": x, "gain": x})
	wantWords(t, err, `unknown input "gain"`)
}

func TestDefaultsAreConstantsUntilOverridden(t *testing.T) {
	m, plain := openFile(t, withDefaults(true)), openFile(t, withDefaults(false))
	if got, want := m.Kernels(), plain.Kernels(); len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("the kernels are %q, want %q", got, want)
	}
	for _, inputs := range []kn.Tensors{{"x": floats(1, 2)}, {"x": floats(1, 2), "gain": floats(3)}} {
		outputs := kn.Tensors{}
		allocations := testing.AllocsPerRun(20, func() {
			if err := m.RunInto(t.Context(), inputs, outputs); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 0 {
			t.Errorf("a run with %d inputs allocates %v times", len(inputs), allocations)
		}
	}
}

func TestAnOverrideCanDecideTheGraph(t *testing.T) {
	file := onnxtest.New(18)
	axes := file.Input(file.Const([]int{0}), dtype.I64, 1)
	y := file.Op("ReduceSum", file.Input("x", dtype.F32, 2, 2), axes)
	m := openFile(t, file.Output(y))
	for given, want := range map[*tensor.Tensor]string{
		nil: "f32[1,2] [4 6]", tensor.Of([]int64{1}, 1): "f32[2,1] [3 7]", tensor.Of([]int64{-2}, 1): "f32[1,2] [4 6]",
	} {
		out, err := m.Run(t.Context(), kn.Tensors{"x": tensor.Of([]float32{1, 2, 3, 4}, 2, 2), axes: given})
		if err != nil || out[y].String() != want {
			t.Errorf("the axes %v gave %v and the error %v, want %s", given, out, err, want)
		}
	}
}
