// Package hubtest is a mock of the Hugging Face hub on the loopback interface, which huggingface_hub also accepts.
package hubtest

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// A Hub serves repositories, and sends requests for their large files on to a second server, as the real one does.
type Hub struct {
	URL, StorageURL string
	Cache           string // the folder that the environment names

	mu           sync.Mutex
	repositories map[string]*repository
	blobs        map[string][]byte // in storage, by checksum
	requests     []Request
	intercept    Interceptor
}

// Files are the contents of a commit, by path.
type Files map[string][]byte

// FilesIn reads all that a folder holds.
func FilesIn(t testing.TB, folder string) Files {
	files := Files{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[file], err = os.ReadFile(filepath.Join(folder, file))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

type repository struct {
	refs    map[string]string
	commits map[string]Files
	token   string
}

// A Request is one that either server got.
type Request struct {
	Method, Path string
	Header       http.Header
	ToStorage    bool
}

// An Interceptor answers a request in place of a server. It may pass it on to usual.
type Interceptor func(w http.ResponseWriter, r *http.Request, usual http.Handler)

// New starts a hub, and points the environment at it and at an empty cache, for the length of the test.
func New(t *testing.T) *Hub {
	h := &Hub{repositories: map[string]*repository{}, blobs: map[string][]byte{}}
	front, storage := httptest.NewServer(h.watch(h.serveHub, false)), httptest.NewServer(h.watch(h.serveStorage, true))
	t.Cleanup(front.Close)
	t.Cleanup(storage.Close)
	// huggingface_hub takes another port of the same name for the hub itself.
	h.URL, h.StorageURL = front.URL, strings.Replace(storage.URL, "127.0.0.1", "localhost", 1)
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") || name == "TRANSFORMERS_OFFLINE" ||
			strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			t.Setenv(name, "") // which puts it back afterwards
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("HF_ENDPOINT", h.URL)
	t.Setenv("HF_HUB_DISABLE_TELEMETRY", "1")
	h.EmptyCache(t)
	return h
}

// EmptyCache points the environment at a new cache.
func (h *Hub) EmptyCache(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HF_HOME", home)
	h.Cache = filepath.Join(home, "hub")
}

// Commit makes files the whole contents of a branch, and returns the commit's hash. It makes the repository if need be.
func (h *Hub) Commit(id, branch string, files Files) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.repositories[id]
	if r == nil {
		r = &repository{refs: map[string]string{}, commits: map[string]Files{}}
		h.repositories[id] = r
	}
	commit := gitName(fmt.Append(nil, id, len(r.commits)))
	r.refs[branch], r.commits[commit] = commit, maps.Clone(files)
	for file, contents := range files {
		if isLarge(file) {
			h.blobs[Checksum(file, contents)] = contents
		}
	}
	return commit
}

// Protect makes a repository private to the holder of a token.
func (h *Hub) Protect(id, token string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.repositories[id].token = token
}

// Intercept gives every later request to f. Nil ends that.
func (h *Hub) Intercept(f Interceptor) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = f
}

// Requests returns those that came since it was last called.
func (h *Hub) Requests() []Request {
	h.mu.Lock()
	defer h.mu.Unlock()
	requests := h.requests
	h.requests = nil
	return requests
}

func (h *Hub) watch(usual http.HandlerFunc, isStorage bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		h.requests = append(h.requests, Request{r.Method, r.URL.Path, r.Header, isStorage})
		intercept := h.intercept
		h.mu.Unlock()
		if intercept == nil {
			usual(w, r)
		} else {
			intercept(w, r, usual)
		}
	}
}
