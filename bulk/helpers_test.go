package bulk_test

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kn/kn/bulk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, name, contents string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o777))
	must(t, os.WriteFile(name, []byte(contents), 0o666))
}

func get(t *testing.T, name string) string {
	t.Helper()
	contents, err := os.ReadFile(name)
	must(t, err)
	return string(contents)
}

func putImage(t *testing.T, name string, c color.RGBA) {
	t.Helper()
	pixels := image.NewRGBA(image.Rect(0, 0, 8, 6))
	draw.Draw(pixels, pixels.Rect, image.NewUniform(c), image.Point{}, draw.Src)
	var encoded strings.Builder
	must(t, png.Encode(&encoded, pixels))
	put(t, name, encoded.String())
}

func parts(folder string) []string {
	names, _ := filepath.Glob(filepath.Join(folder, "part-*"))
	return names
}

// written joins the parts of a folder, in the order of their names.
func written(t *testing.T, folder string) (all string) {
	t.Helper()
	for _, name := range parts(folder) {
		all += get(t, name)
	}
	return all
}

// results runs a job into a new folder, and returns that as JSON lines unless the job names a format.
func results(t *testing.T, job bulk.Job, inputs ...string) string {
	t.Helper()
	if job.Format == "" {
		job.Format = bulk.JSONLines
	}
	folder := t.TempDir()
	_, err := job.Run(t.Context(), inputs, folder)
	must(t, err)
	return written(t, folder)
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, and want one with %q", err, want)
	}
}

// numbered returns JSON lines for matrix.onnx, and what summing gives for them.
func numbered(from, to int) (rows, sums string) {
	var in, out strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&in, `{"id":%d,"x":[%[1]d,1,2]}`+"\n", i)
		fmt.Fprintf(&out, `{"id":%d,"sum":%d.0}`+"\n", i, i+3)
	}
	return in.String(), out.String()
}

var summing = bulk.Job{Model: "matrix.onnx", Keep: []string{"id"}, Outputs: []string{"sum"}, Format: bulk.JSONLines, PartRows: 10}
