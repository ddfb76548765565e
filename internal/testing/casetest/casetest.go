// Package casetest writes a tiny case, for testing the programs that read cases.
package casetest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

// The names in the model are awkward on purpose. Every tensor is f32[batch,2].
const (
	A          = "a"
	B          = "a=b"
	Difference = "../difference" // A - B
	Negated    = "negated\n"     // -A
)

// Row returns an f32[1,2].
func Row(x, y float32) *tensor.Tensor { return tensor.Of([]float32{x, y}, 1, 2) }

// Write makes a case in dir with the given outputs. In its one data set A is [5 7] and B is [1 10].
func Write(t testing.TB, dir string, outputs ...string) cases.Case {
	t.Helper()
	c := cases.Case(dir)
	if err := os.MkdirAll(c.DataSet(0), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(c.Model(), model(outputs).Encode(), 0o600); err != nil {
		t.Fatal(err)
	}
	Put(t, c.DataSet(0), "input_0.pb", Row(5, 7), A)
	Put(t, c.DataSet(0), "input_1.pb", Row(1, 10), B)
	results := map[string]*tensor.Tensor{Difference: Row(4, -3), Negated: Row(-5, -7)}
	for k, name := range outputs {
		Put(t, c.DataSet(0), fmt.Sprintf("output_%d.pb", k), results[name], name)
	}
	return c
}

// Put writes a tensor file, and returns its path.
func Put(t testing.TB, dir, file string, value *tensor.Tensor, name string) string {
	t.Helper()
	path := filepath.Join(dir, file)
	if err := tensorio.WriteFile(path, value, name); err != nil {
		t.Fatal(err)
	}
	return path
}

func model(outputs []string) *onnxpb.Model {
	rows := &onnxpb.Type{
		Category: onnxpb.TensorValue, DataType: onnxpb.DataTypeOf(dtype.F32),
		HasRank: true, Dims: []onnxpb.Dim{{Size: -1, Name: "batch"}, {Size: 2}},
	}
	g := &onnxpb.Graph{
		Name:   "test",
		Inputs: []onnxpb.ValueInfo{{Name: A, Type: rows}, {Name: B, Type: rows}},
		Nodes: []*onnxpb.Node{
			{Op: "Sub", Inputs: []string{A, B}, Outputs: []string{Difference}},
			{Op: "Neg", Inputs: []string{A}, Outputs: []string{Negated}},
		},
	}
	for _, name := range outputs {
		g.Outputs = append(g.Outputs, onnxpb.ValueInfo{Name: name, Type: rows})
	}
	return &onnxpb.Model{IRVersion: 8, Opsets: []onnxpb.Opset{{Version: 17}}, Graph: g}
}
