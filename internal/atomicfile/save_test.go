package atomicfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

func text(name, contents string) Entry {
	return Entry{name, func(w io.Writer) error {
		_, err := io.WriteString(w, contents)
		return err
	}}
}

// wantTree compares every folder and file under the current folder.
func wantTree(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	err := fs.WalkDir(os.DirFS("."), ".", func(path string, entry fs.DirEntry, err error) error {
		if contents, _ := os.ReadFile(path); path != "." {
			got = append(got, strings.TrimSpace(path+" "+string(contents)))
		}
		return err
	})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func enterOld(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := SaveFolder(t.Context(), "out", []Entry{text("a", "old"), text("b", "old")}); err != nil {
		t.Fatal(err)
	}
}

func TestFolderReplacesOnlyItsEntries(t *testing.T) {
	enterOld(t)
	for _, dir := range []string{"out", "x/y"} {
		entries := []Entry{text("b", "new"), text("c", "new")}
		if err := errors.Join(CheckFolder(dir, entries), SaveFolder(t.Context(), dir, entries)); err != nil {
			t.Fatal(err)
		}
	}
	wantTree(t, "out", "out/a old", "out/b new", "out/c new", "x", "x/y", "x/y/b new", "x/y/c new")
}

func TestAFailureOrCancellationChangesNothing(t *testing.T) {
	enterOld(t)
	full := errors.New("no space left")
	for _, dir := range []string{"out", "x/y"} {
		err := SaveFolder(t.Context(), dir, []Entry{text("a", "new"), {"b", func(io.Writer) error { return full }}})
		if !errors.Is(err, full) {
			t.Errorf("got %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		last := Entry{"b", func(w io.Writer) error {
			err := text("b", "new").Write(w)
			cancel()
			<-t.Context().Done() // an encoder that never looks at its errors
			return err
		}}
		for _, err := range []error{SaveFolder(ctx, dir, []Entry{text("a", "new"), last}), SaveFile(ctx, "out/a", last.Write)} {
			if !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		}
	}
	wantTree(t, "out", "out/a old", "out/b old")
}

func TestAFailedMoveIsUndone(t *testing.T) {
	enterOld(t)
	scratch := t.TempDir()
	if err := SaveFolder(t.Context(), scratch, []Entry{text("a", "new"), text("c", "new")}); err != nil {
		t.Fatal(err)
	}
	if err := swapIn(scratch, "out", []Entry{{Name: "a"}, {Name: "c"}, {Name: "b"}}); err == nil {
		t.Error("b was moved, though it was never written")
	}
	wantTree(t, "out", "out/a old", "out/b old")
}

func TestChecks(t *testing.T) {
	enterOld(t)
	for report, err := range map[string]error{
		"<nil>":                 CheckFile("out/new"),
		"out: it is a folder":   CheckFile("out"),
		"there is no folder x":  CheckFile("x/y"),
		"it is not a folder":    CheckFolder("out/a", nil),
		"write out: it is a fo": CheckFolder(".", []Entry{{Name: "out"}}),
	} {
		if !strings.Contains(fmt.Sprint(err), report) {
			t.Errorf("got %v, want %q", err, report)
		}
	}
	wantTree(t, "out", "out/a old", "out/b old")
}
