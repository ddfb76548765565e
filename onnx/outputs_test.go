package onnx_test

import (
	"fmt"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

func TestAnyValueCanBeAnOutput(t *testing.T) {
	file := twoSteps()
	file.Output(file.Op("Unheard", "v3"))
	m, err := kn.OpenFS(file.FS(), onnxtest.File, kn.WithOutputs("v2", "x"), kn.WithOutputs("v1", "v2"))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	out, err := m.Run(t.Context(), kn.Tensors{"x": tensor.Of([]float32{-3, 2})})
	const want = "[v2: f32[n] x: f32[n] v1: f32[]] map[v1:f32[] [1] v2:f32[2] [-2 3] x:f32[2] [-3 2]] <nil>"
	if got := fmt.Sprint(m.Outputs(), out, err); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnUnknownOutputGetsAHint(t *testing.T) {
	file := twoSteps()
	file.Graph.Nodes[0].Name = "add"
	for name, words := range map[string]string{
		"add": `that is a node, whose values are ["v2"]`, "V": `similar names include ["v1" "v2" "v3"]`,
		"": `no value named ""`,
	} {
		_, err := kn.OpenFS(file.FS(), onnxtest.File, kn.WithOutputs(name))
		wantWords(t, err, words)
	}
}

func TestCompileChoosesAmongTheOutputs(t *testing.T) {
	g, err := onnx.ImportFS(twoSteps().FS(), onnxtest.File, onnx.WithOutputs("v2", "v3"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = kn.Compile(g, kn.WithOutputs("v1"))
	wantWords(t, err, `no output named "v1"`)
	m, err := kn.Compile(g, kn.WithOutputs("v3"))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	if got := fmt.Sprint(m.Outputs(), len(g.Outputs())); got != "[v3: f32[n]] 2" {
		t.Errorf("got %s", got)
	}
}
