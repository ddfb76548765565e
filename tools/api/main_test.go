package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

const library = `
-- go.mod --
module example.com/lib

go 1.26.0
-- lib.go --
package lib

import (
	"example.com/lib/internal/inner"
	"example.com/lib/kernels"
)

const Limit = 3

type Handle inner.State

func (h *Handle) Close() error { return nil }

type Size struct{ n int }

type Option func(*settings)

type settings struct{ threads int }

func Open(path string, options ...Option) *Handle { return nil }

func Of[T int | bool](x T) Size { return Size{} }

func plan(kernels.Plan) {}
-- internal/inner/inner.go --
package inner

type State struct{ count int }
-- kernels/kernels.go --
package kernels

type Plan struct{ Steps int }
`

// unpack writes the library, after replacements, to a new folder.
func unpack(t *testing.T, oldAndNew ...string) string {
	t.Helper()
	for i := 0; i < len(oldAndNew); i += 2 {
		if !strings.Contains(library, oldAndNew[i]) {
			t.Fatalf("the library has no %q", oldAndNew[i])
		}
	}
	files, err := txtar.FS(txtar.Parse([]byte(strings.NewReplacer(oldAndNew...).Replace(library))))
	root := t.TempDir()
	if err := errors.Join(err, os.CopyFS(root, files)); err != nil {
		t.Fatal(err)
	}
	return root
}

func recordLibrary(t *testing.T) (file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "api.txt")
	if err := run(unpack(t), file, false, true); err != nil {
		t.Fatal(err)
	}
	return file
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func TestInsidesMayChange(t *testing.T) {
	root := unpack(t, "count int", "counts []int", "threads int", "names []string", "Steps int", "", "n int", "a, b int")
	if err := run(root, recordLibrary(t), false, false); err != nil {
		t.Error(err)
	}
}

func TestIncompatibleChangesAreRecordedOnlyByForce(t *testing.T) {
	file := recordLibrary(t)
	root := unpack(t, "func Of[", "func of[", "path string", "path []byte", "Limit = 3", "Limit = 4",
		"Close() error", "Close(now bool) error", "n int", "n []int")
	for _, update := range []bool{true, false} {
		wantError(t, run(root, file, update, false), errIncompatible.Error(),
			"Of: removed", "Open: changed", "Limit: value changed", "Close: changed", "Size: old is comparable")
	}
	if err := errors.Join(run(root, file, false, true), run(root, file, false, false)); err != nil {
		t.Error(err)
	}
}

func TestAdditionsMustBeRecorded(t *testing.T) {
	file, root := recordLibrary(t), unpack(t, "const Limit", "func New() {}\nconst Limit")
	wantError(t, run(root, file, false, false), errUnrecorded.Error())
	if err := errors.Join(run(root, file, true, false), run(root, file, false, false)); err != nil {
		t.Error(err)
	}
}

func TestPrivateTypesAreRefusedEvenByForce(t *testing.T) {
	root := unpack(t, "count int", "Count int", "threads int", "Threads int",
		"func plan(", "type State = inner.State\ntype Both struct{ settings }\nfunc Plan(")
	wantError(t, run(root, filepath.Join(t.TempDir(), "api.txt"), false, true),
		"lib.Plan names a type of example.com/lib/kernels", "lib.State names a type of example.com/lib/internal/inner",
		"lib.Handle shows the field Count", "lib.Both embeds settings")
}
