package onnx_test

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

func importError(data []byte) error {
	_, err := onnx.ImportFS(fstest.MapFS{"m": {Data: data}}, "m")
	return err
}

// twoSteps is relu(x + 1).
func twoSteps() *onnxtest.Model {
	m := onnxtest.New(17)
	return m.Output(m.Op("Relu", m.Op("Add", m.Input("x", dtype.F32, "n"), 1.0)))
}

func TestWhatIsNotAModel(t *testing.T) {
	for data, words := range map[string]string{
		"": "empty",
		"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n": "Git LFS",
		"\n<!DOCTYPE html>\n<html></html>":                                    "HTML",
		"PK\x03\x04\x14\x00\x00\x00":                                          "zip",
		"\x02\x00\x00\x00\x00\x00\x00\x00{}":                                  "safetensors",
		`{"error": "not found"}`:                                              "JSON",
		"\x08\x07":                                                            "no graph",
		"\x0f\xff\xff":                                                        "malformed",
	} {
		wantWords(t, importError([]byte(data)), words)
	}
	dir := t.TempDir()
	_, err := onnx.Import(dir)
	wantWords(t, err, "is a folder")
	if _, err = kn.Open(filepath.Join(dir, "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a file that does not exist", err)
	}
	_, err = kn.OpenFS(nil, "m")
	wantWords(t, err, "nil")
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data := twoSteps().Encode()
	for n := 3; n < len(data); n++ { // the first two bytes are a whole field
		wantWords(t, importError(data[:n]), "truncated")
	}
}

func TestDamagedBytesNeverPanic(t *testing.T) {
	r, refused := rand.New(rand.NewPCG(1, 1)), 0
	const trials = 5000
	for range trials {
		data := twoSteps().Encode()
		for range 1 + r.IntN(3) {
			data[r.IntN(len(data))] = byte(r.IntN([]int{24, 256}[r.IntN(2)]))
		}
		if importError(data) != nil {
			refused++
		}
	}
	if refused < trials/2 {
		t.Errorf("only %d of %d damaged files were refused", refused, trials)
	}
}

func TestBrokenGraphs(t *testing.T) {
	for words, change := range map[string]func(m *onnxtest.Model){
		"cycle":                       func(m *onnxtest.Model) { m.Graph.Nodes[0].Inputs[0] = m.Graph.Nodes[1].Outputs[0] },
		`defines the value "lost"`:    func(m *onnxtest.Model) { m.Graph.Nodes[0].Inputs[1] = "lost" },
		`defines the value "logits"`:  func(m *onnxtest.Model) { m.Output("logits") },
		`"v2" is defined twice`:       func(m *onnxtest.Model) { m.Graph.Nodes[1].Outputs[0] = "v2" },
		`"x" is defined twice`:        func(m *onnxtest.Model) { m.Graph.Nodes[0].Outputs[0] = "x" },
		"no outputs":                  func(m *onnxtest.Model) { m.Graph.Outputs = nil },
		"opset 99":                    func(m *onnxtest.Model) { m.Opsets[0].Version = 99 },
		"rank that the file does not": func(m *onnxtest.Model) { m.Graph.Inputs[0].Type.HasRank = false },
		"complex64 is unsupported":    func(m *onnxtest.Model) { m.Graph.Inputs[0].Type.DataType = 14 },
		`"v1": it has 4 bytes`:        func(m *onnxtest.Model) { m.Graph.Initializers[0].Dims = []int{2} },
		"overflows":                   func(m *onnxtest.Model) { m.Graph.Initializers[0].Dims = []int{1 << 30, 1 << 30} },
		"depth of nesting": func(m *onnxtest.Model) {
			for range 100 {
				outer := m.Subgraph()
				outer.Op("If", "x", onnxtest.Attrs{"then_branch": m})
				m.Graph = outer.Graph
			}
		},
	} {
		m := twoSteps()
		change(m)
		wantWords(t, importError(m.Encode()), words)
	}
}

func TestOddGraphs(t *testing.T) {
	for name, change := range map[string]func(m *onnxtest.Model){
		"nodes out of order":      func(m *onnxtest.Model) { slices.Reverse(m.Graph.Nodes) },
		"node named like a value": func(m *onnxtest.Model) { m.Graph.Nodes[0].Name = "x" },
		"weight listed as input":  func(m *onnxtest.Model) { m.Input("v1", dtype.F32) },
		"output listed twice":     func(m *onnxtest.Model) { m.Output("v3") },
		"unused domain": func(m *onnxtest.Model) {
			m.Opsets = slices.Insert(m.Opsets, 0, onnxpb.Opset{Domain: "com.example", Version: 99})
		},
		"domain spelt out": func(m *onnxtest.Model) { m.Opsets[0].Domain, m.Graph.Nodes[0].Domain = "ai.onnx", "ai.onnx" },
		"unused node and weight": func(m *onnxtest.Model) {
			m.Op("Reshape", "x", []int{7})
			m.Const(1.0)
			m.Graph.Initializers[2].Dims = []int{9}
		},
		"stale annotation": func(m *onnxtest.Model) {
			stale := *m.Graph.Inputs[0].Type
			stale.Dims, m.Graph.Outputs[0].Type = []onnxpb.Dim{{Size: 1}}, &stale
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := twoSteps()
			change(m)
			g, err := onnx.ImportFS(m.FS(), onnxtest.File)
			failOn(t, err)
			inputs := kn.Tensors{"x": tensor.Of([]float32{-3, 2}, 2)}
			kntest.TestAll(t, g, inputs, kn.Tensors{"v3": tensor.Of([]float32{0, 3}, 2)})
		})
	}
}

func TestLongChainInReverse(t *testing.T) {
	const length = 20_000
	m := onnxtest.New(17)
	size, step := m.Op("Cast", m.Op("Shape", m.Input("x", dtype.F32, "n")), onnxtest.Attrs{"to": dtype.F32}), m.Const(1.0)
	for range length {
		size = m.Op("Add", size, step)
	}
	m.Output(m.Op("ConstantOfShape", m.Op("Cast", size, onnxtest.Attrs{"to": dtype.I64})))
	slices.Reverse(m.Graph.Nodes)
	model, err := kn.OpenFS(m.FS(), onnxtest.File)
	failOn(t, err)
	defer model.Close()
	if got, err := model.Outputs()[0].Shape[0].Eval(map[string]int{"n": 2}); err != nil || got != length+2 {
		t.Errorf("the size is %d (%v), want %d", got, err, length+2)
	}
}

func TestOneErrorListsAllUnsupportedOperators(t *testing.T) {
	m := twoSteps()
	branch := m.Subgraph()
	branch.Output(branch.Op("Inner", branch.Op("Outer", "x")))
	m.Op("If", m.Op("Outer", "x"), onnxtest.Attrs{"then_branch": branch, "else_branch": branch})
	m.Graph.Nodes[1].Domain = "com.example"
	err := importError(m.Encode())
	var unsupported *onnx.UnsupportedError
	if !errors.As(err, &unsupported) || !errors.Is(err, errors.ErrUnsupported) ||
		!slices.Equal(unsupported.Operators, []string{"Inner", "Outer", "com.example.Relu"}) {
		t.Errorf("got %v", err)
	}
}
