//go:build unix

package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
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
