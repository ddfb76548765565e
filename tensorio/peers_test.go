package tensorio_test

import (
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/testing/needs"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

// peerValues returns the matrix that testdata/peers.py makes by itself.
func peerValues(t *testing.T, kind dtype.Type) *tensor.Tensor {
	switch {
	case kind == dtype.Bool:
		return tensor.Of([]bool{true, false, false, true, true, false}, 2, 3)
	case kind.IsFloat():
		return floats(3, 0.1, math.Copysign(0, -1), nan, math.Inf(1), math.Inf(-1), -1e-7).Cast(kind)
	}
	values := ints(3, 0, 0, 0, 1, 2, 100).Cast(kind)
	a, err := (*array.Handle)(values).Unwrap()
	must(t, err)
	copy(a.Data, append(elem.Highest(kind).Bytes(), elem.Lowest(kind).Bytes()...))
	return values
}

func TestPythonReadsOursAndWeReadItsFiles(t *testing.T) {
	const name = "größe"
	python, ours, theirs := needs.Python(t), t.TempDir(), t.TempDir()
	written := named{}
	for _, format := range tensorio.Formats() {
		for _, kind := range typesFor(format) {
			matrix := peerValues(t, kind)
			shapes := named{"matrix": matrix}
			if format != tensorio.CSV {
				shapes["scalar"], shapes["empty"] = matrix.Index(0, 0).Index(0, 0), matrix.Slice(0, 0, 0, 1)
			}
			for shape, value := range shapes {
				file := fmt.Sprintf("%v-%s.%s", kind, shape, format)
				written[file] = value
				must(t, tensorio.WriteFile(filepath.Join(ours, file), value, name))
			}
		}
	}
	out, err := exec.CommandContext(t.Context(), python, "testdata/peers.py", ours, theirs).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	read := 0
	for file, want := range written {
		format, _ := tensorio.FormatOf(file)
		paths, err := filepath.Glob(filepath.Join(theirs, "*."+file))
		must(t, err)
		// Python has no way to write the shape of an empty tensor as JSON.
		if len(paths) == 0 && (format != tensorio.JSON || want.Len() > 0) {
			t.Errorf("Python wrote nothing like %s", file)
		}
		for _, path := range paths {
			got, gotName, err := tensorio.ReadFile(path, tensorio.WithType(want.DType()))
			nameless := format == tensorio.NPY || format == tensorio.CSV
			if !same(got, want) || !nameless && gotName != name {
				t.Errorf("%s: got %q %v, %v; want %v", filepath.Base(path), gotName, got, err, want)
			}
			read++
		}
	}
	t.Logf("Python read %d files and wrote %d", len(written), read)
}
