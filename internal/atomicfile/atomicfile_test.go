//go:build unix

package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func writing(text string, outcome error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, outcome)
	}
}

func TestFailureLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a")
	if err := Write(path, writing("old", nil)); err != nil {
		t.Fatal(err)
	}
	err := Write(path, writing("half", io.ErrShortWrite))
	entries, _ := os.ReadDir(dir)
	if kept, _ := os.ReadFile(path); !errors.Is(err, io.ErrShortWrite) || string(kept) != "old" || len(entries) != 1 {
		t.Errorf("after %v the file holds %q, and the folder %v", err, kept, entries)
	}
}

func TestLinksAndPermissionsStay(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	err := errors.Join(os.WriteFile(target, nil, 0o600), os.Symlink(target, link), Write(link, writing("new", nil)))
	if err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(target)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(target); string(got) != "new" || info.Mode().Perm() != 0o600 {
		t.Errorf("the target holds %q, with mode %v", got, info.Mode())
	}
}

func TestALinkToAnAbsentFileMakesIt(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.MkdirAll("far/inner", 0o700), os.Symlink("far/inner", "near"),
		os.Symlink("../target", "near/link"), Write("near/link", writing("new", nil)))
	if got, _ := os.ReadFile("far/target"); err != nil || string(got) != "new" {
		t.Errorf("the target holds %q after %v", got, err)
	}
	if err := errors.Join(os.Symlink("loop", "loop"), Write("loop", writing("new", nil))); err == nil {
		t.Error("a link to itself was written")
	}
}

func TestAReadOnlyFileStays(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	if err := os.WriteFile(path, []byte("old"), 0o400); err != nil {
		t.Fatal(err)
	}
	err := Write(path, writing("new", nil))
	if kept, _ := os.ReadFile(path); !strings.Contains(fmt.Sprint(err), "read-only") || string(kept) != "old" {
		t.Errorf("the file holds %q after %v", kept, err)
	}
}

func TestAnOpenFileIsAddedTo(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	err = errors.Join(writing("old ", nil)(log), Write(fmt.Sprint("/dev/fd/", log.Fd()), writing("new", nil)))
	if got, _ := os.ReadFile(log.Name()); err != nil || string(got) != "old new" {
		t.Errorf("the file holds %q after %v", got, err)
	}
}

func TestTheDiskGetsTheContentsBeforeTheName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	var flushes []string
	var outcome error
	usual := flush
	defer func() { flush = usual }()
	flush = func(file *os.File) error {
		flushed, err := os.ReadFile(file.Name())
		if err != nil {
			flushed = []byte(filepath.Clean(file.Name()))
		}
		named, _ := os.ReadFile(path)
		flushes = append(flushes, fmt.Sprintf("%s while %s", flushed, named))
		return outcome
	}
	err := Write(path, writing("new", nil))
	if want := []string{"new while old", filepath.Dir(path) + " while new"}; err != nil || !slices.Equal(flushes, want) {
		t.Errorf("got %v and the flushes %q, want %q", err, flushes, want)
	}

	outcome = syscall.EIO
	err = Write(path, writing("lost", nil))
	if kept, _ := os.ReadFile(path); !errors.Is(err, outcome) || string(kept) != "new" {
		t.Errorf("the file holds %q after %v", kept, err)
	}
}
