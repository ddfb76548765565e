package hub

import (
	"path/filepath"
	"strings"
	"testing"
)

var validNames = map[string]name{
	"hf://a/b":                          {"a/b", "main", "."},
	"hf://a/b/":                         {"a/b", "main", "."},
	"hf://A-1/b_2.5-c@v1.0":             {"A-1/b_2.5-c", "v1.0", "."},
	"hf://a/b/onnx/model_q4.onnx":       {"a/b", "main", "onnx/model_q4.onnx"},
	"hf://a/b@dev/onnx/":                {"a/b", "dev", "onnx"},
	"hf://a/b/x@2 100%.onnx":            {"a/b", "main", "x@2 100%.onnx"},
	"hf://a/b@refs/pr/12":               {"a/b", "refs/pr/12", "."},
	"hf://a/b@refs/pr/12/onnx/m.onnx":   {"a/b", "refs/pr/12", "onnx/m.onnx"},
	"hf://a/b@feature%2Fsmall/net.onnx": {"a/b", "feature/small", "net.onnx"},
}

func TestParseName(t *testing.T) {
	for text, want := range validNames {
		if got, err := parseName(text); got != want || err != nil {
			t.Errorf("%s: got %+v, %v, want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", "a/b", "hf://", "hf://a", "hf://a/", "hf:///b", "hf://a/b@", "hf://a/b@/c", "hf://../b", "hf://a/..", "hf://a/b..c",
		"hf://a--b/c", "hf://a/-b", "hf://a/b c", "hf://a/b?c", "hf://a/b\n", "hf://é/b", "hf://a/" + strings.Repeat("b", 97),
		"hf://a/b@..", "hf://a/b@.", "hf://a/b@%2E%2E%2Fc", "hf://a/b@%2Fc", "hf://a/b@%", "hf://a/b@c%00",
		"hf://a/b/../c", "hf://a/b//c", "hf://a/b/c/./d", `hf://a/b/..\c`, "hf://a/b/\x1b[2J",
	} {
		if got, err := parseName(text); err == nil {
			t.Errorf("%q is taken as %+v", text, got)
		}
	}
}

func FuzzParseName(f *testing.F) {
	for text := range validNames {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := parseName(text)
		if err != nil {
			return
		}
		if !filepath.IsLocal(n.id) || !filepath.IsLocal(n.revision) || !filepath.IsLocal(n.file) {
			t.Errorf("%+v leads out of its folder", n)
		}
		if again, err := parseName(n.with(n.file)); again != n || err != nil {
			t.Errorf("%+v is written as %q, and read as %+v, %v", n, n.with(n.file), again, err)
		}
	})
}
