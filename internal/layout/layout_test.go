package layout

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWhereTheTokenizerIsFound(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, folder := range []string{"repo", "repo/onnx/whole"} {
		if err := os.MkdirAll(folder, 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(folder, Tokenizer), nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		folder  string
		isNamed bool
		want    string
	}{
		{"repo", true, "repo"},
		{"repo/onnx", true, "repo"},
		{"repo/onnx/int8", true, "repo"},
		{"repo/onnx/whole", false, "repo/onnx/whole"},
		{"repo/other", false, "repo"},
		{"repo/other", true, "."},
		{"repo/other/deeper", false, "."},
	} {
		if got := filepath.ToSlash(filepath.Dir(Around(c.folder, c.isNamed).Find(Tokenizer))); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
