package onnxpb_test

import (
	"bytes"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

// everyMessage has each kind of message and attribute that the decoder reads.
func everyMessage() *onnxtest.Model {
	m := onnxtest.New(17)
	branch := m.Subgraph()
	branch.Output(branch.Op("Identity", m.Input("x", dtype.F32, "n", 3, nil)))
	m.Output(m.Op("Any", "x", []int{1, 2}, onnxtest.Attrs{
		"i": 1, "f": 0.5, "s": "text", "is": []int{-1, 2}, "fs": []float64{1}, "ss": []string{"a", ""}, "g": branch,
		"t": tensor.Of([]bool{true, false}),
	}))
	g := m.Graph
	sparse := &onnxpb.SparseTensor{Values: g.Initializers[0], Indices: g.Initializers[0], Dims: []int64{4}}
	sequence := &onnxpb.Type{Category: onnxpb.SequenceValue, Element: g.Inputs[0].Type}
	g.SparseInitializers = []*onnxpb.SparseTensor{sparse}
	g.Initializers = append(g.Initializers,
		&onnxpb.Tensor{Name: "far", DType: dtype.F16, Dims: []int{2}, External: map[string]string{"location": "w"}})
	m.Functions = []*onnxpb.Function{{
		Name: "F", Domain: "d", Inputs: []string{"a"}, Outputs: []string{"b"}, Attributes: []string{"k"}, Opsets: m.Opsets,
		Nodes: []*onnxpb.Node{{Op: "Op", Attributes: []*onnxpb.Attribute{{Name: "r", Kind: onnxpb.IntKind, Reference: "k"}}}},
		Defaults: []*onnxpb.Attribute{
			{Name: "type", Kind: onnxpb.TypeKind, Type: sequence}, {Name: "sparse", Kind: onnxpb.SparseKind, Sparse: sparse},
		},
	}}
	return m
}

func decode(file []byte) (*onnxpb.Model, error) {
	return onnxpb.ReadModel(bytes.NewReader(file), int64(len(file)), quota.Limits{})
}

func TestAModelSurvivesARoundTrip(t *testing.T) {
	file := everyMessage().Encode()
	if m, err := decode(file); err != nil || !bytes.Equal(m.Encode(), file) {
		t.Errorf("the model came back changed, or with the error %v", err)
	}
}

// FuzzReadModel checks that a weight which is accepted has the elements that its type says, and that what the
// decoder makes of a file does not depend on a field that it is to skip.
func FuzzReadModel(f *testing.F) {
	f.Add(everyMessage().Encode())
	const typedInts = "\x3a\x0b\x2a\x09\x08\x02\x10\x07\x3a\x03\x01\x80\x01"
	f.Add([]byte(typedInts))
	f.Fuzz(func(t *testing.T, file []byte) {
		m, err := decode(file)
		if err != nil {
			return
		}
		for _, w := range m.Graph.Initializers {
			if w.External != nil {
				continue
			}
			if a, err := w.Read(bytes.NewReader(file), nil); err == nil && (a.DType != w.DType || len(a.Bytes()) != w.Bytes()) {
				t.Errorf("weight %q is %v%v, but reads as %s", w.Name, w.DType, w.Dims, a.Describe())
			}
		}
		const docString = "\x32\x03doc"
		if other, err := decode(append([]byte(docString), file...)); err != nil || !bytes.Equal(other.Encode(), m.Encode()) {
			t.Errorf("after a doc string, the model is another, or has the error %v", err)
		}
	})
}
