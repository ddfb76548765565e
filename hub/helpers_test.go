package hub

import (
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/layout"
	"github.com/kn/kn/internal/testing/hubtest"
	"github.com/kn/kn/tensor"
)

const (
	testID   = "acme/net"
	testName = scheme + testID
	dataFile = "onnx/model.data"
)

func briefPauses(s *settings) { s.pause = time.Millisecond }

// filesOf returns a small repository, whose model gives the value.
func filesOf(value float32) hubtest.Files {
	model, data := hubtest.Model(value, "model.data")
	return hubtest.Files{
		"onnx/model.onnx": model, dataFile: data, "config.json": []byte(`{"a": 1}`), "tokenizer.json": []byte(`{"b": 2}`),
	}
}

// filesNamed returns a repository whose files hold a model if they are named like one, and else their names.
func filesNamed(names string) hubtest.Files {
	files := hubtest.Files{}
	for _, name := range strings.Fields(names) {
		files[name] = []byte(name)
		if layout.IsModel(name) {
			files[name] = hubtest.WholeModel()
		}
	}
	return files
}

// start returns a hub on which testName gives 1.
func start(t *testing.T) *hubtest.Hub {
	h := hubtest.New(t)
	h.Commit(testID, "main", filesOf(1))
	return h
}

func failOn(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// get downloads a model, and returns its path and the notices.
func get(t *testing.T, name string, options ...Option) (path, notices string) {
	t.Helper()
	listen := WithNotices(func(text string) { notices += text + "\n" })
	path, err := Model(t.Context(), name, append([]Option{briefPauses, listen}, options...)...)
	failOn(t, err)
	return path, notices
}

// wantValue downloads and runs a model from filesOf, and returns the notices.
func wantValue(t *testing.T, name string, want float32, options ...Option) string {
	t.Helper()
	path, notices := get(t, name, options...)
	m, err := kn.Open(path)
	failOn(t, err)
	defer m.Close()
	outputs, err := m.Run(t.Context(), nil)
	failOn(t, err)
	got, err := tensor.Data[float32](outputs[m.Outputs()[0].Name])
	failOn(t, err)
	if slices.Min(got) != want || slices.Max(got) != want {
		t.Errorf("%s gives %v to %v, want %v", name, slices.Min(got), slices.Max(got), want)
	}
	return notices
}

func wantError(t *testing.T, name, words string, options ...Option) error {
	t.Helper()
	path, err := Model(t.Context(), name, append([]Option{briefPauses}, options...)...)
	if err == nil || path != "" || !strings.Contains(err.Error(), words) {
		t.Fatalf("%s: got %q and %v, want an error with %q", name, path, err, words)
	}
	return err
}

func wantWords(t *testing.T, text, words string) {
	t.Helper()
	if !strings.Contains(text, words) {
		t.Errorf("got %q, want %q in it", text, words)
	}
}

func cacheOf(h *hubtest.Hub) cache { return newCache(h.Cache, testID) }

// dataBlob returns the path of the external data of filesOf(1), and its contents.
func dataBlob(h *hubtest.Hub) (string, []byte) {
	data := filesOf(1)[dataFile]
	return cacheOf(h).blob(hubtest.Checksum(dataFile, data)), data
}

func isForData(r *http.Request) bool {
	return r.URL.Path == "/storage/"+hubtest.Checksum(dataFile, filesOf(1)[dataFile])
}

// onData lets f answer the storage's requests for the external data of filesOf(1).
func onData(h *hubtest.Hub, f hubtest.Interceptor) {
	h.Intercept(func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		if isForData(r) {
			f(w, r, usual)
		} else {
			usual.ServeHTTP(w, r)
		}
	})
}

// dataRanges returns the Range headers of the recent requests for that data.
func dataRanges(h *hubtest.Hub) (ranges []string) {
	blob, _ := dataBlob(h)
	for _, r := range h.Requests() {
		if r.Path == "/storage/"+filepath.Base(blob) {
			ranges = append(ranges, r.Header.Get("Range"))
		}
	}
	return ranges
}

func wantFiles(t *testing.T, folder, want string) {
	t.Helper()
	found := map[string]bool{}
	failOn(t, fs.WalkDir(os.DirFS(folder), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[file] = true
		}
		return err
	}))
	if got := slices.Sorted(maps.Keys(found)); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
		t.Errorf("got the files %v, want %s", got, want)
	}
}

func put(t *testing.T, path string, contents []byte) {
	t.Helper()
	failOn(t, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, contents, 0o666))
}
