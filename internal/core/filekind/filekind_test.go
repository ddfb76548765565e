package filekind_test

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/kn/kn/internal/core/filekind"
)

func TestPeek(t *testing.T) {
	for _, c := range []struct{ file, format, what string }{
		{"", "", "empty"},
		{"\ufeff", "", "empty"},
		{"\x08\x07", "", ""},
		{"\x80\x02}q\x00", "", "pickle"},
		{"\x80\x02\x00\x00\x00\x00\x00\x00{\"a\":", "safetensors", "safetensors"}, // a header of 640 bytes
		{"BM\x36\x00\x0c\x00\x00\x00\x00\x00\x36", "", "BMP"},
		{"GGUF\x03\x00\x00\x00", "", "GGUF"},
		{"\x1c\x00\x00\x00TFL3", "", "TensorFlow Lite"},
		{"MATLAB 5.0 MAT-file", "", "MATLAB"},
		{"PAR1\x15\x04", "", "Parquet"},
		{"<?xml version=\"1.0\"?>\n<!-- a logo -->\n<svg>", "", "SVG"},
		{"<?xml version=\"1.0\"?>\n<Error>", "", "XML"},
		{"\xff\xfe[\x001\x00]\x00", "json", "JSON"},
		{" [ .5]", "json", "JSON"},
		{"[nan]", "json", "JSON"},
		{"{'x': 1}", "json", "JSON"},
		{"[m],[kg]\n1,2\n", "csv", ""},
		{"BMI,age,height\n", "csv", ""},
		{"PAR1,PAR2\n", "csv", ""},
		{"MATLAB results\n", "csv", ""},
		{"BM", "csv", ""},
	} {
		r := bufio.NewReader(strings.NewReader(c.file))
		kind, err := filekind.Peek(r)
		if err != nil || kind.Format != c.format || !strings.Contains(kind.What, c.what) || c.what == "" && kind.What != "" {
			t.Errorf("%q: got %+v, %v", c.file, kind, err)
		}
		if rest, _ := io.ReadAll(r); string(rest) != c.file {
			t.Errorf("%q: only %q is left to read", c.file, rest)
		}
	}
}
