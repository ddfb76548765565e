package onnx_test

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/tensor"
)

// scatteredWeights returns 5*largeWeights, with an axis added where an input says. Each of the five lies in another
// kind of place, and one of those is the file w.bin.
func scatteredWeights() *onnxtest.Model {
	m, w := onnxtest.New(17), tensor.Of(largeWeights, len(largeWeights))
	external := m.Const(w)
	m.Graph.Initializers[0].External = map[string]string{"location": "w.bin"}

	branch, outer := m.Subgraph(), m.Const(w)
	branch.Output(branch.Op("Add", branch.Const(w), outer))
	inBranch := m.Op("If", m.Input("c", dtype.Bool), onnxtest.Attrs{"then_branch": branch, "else_branch": branch})

	body := m.Subgraph()
	result := body.Op("Constant", onnxtest.Attrs{"value": w})
	m.Functions = []*onnxpb.Function{{Name: "F", Outputs: []string{result}, Nodes: body.Graph.Nodes, Opsets: m.Opsets}}

	sum := m.Op("Sum", external, inBranch, m.Op("F"), m.Op("Constant", onnxtest.Attrs{"value": w}))
	m.Const(w) // is never read, and its file does not exist
	m.Graph.Initializers[len(m.Graph.Initializers)-1].External = map[string]string{"location": "absent.bin"}
	return m.Output(m.Op("Unsqueeze", sum, m.Input("axis", dtype.I64, 1)))
}

var (
	copyOver   = func(path string) error { return os.WriteFile(path, make([]byte, 1<<20), 0o600) }
	renameOver = func(path string) error { return errors.Join(copyOver(path+".new"), os.Rename(path+".new", path)) }
)

// withDefaultAxis lets Open compile scatteredWeights, so that only a run which feeds the axis needs a variant.
func withDefaultAxis() *onnxtest.Model {
	m := scatteredWeights()
	m.Const([]int{0})
	m.Graph.Initializers[len(m.Graph.Initializers)-1].Name = "axis"
	return m
}

// keepingOpen is a limit under which the weights of withDefaultAxis are too large to be copied.
var keepingOpen = kn.WithLimits(limits.Set{MemoryBytes: 4 << 20})

func runOnAxis(t *testing.T, m *kn.Model, axis int64) error {
	t.Helper()
	out, err := m.Run(t.Context(), kn.Tensors{"c": tensor.Scalar(true), "axis": tensor.Of([]int64{axis})})
	if err != nil {
		return err
	}
	y, want := out[m.Outputs()[0].Name], slices.Repeat([]float32{5, 10, 15, 20}, len(largeWeights)/4)
	if got, _ := tensor.Data[float32](y); y.Dims()[axis] != 1 || !slices.Equal(got, want) {
		t.Errorf("axis %d gave %v", axis, y)
	}
	return nil
}

func TestAnOpenModelDoesNotDependOnItsPath(t *testing.T) {
	for kind, c := range map[string]struct {
		model     *onnxtest.Model
		keepsOpen bool
	}{
		"compiled by a run": {scatteredWeights(), false},
		"small":             {withDefaultAxis(), false},
		"large":             {withDefaultAxis(), true},
	} {
		for name, change := range map[string]func(path string) error{
			"deleted": os.Remove, "copied over": copyOver, "renamed over": renameOver,
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				var options []kn.Option
				if kind != "small" {
					options = append(options, keepingOpen)
				}
				if c.keepsOpen && name == "renamed over" && runtime.GOOS == "windows" {
					t.Skip("Windows may refuse to rename over an open file")
				}
				dir := t.TempDir()
				data, path := store(t, elem.Bytes(largeWeights), dir, "w.bin"), store(t, c.model.Encode(), dir, "model.onnx")
				m, err := kn.Open(path, options...)
				failOn(t, err)
				defer m.Close()
				failOn(t, change(path), change(data))
				if c.keepsOpen && name == "copied over" {
					wantWords(t, runOnAxis(t, m, 1), "has changed")
				} else {
					failOn(t, runOnAxis(t, m, 0), runOnAxis(t, m, 1))
				}
			})
		}
	}
}

func TestFilesAreKeptOpenOnlyUntilClose(t *testing.T) {
	contents := withDefaultAxis().FS()
	contents["w.bin"] = &fstest.MapFile{Data: elem.Bytes(largeWeights)}
	files := &watchedFS{FS: contents}
	m, err := kn.OpenFS(files, onnxtest.File, keepingOpen, kn.WithThreads(1))
	failOn(t, err)
	open := files.open
	if failOn(t, m.Close()); open != 2 || files.open != 0 {
		t.Errorf("%d files were open, and %d are after Close", open, files.open)
	}
	_, err = kn.OpenFS(files, onnxtest.File, keepingOpen, kn.WithBackend(cpu.New(cpu.WithThreads(-1))))
	if err == nil || files.open != 0 {
		t.Errorf("%d files are open after the error %v", files.open, err)
	}
}

func TestWeightsThatAreHeldForVariantsCount(t *testing.T) {
	dir, held := t.TempDir(), int64(6*len(elem.Bytes(largeWeights))) // the branch is in the file twice
	store(t, elem.Bytes(largeWeights), dir, "w.bin")
	path := store(t, scatteredWeights().Encode(), dir, "model.onnx")
	if _, err := kn.Open(path, kn.WithLimits(limits.Set{MemoryBytes: held - 1})); !errors.Is(err, limits.ErrExceeded) {
		t.Errorf("a limit below the weights gave %v", err)
	}
	m, err := kn.Open(path, kn.WithLimits(limits.Set{MemoryBytes: held}))
	failOn(t, err)
	defer m.Close()
	_, err = m.Run(t.Context(), kn.Tensors{"c": tensor.Scalar(true), "axis": tensor.Of([]int64{0})})
	if !errors.Is(err, limits.ErrExceeded) {
		t.Errorf("a limit that the weights fill gave %v", err)
	}
}
