package onnx_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

// passedOn returns a model that gives its input x as y.
func passedOn(t dtype.Type, category onnxpb.Category) *onnxtest.Model {
	m := onnxtest.New(18)
	giving(m, "y", "Identity", m.Input("x", t, "n"))
	m.Graph.Inputs[0].Type = &onnxpb.Type{Category: category, Element: m.Graph.Inputs[0].Type}
	m.Graph.Outputs[0].Type = m.Graph.Inputs[0].Type
	return m
}

func TestSequencesInAndOut(t *testing.T) {
	m := passedOn(dtype.F32, onnxpb.SequenceValue)
	giving(m, "length", "SequenceLength", "x")
	model := openPorts(t, m)
	if got := fmt.Sprint(model.Inputs(), model.Outputs()[0], len(model.Outputs())); got != "[x: sequence of f32[n]] y: sequence of f32[n] 2" {
		t.Errorf("the ports are %s", got)
	}
	three := kn.Tensors{"x[0]": upTo(2), "x[1]": upTo(0), "x[2]": upTo(1).Broadcast(3)}
	wantRun(t, model, three, "length:i64[] [3] y[0]:f32[2] [1 2] y[1]:f32[0] [] y[2]:f32[3] [1 1 1]")
	wantRun(t, model, kn.Tensors{"x[0]": upTo(1, 2)}, "length:i64[] [1] y[0]:f32[1,2] [1 2]")
	wantRun(t, model, nil, "length:i64[] [0]")
	wantBadInput(t, model, kn.Tensors{"x": upTo(2)}, `the items of the sequence are "x[0]"`)
	wantBadInput(t, model, kn.Tensors{"x[0]": upTo(2), "x[2]": upTo(2)}, "without a gap")
	wantBadInput(t, model, kn.Tensors{"x[0]": upTo(2), "x[1]": upTo(2, 2)}, "item 1 is f32[2,2]")
	wantBadInput(t, model, kn.Tensors{"x[0]": upTo(2).Cast(dtype.I64)}, "must be f32")

	outputs := kn.Tensors{}
	for _, inputs := range []kn.Tensors{three, {"x[0]": upTo(1)}} {
		if err := model.RunInto(t.Context(), inputs, outputs); err != nil || len(outputs) != len(inputs)+1 {
			t.Errorf("got %v, %v for %v", outputs, err, inputs)
		}
	}
	if _, err := model.NewInstance(kn.Carry("y", "x")); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("carrying a sequence gave %v", err)
	}
}

func TestSequenceOfStrings(t *testing.T) {
	inputs := kn.Tensors{"x[0]": tensor.OfStrings([]string{"a", "b"}), "x[1]": tensor.OfStrings([]string{"c"})}
	wantRun(t, openPorts(t, passedOn(dtype.String, onnxpb.SequenceValue)), inputs, `y[0]:string[2] ["a" "b"] y[1]:string[1] ["c"]`)
}

func TestOutputWithItemsOfSeveralRanks(t *testing.T) {
	m := onnxtest.New(18)
	giving(m, "y", "SequenceConstruct", m.Input("x", dtype.F32, 1, 2), 7.0)
	m.Graph.Outputs[0].Type = &onnxpb.Type{Category: onnxpb.SequenceValue, Element: m.Graph.Inputs[0].Type}
	wantRun(t, openPorts(t, m), kn.Tensors{"x": upTo(1, 2)}, "y[0]:f32[1,2] [1 2] y[1]:f32[] [7]")
}

func TestOptionalsInAndOut(t *testing.T) {
	m := passedOn(dtype.F32, onnxpb.OptionalValue)
	giving(m, "has", "OptionalHasElement", "x")
	model := openPorts(t, m)
	for range 2 {
		wantRun(t, model, kn.Tensors{"x": upTo(2)}, "has:bool[] [true] y:f32[2] [1 2]")
		wantRun(t, model, kn.Tensors{"x": upTo(0)}, "has:bool[] [true] y:f32[0] []")
		wantRun(t, model, nil, "has:bool[] [false]")
	}
	wantBadInput(t, model, kn.Tensors{"x[0]": upTo(2)}, "is one tensor, or left out")
}
