package onnx_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

func openPorts(t *testing.T, m *onnxtest.Model) *kn.Model {
	t.Helper()
	model, err := kn.OpenBytes(m.Encode())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return model
}

// giving adds an output with a name.
func giving(m *onnxtest.Model, name, op string, operands ...any) {
	m.Op(op, operands...)
	m.Graph.Nodes[len(m.Graph.Nodes)-1].Outputs[0] = name
	m.Output(name)
}

func upTo(dims ...int) *tensor.Tensor {
	t := tensor.Zeros(dtype.F32, dims...)
	values, _ := tensor.Data[float32](t)
	for i := range values {
		values[i] = float32(i + 1)
	}
	return t
}

func wantRun(t *testing.T, model *kn.Model, inputs kn.Tensors, want string) {
	t.Helper()
	if got, err := model.Run(t.Context(), inputs); err != nil || fmt.Sprint(got) != "map["+want+"]" {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}

func wantBadInput(t *testing.T, model *kn.Model, inputs kn.Tensors, words string) {
	t.Helper()
	_, err := model.Run(t.Context(), inputs)
	if wantWords(t, err, words); !errors.Is(err, kn.ErrInput) {
		t.Errorf("%v is not kn.ErrInput", err)
	}
}

// wantSteady takes turns with some inputs, so that each run has to look for its variant.
func wantSteady(t *testing.T, model *kn.Model, inputs ...kn.Tensors) {
	t.Helper()
	var outputs []kn.Tensors
	for range inputs {
		outputs = append(outputs, kn.Tensors{})
	}
	if n := testing.AllocsPerRun(20, func() {
		for i := range inputs {
			if err := model.RunInto(t.Context(), inputs[i], outputs[i]); err != nil {
				t.Fatal(err)
			}
		}
	}); n > 0 {
		t.Errorf("steady runs allocate %v times", n)
	}
}

func TestInputWithoutRank(t *testing.T) {
	m := onnxtest.New(17)
	giving(m, "y", "MatMul", m.Input("x", dtype.F32), []float64{1, 10})
	m.Graph.Inputs[0].Type.HasRank = false
	model := openPorts(t, m)
	if got := fmt.Sprint(model.Inputs()); got != "[x: f32[...]]" {
		t.Errorf("the inputs are %s", got)
	}
	wantRun(t, model, kn.Tensors{"x": upTo(2, 2)}, "y:f32[2] [21 43]")
	wantRun(t, model, kn.Tensors{"x": upTo(2)}, "y:f32[] [21]")
	wantRun(t, model, kn.Tensors{"x": upTo(3, 1, 2)}, "y:f32[3,1] [21 43 65]")
	wantSteady(t, model, kn.Tensors{"x": upTo(2)}, kn.Tensors{"x": upTo(3, 2)})
	wantBadInput(t, model, kn.Tensors{}, "it must be f32[...]")
	wantBadInput(t, model, kn.Tensors{"x": upTo()}, "MatMul")
	wantBadInput(t, model, kn.Tensors{"x": upTo(2, 3)}, "MatMul")
	wantBadInput(t, model, kn.Tensors{"x": upTo(2).Cast(dtype.I64)}, "the element type differs")
	if _, err := onnx.ImportFS(m.FS(), onnxtest.File, onnx.WithValue("x", upTo(3, 2))); err != nil {
		t.Error(err)
	}
}

func TestOneNameForTwoSizes(t *testing.T) {
	m := onnxtest.New(17)
	a, b := m.Input("a", dtype.F32, "batch", "n"), m.Input("b", dtype.F32, "batch", "n")
	giving(m, "y", "Concat", a, b, onnxtest.Attrs{"axis": 1})
	giving(m, "z", "Shape", b)
	model := openPorts(t, m)
	same, other := kn.Tensors{"a": upTo(1, 2), "b": upTo(1, 2)}, kn.Tensors{"a": upTo(1, 2), "b": upTo(1, 3)}
	for range 2 {
		wantRun(t, model, same, "y:f32[1,4] [1 2 1 2] z:i64[2] [1 2]")
		wantRun(t, model, other, "y:f32[1,5] [1 2 1 2 3] z:i64[2] [1 3]")
		wantBadInput(t, model, kn.Tensors{"a": upTo(2, 2), "b": upTo(3, 2)},
			`input "b" must be f32[batch,n], but is f32[3,2]: axis 0 must have size 2 (batch=2 from axis 0 of input "a")`)
	}
	wantSteady(t, model, same, other)
	if shapes, err := model.OutputShapes(other); err != nil || fmt.Sprint(shapes["y"]) != "[1 5]" {
		t.Errorf("the shapes are %v, %v", shapes, err)
	}
}
