package sample_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/cmd/kncli/internal/sample/sampletest"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensor"
)

// windowed needs at least 100 samples, and a mask as long as the past and the samples together.
func windowed() *onnxtest.Model {
	m := onnxtest.New(17)
	x, past := m.Input("x", dtype.F32, "batch", 1, "samples"), m.Input("past", dtype.F32, "batch", 1, "before")
	mask := m.Input("mask", dtype.F32, "batch", 1, "total")
	joined := m.Op("Concat", past, x, onnxtest.Attrs{"axis": 2})
	return m.Output(m.Op("Conv", x, tensor.Zeros(dtype.F32, 1, 1, 100)), m.Op("Concat", joined, mask, onnxtest.Attrs{"axis": 1}))
}

func TestAssumedSizesSuitTheModel(t *testing.T) {
	for want, request := range map[string]sample.Request{
		"batch=1, samples=100, before=1, total=101":  {},
		"batch=2, samples=100, before=32, total=132": {Ample: true},
		"batch=1, before=1, total=201":               {Sizes: map[string]int{"samples": 200}},
		"before=1, total=151":                        sampletest.Giving(kn.Tensors{"x": tensor.Zeros(dtype.F32, 3, 1, 150)}),
	} {
		if m := sampletest.Open(t, windowed(), request); m.Err() != nil || m.Assumptions() != want {
			t.Errorf("assumed %s (%v), want %s", m.Assumptions(), m.Err(), want)
		}
	}
	m := sampletest.Open(t, windowed(), sample.Request{Sizes: map[string]int{"samples": 7}})
	if err := m.Err(); err == nil || !strings.Contains(err.Error(), "is 7, but must be at least 100") {
		t.Errorf("got %v", err)
	}
}

func TestFaultyRequests(t *testing.T) {
	path := sampletest.Write(t, windowed())
	for want, request := range map[string]sample.Request{
		`size named "width"`:       {Sizes: map[string]int{"width": 1}},
		`unknown input "y"`:        sampletest.Giving(kn.Tensors{"y": tensor.Scalar(1.0)}),
		"the element type differs": sampletest.Giving(kn.Tensors{"x": tensor.Zeros(dtype.I8, 1, 1, 100)}),
		"axis 1 must have size 1":  sampletest.Giving(kn.Tensors{"x": tensor.Zeros(dtype.F32, 1, 2, 100)}),
		"number of nodes":          {Limits: limits.Set{Nodes: 2}},
	} {
		if _, err := sample.Open(path, request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	m := sampletest.Open(t, windowed(), sample.Request{Sizes: map[string]int{"batch": 1e4}, Limits: limits.Set{MemoryBytes: 1e6}})
	if _, err := m.Draw(0, false); !errors.Is(err, limits.ErrExceeded) {
		t.Errorf("drawing 4 MB within 1 MB gave %v", err)
	}
}

func TestIntegersVaryAsTheirUsesAllow(t *testing.T) {
	m := onnxtest.New(17)
	toFloat := onnxtest.Attrs{"to": dtype.F32}
	ids, x := m.Op("Reshape", m.Input("ids", dtype.I64, 50, 100), []int{-1}), m.Input("x", dtype.F32, 4, 4)
	m.Output(
		m.Op("Gather", tensor.Zeros(dtype.F32, 70, 2), ids), m.Op("Gather", tensor.Zeros(dtype.F32, 50), ids),
		m.Op("Cast", m.Input("mask", dtype.I64, 1, 100), toFloat), m.Op("Cast", m.Input("pixels", dtype.U8, 5000), toFloat),
		m.Op("Tile", x, m.Input("repeats", dtype.I64, 2)), m.Op("ReduceSum", x, m.Input("axes", dtype.I64, 1)))
	model := sampletest.Open(t, m, sample.Request{})
	draw := func(seed uint64, plain bool, name string) []int64 {
		inputs, err := model.Draw(seed, plain)
		if err != nil {
			t.Fatal(err)
		}
		values, _ := tensor.Data[int64](inputs[name].Cast(dtype.I64))
		return values
	}
	for name, want := range map[string][2]int64{
		"ids": {0, 49}, "mask": {0, 1}, "pixels": {0, 255}, "repeats": {1, 1}, "axes": {1, 1},
	} {
		if values := draw(0, false, name); [2]int64{slices.Min(values), slices.Max(values)} != want {
			t.Errorf("%s is from %d to %d, want %v", name, slices.Min(values), slices.Max(values), want)
		}
	}
	if ids := draw(0, false, "ids"); !slices.Equal(ids, draw(0, false, "ids")) || slices.Equal(ids, draw(1, false, "ids")) {
		t.Error("the inputs do not follow the seed")
	}
	if ids := draw(0, true, "ids"); slices.Min(ids) != 1 || slices.Max(ids) != 1 {
		t.Error("plain integers are not all 1")
	}
}
