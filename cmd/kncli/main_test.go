package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kn/kn/internal/testing/casetest"
)

type result struct {
	status         int
	stdout, stderr string
}

func kncli(ctx context.Context, args ...string) result {
	var stdout, stderr strings.Builder
	status := newProgram(strings.NewReader(""), &stdout, &stderr).execute(ctx, args)
	return result{status, stdout.String(), stderr.String()}
}

// succeed runs a command that must do so, and returns its stdout.
func succeed(t *testing.T, args ...string) string {
	t.Helper()
	r := kncli(t.Context(), args...)
	if r.status != statusDone {
		t.Fatalf("%q gave %+v", args, r)
	}
	return r.stdout
}

// enterCase makes a fresh folder the current one, with the case "both", and "one" whose only output is the difference.
func enterCase(t *testing.T) {
	t.Chdir(t.TempDir())
	casetest.Write(t, "both", casetest.Difference, casetest.Negated)
	casetest.Write(t, "one", casetest.Difference)
}

// words splits a command line, in which MODEL and DATA stand for those of the case "both".
func words(line string) []string {
	return strings.Fields(strings.NewReplacer("MODEL", "both/model.onnx", "DATA", "both/test_data_set_0").Replace(line))
}

func TestRefusals(t *testing.T) {
	enterCase(t)
	casetest.Put(t, ".", "wide.npy", casetest.Row(1, 2).Reshape(2, 1), "")
	for _, c := range []struct {
		line   string
		status int
		report string
	}{
		{"", statusBadUsage, "Usage:"},
		{"rnu", statusBadUsage, `unknown command "rnu"`},
		{"rnu -threads", statusBadUsage, `unknown command "rnu"`},
		{"inspect MODEL -o wide.npy", statusBadUsage, "cannot write wide.npy"},
		{"profile MODEL --trace -", statusFailed, "- is not a file"},
		{"run", statusBadUsage, "give one MODEL"},
		{"run MODEL --fast", statusBadUsage, "unknown flag"},
		{"run MODEL -i wide.npy", statusBadUsage, "NAME=FILE"},
		{"run MODEL --backend tpu", statusBadUsage, `"tpu" is not one of`},
		{"run MODEL --threads -1", statusBadUsage, "negative"},
		{"run MODEL -o out --format doc", statusBadUsage, `"doc" is not one of npy, npz`},
		{"run MODEL --format pb", statusBadUsage, "needs -o"},
		{"run MODEL -o out.npy --format pb", statusBadUsage, "contradicts"},
		{"test", statusBadUsage, "at least 1"},
		{"test both --rtol NaN", statusBadUsage, "0 or more"},
		{"test both --rtol 1 --tolerance 1", statusBadUsage, "rtol tolerance"},
		{"bench MODEL --dim batch", statusBadUsage, "NAME=N"},
		{"bench MODEL --dim batch=1 --dim batch=2", statusBadUsage, "twice"},
		{"bench MODEL --time -1s", statusBadUsage, "negative"},

		{"run absent.onnx", statusFailed, "absent.onnx"},
		{"inspect absent.onnx", statusFailed, "absent.onnx"},
		{"test both absent", statusFailed, "absent"},
		{"run MODEL -o out", statusFailed, `input "a" is missing`},
		{"run MODEL --data DATA -i a=absent.npy -o out", statusFailed, "absent.npy"},
		{"run MODEL --data DATA -i a=wide.npy -o out", statusFailed, "f32[2,1]"},
		{"run MODEL --data DATA -i c=wide.npy -o out", statusFailed, `unknown input "c"`},
		{"run MODEL -i a=wide.npy -i a=wide.npy", statusFailed, "twice"},
		{"run MODEL --data DATA -o out.npy", statusFailed, "give -o a folder"},
		{"bench MODEL --dim width=3", statusFailed, `"width"`},
		{"bench MODEL --dim batch=1000 --max-memory 10kB", statusFailed, "made-up inputs is too large"},
		{"bench MODEL --time 1h --cpuprofile out/cpu.prof", statusFailed, "there is no folder out"},
	} {
		r := kncli(t.Context(), words(c.line)...)
		if r.status != c.status || r.stdout != "" || !strings.Contains(r.stderr, c.report) {
			t.Errorf("%s: got %+v, want status %d and %q", c.line, r, c.status, c.report)
		}
	}
	if written, _ := filepath.Glob("out*"); len(written) > 0 {
		t.Errorf("failed runs wrote %v", written)
	}
}

func TestInterrupt(t *testing.T) {
	enterCase(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, line := range []string{"run MODEL --data DATA -o out", "test both", "bench MODEL --data DATA --time 1h"} {
		if got, want := kncli(ctx, words(line)...), (result{statusInterrupted, "", "kncli: interrupted\n"}); got != want {
			t.Errorf("%s: got %+v, want %+v", line, got, want)
		}
	}
	if _, err := os.Stat("out"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an interrupted run made its folder: %v", err)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestLostResultsAreAFailure(t *testing.T) {
	enterCase(t)
	var stderr strings.Builder
	status := newProgram(nil, fullDisk{}, &stderr).execute(t.Context(), words("run MODEL --data DATA"))
	if status != statusFailed || !strings.Contains(stderr.String(), "no space left") {
		t.Errorf("got status %d and %q", status, stderr.String())
	}
}
