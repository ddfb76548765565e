package inspect_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/kn/kn/cmd/kncli/internal/inspect"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/limits"
)

// FuzzInspect covers what no run does: inspect goes on where a file is invalid.
func FuzzInspect(f *testing.F) {
	f.Add(layers().Encode())
	f.Add(looping(func(*onnxtest.Model) any { return 5 }).Encode())
	f.Add(looping(func(m *onnxtest.Model) any { return m.Op("Frobnicate", m.Op("ArgMax", "x")) }).Encode())
	f.Add(summing().Encode())
	f.Add(lacking().Encode())
	path := filepath.Join(f.TempDir(), onnxtest.File)
	f.Fuzz(func(t *testing.T, file []byte) {
		if err := os.WriteFile(path, file, 0o600); err != nil {
			t.Fatal(err)
		}
		m, err := sample.Open(path, sample.Request{Limits: limits.Set{MemoryBytes: 1 << 22, Nodes: 1000}})
		if err != nil {
			return
		}
		s := inspect.Summarize(m)
		if err := errors.Join(s.WriteText(io.Discard), s.WriteJSON(io.Discard)); err != nil || errors.Is(s.Err, bug.Err) {
			t.Fatal(err, s.Err)
		}
		for _, view := range inspect.Views {
			l, err := inspect.List(m, view)
			if err == nil {
				d := l.Diagram()
				err = errors.Join(l.WriteText(io.Discard), d.WriteDOT(io.Discard), d.WriteSVG(io.Discard))
			}
			if errors.Is(err, bug.Err) || err != nil && view == "onnx" {
				t.Fatal(view, err)
			}
		}
	})
}
