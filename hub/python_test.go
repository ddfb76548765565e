package hub

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/internal/testing/needs"
)

func reference(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), needs.Python(t), append([]string{"testdata/reference.py"}, args...)...)
}

func runReference(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := reference(t, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return string(stdout)
}

// wantPythonToRead has huggingface_hub read every file of filesOf(1).
func wantPythonToRead(t *testing.T) {
	t.Helper()
	files, want := filesOf(1), ""
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		want += fmt.Sprintf("%x\n", sha256.Sum256(files[name]))
	}
	if got := runReference(t, append([]string{"read", testID}, names...)...); got != want {
		t.Errorf("got the checksums\n%swant\n%s", got, want)
	}
}

func TestPythonReadsOurCache(t *testing.T) {
	h := start(t)
	wantValue(t, testName, 1)
	h.Requests()
	h.Commit(testID, "main", filesOf(1)) // so that it has to find the blobs by their names
	wantPythonToRead(t)
	for _, r := range h.Requests() {
		if r.Method == http.MethodGet && (r.ToStorage || strings.Contains(r.Path, "resolve")) {
			t.Errorf("it fetched %s again", r.Path)
		}
	}
	h.EmptyCache(t)
	wantValue(t, testName, 1)
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantPythonToRead(t)
}

func TestWeReadPythonsCache(t *testing.T) {
	for _, way := range []string{"download", "share", "read"} {
		t.Run(way, func(t *testing.T) {
			h := start(t)
			h.Protect(testID, "hf_right")
			put(t, filepath.Join(filepath.Dir(h.Cache), "token"), []byte("hf_right\n"))
			if way == "read" {
				wantPythonToRead(t)
			} else {
				runReference(t, way, testID)
			}
			h.Requests()
			t.Setenv("HF_HUB_OFFLINE", "1")
			// Only the download of a snapshot records which files there are.
			if notices := wantValue(t, testName, 1); strings.Contains(notices, "no list of the files") != (way == "read") {
				t.Errorf("got the notices %q", notices)
			}
			t.Setenv("HF_HUB_OFFLINE", "")
			wantValue(t, testName, 1)
			if requests := h.Requests(); len(requests) != 1 {
				t.Errorf("more than the list was asked for: %v", requests)
			}
		})
	}
}

func TestWeWaitForPythonsLock(t *testing.T) {
	h := start(t)
	blob, _ := dataBlob(h)
	holder := reference(t, "lock", filepath.Join(h.Cache, ".locks", "models--acme--net", filepath.Base(blob)+".lock"))
	stdin, err := holder.StdinPipe()
	failOn(t, err)
	stdout, err := holder.StdoutPipe()
	failOn(t, err, holder.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	failOn(t, err)
	notices := ""
	wantValue(t, testName, 1, WithNotices(func(text string) {
		notices += text
		if len(dataRanges(h)) > 0 {
			t.Error("the data was fetched under another's lock")
		}
		stdin.Close()
	}))
	stdin.Close()
	failOn(t, holder.Wait())
	wantWords(t, notices, "waiting for another download of "+dataFile)
}
