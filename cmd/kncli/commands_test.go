package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/cmd/kncli/internal/sample/sampletest"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/casetest"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensorio"
)

func TestRunPreviews(t *testing.T) {
	enterCase(t)
	casetest.Put(t, ".", "x=1,2.npy", casetest.Row(100, 200), "")
	for line, difference := range map[string]string{
		"run MODEL --data DATA":                                 "[4 -3]",
		"run MODEL --data DATA --backend ref":                   "[4 -3]",
		"run MODEL --data DATA --threads 2 -i a=b=x=1,2.npy":    "[-95 -193]",
		"run MODEL -i a=DATA/input_0.pb -i a=b=DATA/input_0.pb": "[0 0]",
	} {
		want := result{stdout: "../difference: f32[1,2] " + difference + "\n\"negated\\n\": f32[1,2] [-5 -7]\n"}
		if got := kncli(t.Context(), words(line)...); got != want {
			t.Errorf("%s: got %+v, want %+v", line, got, want)
		}
	}
}

// tensorsUnder describes every file under dir.
func tensorsUnder(t *testing.T, dir string) (found []string) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		value, name, err := tensorio.ReadFile(path)
		found = append(found, fmt.Sprintf("%s %q %v", filepath.ToSlash(path), name, value))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestRunWrites(t *testing.T) {
	for line, want := range map[string][]string{
		"run MODEL --data DATA -o out/new --format pb": {
			`out/new/output_0.pb "../difference" f32[1,2] [4 -3]`, `out/new/output_1.pb "negated\n" f32[1,2] [-5 -7]`,
		},
		"run MODEL --data DATA -o out": {
			`out/output_0.npy "" f32[1,2] [4 -3]`, `out/output_1.npy "" f32[1,2] [-5 -7]`,
		},
		"run one/model.onnx --data DATA -o out/y.pb": {`out/y.pb "../difference" f32[1,2] [4 -3]`},
	} {
		enterCase(t)
		if err := os.Mkdir("out", 0o700); err != nil {
			t.Fatal(err)
		}
		if stdout, got := succeed(t, words(line)...), tensorsUnder(t, "out"); stdout != "" || !slices.Equal(got, want) {
			t.Errorf("%s: printed %q and wrote %q, want %q", line, stdout, got, want)
		}
	}
}

func TestBench(t *testing.T) {
	enterCase(t)
	r := kncli(t.Context(), words("bench MODEL --dim batch=3 --time 0 --json --cpuprofile cpu.prof")...)
	if want := "made up a: f32[3,2]\nmade up a=b: f32[3,2]\n"; r.status != statusDone || r.stderr != want {
		t.Fatalf("got %+v, want %q on stderr", r, want)
	}
	var report map[string]any
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"median_ms", "min_ms", "load_ms", "peak_rss_mb"} {
		if _, isNumber := report[key].(float64); !isNumber {
			t.Errorf("%s is not a number in %s", key, r.stdout)
		}
	}
	if report["runs"] != 1.0 || report["median_ms"] != report["min_ms"] {
		t.Errorf("want one run in %s", r.stdout)
	}
	if info, err := os.Stat("cpu.prof"); err != nil || info.Size() == 0 {
		t.Errorf("there is no profile: %v", err)
	}
	if text := succeed(t, words("bench MODEL --data DATA --time 0 --backend ref")...); !strings.Contains(text, "1 on ref") {
		t.Errorf("got %q", text)
	}
}

func TestTimingNamesTheOpenSizes(t *testing.T) {
	m := onnxtest.New(17)
	m.Input("x", dtype.F32, "n")
	path := sampletest.Write(t, m.Output(m.Op("Reshape", "x", []int{2})))
	for _, command := range []string{"bench", "profile"} {
		r := kncli(t.Context(), command, path)
		if r.status != statusFailed || !strings.Contains(r.stderr, "open sizes are 1 (--dim n=N would set others)\n") ||
			!strings.Contains(r.stderr, "other sizes than 1: give --dim n=N") {
			t.Errorf("%s: got %+v", command, r)
		}
	}
}

func TestDemo(t *testing.T) {
	got := succeed(t, "demo", "triangle")
	if !strings.Contains(got, "Input: a triangle") || !strings.Contains(got, "Prediction: triangle") {
		t.Errorf("got %s", got)
	}
	var operations, kernels int
	_, fusion, _ := strings.Cut(got, "Fusion: ")
	_, err := fmt.Sscanf(fusion, "%d ONNX operations run as %d kernels", &operations, &kernels)
	if err != nil || kernels == 0 || 2*kernels > operations || !strings.Contains(fusion, "4 Conv, 4 BatchNormalization") {
		t.Errorf("got %s (%v)", got, err)
	}
}
