package hub

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kn/kn/internal/testing/hubtest"
)

func hangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func TestRevisions(t *testing.T) {
	h := hubtest.New(t)
	first := h.Commit(testID, "main", filesOf(1))
	h.Commit(testID, "refs/pr/3", filesOf(3))
	wantValue(t, testName, 1)
	wantValue(t, testName+"@refs/pr/3", 3)
	_ = wantError(t, testName+"@absent", "no such branch")

	h.Requests()
	wantValue(t, testName+"@"+first, 1)
	wantValue(t, testName, 1)
	if requests := h.Requests(); len(requests) != 1 {
		t.Errorf("a cached commit needs no request, and a branch one, but there were %v", requests)
	}

	h.Commit(testID, "main", filesOf(2))
	wantValue(t, testName, 2)
	gets := 0
	for _, r := range h.Requests() {
		if r.Method == http.MethodGet {
			gets++
		}
	}
	if gets != 3 { // the list, and the data with its redirect
		t.Errorf("files that did not change were fetched again, in %d requests", gets)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantValue(t, testName, 2)
	wantValue(t, testName+"@refs/pr/3", 3)
}

func TestBranchMovesDuringADownload(t *testing.T) {
	h := start(t)
	h.Intercept(func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		usual.ServeHTTP(w, r)
		h.Commit(testID, "main", filesOf(2))
	})
	wantValue(t, testName, 1)
}

func TestOffline(t *testing.T) {
	h := start(t)
	offline := func(value string) {
		h.Requests()
		t.Setenv("HF_HUB_OFFLINE", value)
	}
	offline("true")
	_ = wantError(t, testName, "HF_HUB_OFFLINE forbids")
	offline("0")
	_, err := Tokenizer(t.Context(), testName)
	failOn(t, err)
	offline("1")
	_ = wantError(t, testName, "config.json is not in the cache")
	offline("")
	wantValue(t, testName, 1)
	offline("YES")
	if notices, requests := wantValue(t, testName, 1), h.Requests(); notices != "" || len(requests) > 0 {
		t.Errorf("got %q and %v", notices, requests)
	}
}

func TestOfflineMakesTheSameChoice(t *testing.T) {
	h := hubtest.New(t)
	h.Commit(testID, "main", filesNamed("model.onnx model_q4.onnx"))
	get(t, testName+"/model_q4.onnx")
	t.Setenv("HF_HUB_OFFLINE", "1")
	_ = wantError(t, testName, "model.onnx is not in the cache")
}

func TestCacheStandsInForTheHub(t *testing.T) {
	h := start(t)
	h.Intercept(hangUp)
	_ = wantError(t, testName, "cannot reach")
	h.Intercept(nil)
	wantValue(t, testName, 1)

	h.Commit(testID, "main", filesOf(2))
	h.Intercept(func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		if r.URL.Query().Has("signature") {
			hangUp(w, r, usual)
		}
		usual.ServeHTTP(w, r)
	})
	if err := wantError(t, testName, dataFile); strings.Contains(err.Error(), "secret") {
		t.Errorf("the error shows a signed address: %v", err)
	}
	h.Intercept(hangUp) // and the update that failed has left the branch where it was
	wantWords(t, wantValue(t, testName, 1), "may be out of date")
}

func TestDamagedCacheIsMended(t *testing.T) {
	h := start(t)
	wantValue(t, testName, 1)
	blob, data := dataBlob(h)
	failOn(t, os.Remove(blob))
	put(t, cacheOf(h).names(cacheOf(h).commit("main")), []byte(`["onnx/mo`))
	put(t, cacheOf(h).ref("main"), []byte("../.."))
	wantValue(t, testName, 1)

	put(t, blob, make([]byte, len(data)))
	h.Commit(testID, "main", filesOf(1))
	wantValue(t, testName, 1)
}

func TestWithoutSymbolicLinks(t *testing.T) {
	h := start(t)
	blob, data := dataBlob(h)
	put(t, blob, data)
	t.Setenv("HF_HUB_DISABLE_SYMLINKS", "1")
	wantValue(t, testName, 1)
	path, _ := get(t, testName)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		t.Errorf("the model is %v, %v", info, err)
	}
	wantFiles(t, filepath.Dir(blob), filepath.Base(blob))
}

func TestConcurrentDownloadsFetchOnce(t *testing.T) {
	h := start(t)
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			if _, err := Model(t.Context(), testName); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if ranges := dataRanges(h); len(ranges) != 1 {
		t.Errorf("the data was asked for %d times", len(ranges))
	}
	wantValue(t, testName, 1)
}

func TestWaitForALockHeedsTheContext(t *testing.T) {
	h := start(t)
	blob, _ := dataBlob(h)
	lock, err := cacheOf(h).lock(t.Context(), filepath.Base(blob), nil)
	failOn(t, err)
	defer lock.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := Model(ctx, testName, WithNotices(func(string) { cancel() })); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
