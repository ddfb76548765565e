package importer_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/internal/testing/needs"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/tensor"
)

const (
	suiteVersion             = "1.22.0"
	nodeCases, exportedCases = 1765, 117
)

// suiteTolerance is that of ONNX's own runner.
var suiteTolerance = compare.Tolerance{Relative: 1e-3, Absolute: 1e-7}

// A knownFailure is one paragraph of testdata/known_failures.txt.
type knownFailure struct {
	error, reason string
	cases         []string
}

func knownFailures(t *testing.T) (list []knownFailure) {
	for line := range strings.Lines(string(must(os.ReadFile("testdata/known_failures.txt"))(t))) {
		switch key, text, _ := strings.Cut(strings.TrimSpace(line), " "); key {
		case "", "#":
		case "error:":
			list = append(list, knownFailure{error: text})
		case "reason:":
			list[len(list)-1].reason = text
		default:
			list[len(list)-1].cases = append(list[len(list)-1].cases, strings.Fields(line)...)
		}
	}
	return list
}

func suiteCases(t testing.TB, want int, folders ...string) (selected []cases.Case) {
	root := needs.InCache("onnx-" + suiteVersion)
	if _, err := os.Stat(root); err != nil {
		needs.Missing(t, "ONNX's test suite", "run .ci/onnx install")
	}
	for _, folder := range folders {
		selected = append(selected, must(cases.Find(filepath.Join(root, folder)))(t)...)
	}
	if len(selected) != want {
		t.Errorf("%v hold %d cases, want %d", folders, len(selected), want)
	}
	return selected
}

func TestConformance(t *testing.T) {
	suite := slices.Concat(suiteCases(t, nodeCases, "node"),
		suiteCases(t, exportedCases, "pytorch-converted", "pytorch-operator"))
	expected := map[string]string{}
	for _, known := range knownFailures(t) {
		for _, name := range known.cases {
			expected[name] = known.error
			if !slices.ContainsFunc(suite, func(c cases.Case) bool { return c.Name() == name }) {
				t.Errorf("the known failure %s is not in the suite", name)
			}
		}
	}
	ir.VerifyPasses.Store(true)
	processor := cpu.New()
	t.Cleanup(func() { processor.Close() })
	for name, options := range map[string][]kn.Option{
		"ref":  {kn.WithBackend(ref.New()), kn.WithoutOptimization()},
		"cpu":  {kn.WithBackend(processor)},
		"cuda": {kn.WithBackend(cudatest.Open(t))},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, c := range suite {
				t.Run(c.Name(), func(t *testing.T) { checkCase(t, c, expected[c.Name()], options) })
			}
		})
	}
}

func checkCase(t *testing.T, c cases.Case, knownError string, options []kn.Option) {
	err := c.Check(t.Context(), func(*tensor.Tensor) compare.Tolerance { return suiteTolerance }, limits.Set{}, options...)
	switch {
	case knownError == "" && err != nil:
		t.Error(err)
	case knownError != "" && err == nil:
		t.Error("it passes: take it off the list of known failures")
	case knownError != "" && !strings.Contains(err.Error(), knownError):
		t.Errorf("it fails with %q, not with %q", err, knownError)
	}
}
