package onnx_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

// largeWeights are too many to be held.
var largeWeights = slices.Repeat([]float32{1, 2, 3, 4}, onnxpb.SmallBytes)

func failOn(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func wantWords(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

// store writes a file and the folders above it.
func store(t *testing.T, data []byte, path ...string) string {
	t.Helper()
	name := filepath.Join(path...)
	failOn(t, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, data, 0o600))
	return name
}

func link(t *testing.T, target string, path ...string) string {
	t.Helper()
	name := filepath.Join(path...)
	failOn(t, os.MkdirAll(filepath.Dir(name), 0o700), os.Symlink(target, name))
	return name
}

// weightsModel returns largeWeights. If there are entries, they say where those are kept.
func weightsModel(entries ...string) *onnxtest.Model {
	m := onnxtest.New(17)
	m.Output(m.Const(tensor.Of(largeWeights, len(largeWeights))))
	if w := m.Graph.Initializers[0]; entries != nil {
		w.External = map[string]string{}
		for pair := range slices.Chunk(entries, 2) {
			w.External[pair[0]] = pair[1]
		}
	}
	return m
}

// wantWeights returns a function that runs a weightsModel.
func wantWeights(t *testing.T) func(*kn.Model, error) {
	return func(m *kn.Model, err error) {
		t.Helper()
		failOn(t, err)
		defer m.Close()
		outputs, err := m.Run(t.Context(), nil)
		failOn(t, err)
		got, err := tensor.Data[float32](outputs[m.Outputs()[0].Name])
		if err != nil || !slices.Equal(got, largeWeights) {
			t.Errorf("the weights are wrong (%v)", err)
		}
	}
}

func TestExternalData(t *testing.T) {
	data := elem.Bytes(largeWeights)
	for _, offset := range []int64{0, 13, 1<<32 + 5} {
		dir := t.TempDir()
		file, err := os.OpenFile(store(t, nil, dir, "sub", "w.bin"), os.O_WRONLY, 0)
		failOn(t, err)
		_, err = file.WriteAt(data, offset) // what lies before is a hole
		failOn(t, err, file.Close())
		m := weightsModel("location", "sub/w.bin", "offset", fmt.Sprint(offset), "length", fmt.Sprint(len(data)))
		wantWeights(t)(kn.Open(store(t, m.Encode(), dir, "model.onnx")))
		wantWeights(t)(kn.OpenFS(os.DirFS(filepath.Dir(dir)), filepath.Base(dir)+"/model.onnx"))
	}
}

func TestExternalDataStaysInTheFolder(t *testing.T) {
	root, data := t.TempDir(), elem.Bytes(largeWeights)
	outside := store(t, data, root, "model-2", "w.bin")
	store(t, data, root, "model", "w.bin")
	store(t, data[1:], root, "model", "short.bin")
	link(t, outside, root, "model", "link.bin")
	link(t, filepath.Dir(outside), root, "model", "folder")
	for _, c := range []struct {
		words   string
		entries []string
	}{
		{"outside", []string{"location", "../model-2/w.bin"}},
		{"outside", []string{"location", outside}},
		{"outside", []string{"location", "link.bin"}},
		{"outside", []string{"location", "folder/w.bin"}},
		{"relative path", []string{"offset", "0"}},
		{"absent.bin", []string{"location", "absent.bin"}},
		{"is a folder", []string{"location", "."}},
		{"short.bin is truncated", []string{"location", "short.bin"}},
		{"truncated", []string{"location", "w.bin", "offset", "9223372036854775807"}},
		{`offset "-1"`, []string{"location", "w.bin", "offset", "-1"}},
		{"length is 4 bytes", []string{"location", "w.bin", "length", "4"}},
	} {
		_, err := onnx.Import(store(t, weightsModel(c.entries...).Encode(), root, "model", "model.onnx"))
		wantWords(t, err, c.words)
	}
	store(t, weightsModel("location", "../model-2/w.bin").Encode(), root, "model", "model.onnx")
	_, err := onnx.ImportFS(os.DirFS(root), "model/model.onnx")
	wantWords(t, err, "outside")
}

func TestModelAndWeightsLinkIntoACache(t *testing.T) {
	root := t.TempDir()
	store(t, weightsModel("location", "model.data").Encode(), root, "blobs", "a1")
	store(t, elem.Bytes(largeWeights), root, "blobs", "b2")
	link(t, "../../blobs/b2", root, "snapshots", "main", "model.data")
	wantWeights(t)(kn.Open(link(t, "../../blobs/a1", root, "snapshots", "main", "model.onnx")))

	// Only the model is a link, and the weights lie beside the real one.
	store(t, elem.Bytes(largeWeights), root, "blobs", "model.data")
	wantWeights(t)(kn.Open(link(t, "../blobs/a1", root, "elsewhere", "model.onnx")))
}

func TestWorkingDirectoryMayChange(t *testing.T) {
	t.Chdir(t.TempDir())
	g, err := onnx.Import(store(t, weightsModel().Encode(), "model.onnx"))
	failOn(t, err)
	t.Chdir(t.TempDir())
	wantWeights(t)(kn.Compile(g))
}

func TestChangedFileIsAnError(t *testing.T) {
	data := weightsModel().Encode()
	then := time.Now().Add(-time.Hour)
	for name, change := range map[string]func(path string) []error{
		"rewritten": func(path string) []error { return []error{os.WriteFile(path, make([]byte, len(data)), 0o600)} },
		"cut short": func(path string) []error { return []error{os.Truncate(path, 100), os.Chtimes(path, then, then)} },
		"replaced": func(path string) []error {
			other := store(t, make([]byte, len(data)), path+".new")
			return []error{os.Chtimes(other, then, then), os.Rename(other, path)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := store(t, data, t.TempDir(), "model.onnx")
			failOn(t, os.Chtimes(path, then, then))
			g, err := onnx.Import(path)
			failOn(t, err)
			failOn(t, change(path)...)
			_, err = kn.Compile(g)
			wantWords(t, err, "has changed")
		})
	}
}

// A watchedFS counts the files that are open and the bytes that are read.
type watchedFS struct {
	fs.FS
	open, read int
}

type watchedFile struct {
	fs.File
	in *watchedFS
}

func (w *watchedFS) Open(name string) (fs.File, error) {
	file, err := w.FS.Open(name)
	if err == nil {
		w.open++
	}
	return watchedFile{file, w}, err
}

func (f watchedFile) Close() error {
	f.in.open--
	return f.File.Close()
}

func (f watchedFile) ReadAt(data []byte, at int64) (int, error) {
	f.in.read += len(data)
	return f.File.(io.ReaderAt).ReadAt(data, at)
}

func TestImportLeavesLargeWeightsInTheFile(t *testing.T) {
	inNode := onnxtest.New(17)
	inNode.Output(inNode.Op("Constant", onnxtest.Attrs{"value": tensor.Of(largeWeights, len(largeWeights))}))
	for _, m := range []*onnxtest.Model{weightsModel(), inNode} {
		files := &watchedFS{FS: m.FS()}
		g, err := onnx.ImportFS(files, onnxtest.File)
		if size := len(largeWeights) * dtype.F32.Size(); err != nil || files.open != 0 || files.read > size/2 {
			t.Fatalf("%d files are open, and %d of %d bytes were read (%v)", files.open, files.read, size, err)
		}
		if wantWeights(t)(kn.Compile(g)); files.open != 0 {
			t.Errorf("%d files are open after a run", files.open)
		}
	}
}

func TestFilesWithoutRandomAccess(t *testing.T) {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	failOn(t, w.AddFS(fstest.MapFS{
		"m/model.onnx": {Data: weightsModel("location", "./w.bin").Encode()}, "m/w.bin": {Data: elem.Bytes(largeWeights)},
	}), w.Close())
	archive, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	failOn(t, err)
	wantWeights(t)(kn.OpenFS(archive, "m/model.onnx"))
}

func TestTheParentOfALinkedWorkingDirectory(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip(`Windows takes ".." out of a path before it follows links`)
	}
	root := t.TempDir()
	store(t, nil, root, "real", "inner", "empty")
	store(t, elem.Bytes(largeWeights), root, "real", "w.bin")
	store(t, weightsModel("location", "w.bin").Encode(), root, "real", "model.onnx")
	t.Chdir(link(t, "real/inner", root, "link"))
	wantWeights(t)(kn.Open("../model.onnx"))
	wantWeights(t)(kn.Open("../../link/../model.onnx"))
}
