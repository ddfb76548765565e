package kn_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

func ramp(step float64, dims ...int) *tensor.Tensor {
	values := make([]float32, array.Count(dims))
	for i := range values {
		values[i] = float32(math.Sin(step * float64(i)))
	}
	return tensor.Of(values, dims...)
}

// blockModel has a cache of its inputs, and then both kinds of product of weights in blocks, and a plain one.
func blockModel(t *testing.T, options ...kn.Option) *kn.Model {
	const depth, cols = 64, 7000
	f := onnxtest.New(21)
	x := f.Op("Gather", ramp(1, 50, depth), f.Input("ids", dtype.I64, 1, "fresh"))
	f.Op("Concat", f.Input("past", dtype.F32, 1, "old", depth), x, onnxtest.Attrs{"axis": 1})
	f.Graph.Nodes[len(f.Graph.Nodes)-1].Outputs[0] = "present"
	x = f.Op("Add", x, f.Op("ReduceMean", "present", []int{1}))
	y := f.Op("MatMul", x, ramp(3, depth, cols))
	for _, level := range []int{0, 4} {
		codes := ramp(2, cols, 2, 16)
		y = f.Op("Add", y, f.Op("com.microsoft.MatMulNBits", x, f.Op("Cast", f.Op("Mul", f.Op("Abs", codes), 255.0), onnxtest.Attrs{"to": dtype.U8}),
			ramp(5, cols*2), onnxtest.Attrs{"K": depth, "N": cols, "block_size": 32, "accuracy_level": level}))
	}
	f.Graph.Nodes[len(f.Graph.Nodes)-1].Outputs[0] = "y"
	m, err := kn.OpenBytes(f.Output("y", "present").Encode(), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

func TestStepsTogetherEqualStepsAlone(t *testing.T) {
	const count = 7
	m := blockModel(t, kn.WithThreads(2))
	var together, alone [count]*kn.Instance
	for i := range count {
		together[i], _ = m.NewInstance(kn.Carry("present", "past"))
		alone[i], _ = m.NewInstance(kn.Carry("present", "past"))
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for round := range 4 {
		steps := make([]kn.Step, count)
		for i := range steps {
			ids := slices.Repeat([]int64{int64(i*7 + round)}, map[bool]int{false: 1, true: 2 + i}[i == round])
			steps[i] = kn.Step{Context: t.Context(), Instance: together[i], Inputs: kn.Tensors{"ids": tensor.Of(ids, 1, len(ids))}, Outputs: kn.Tensors{}}
		}
		if round == 2 {
			steps[0].Inputs["ids"], steps[5].Context = tensor.Of([]int64{99}, 1, 1), cancelled
		}
		for i, err := range kn.RunTogether(steps...) {
			want, wantErr := alone[i].Run(steps[i].Context, steps[i].Inputs)
			if fmt.Sprint(err) != fmt.Sprint(wantErr) || (err != nil) != (round == 2 && i%5 == 0) || together[i].Len() != alone[i].Len() {
				t.Fatalf("round %d, step %d: got the error %v, want %v", round, i, err, wantErr)
			}
			got, _ := tensor.Data[float32](steps[i].Outputs["y"])
			if values, _ := tensor.Data[float32](want["y"]); err == nil && !slices.Equal(got, values) {
				t.Errorf("round %d, step %d differs", round, i)
			}
		}
	}
}

func TestWithLastOf(t *testing.T) {
	inputs := kn.Tensors{"ids": tensor.Of([]int64{3, 1, 4, 1, 5}, 1, 5), "past": ramp(1, 1, 2, 64)}
	whole, err := blockModel(t).Run(t.Context(), inputs)
	m := blockModel(t, kn.WithLastOf("y", -2))
	last, lastErr := m.Run(t.Context(), inputs)
	if err := errors.Join(err, lastErr); err != nil {
		t.Fatal(err)
	}
	got, _ := tensor.Data[float32](last["y"])
	want, _ := tensor.Data[float32](whole["y"])
	if !slices.Equal(got, want[4*7000:]) {
		t.Errorf("got %v, want the end of %v", last["y"], whole["y"])
	}
	for _, kernel := range m.Kernels() {
		if strings.Contains(kernel, "matmul") && !strings.HasSuffix(kernel, "[1,1,7000]") {
			t.Errorf("%s makes more than the last row", kernel)
		}
	}
}
