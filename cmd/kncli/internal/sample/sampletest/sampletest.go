// Package sampletest opens the models that tests write.
package sampletest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/internal/testing/onnxtest"
)

// Write saves a model as model.onnx in a fresh folder, and returns its path.
func Write(t testing.TB, m *onnxtest.Model) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), onnxtest.File)
	if err := os.WriteFile(path, m.Encode(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Open saves a model and opens it.
func Open(t testing.TB, m *onnxtest.Model, request sample.Request) *sample.Model {
	t.Helper()
	opened, err := sample.Open(Write(t, m), request)
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

// Giving returns a request with these inputs.
func Giving(inputs kn.Tensors) sample.Request {
	return sample.Request{Inputs: func(_, _ []kn.Port) (kn.Tensors, error) { return inputs, nil }}
}
