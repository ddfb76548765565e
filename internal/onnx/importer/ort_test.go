package importer_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/needs"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

// ort is one process of testdata/ort.py for all tests. It ends with its input, when they do.
var ort struct {
	sync.Mutex
	requests *json.Encoder
	answers  *json.Decoder
}

// askORT returns the outputs that ONNX Runtime gives for a fixture.
func askORT(t *testing.T, f *fixture) kn.Tensors {
	t.Helper()
	python, folder := needs.Python(t), t.TempDir()
	ort.Lock()
	defer ort.Unlock()
	if ort.requests == nil {
		command := exec.Command(python, "testdata/ort.py")
		command.Env = append(os.Environ(), "ORT_DISABLE_TELEMETRY=1")
		requests, answers := must(command.StdinPipe())(t), must(command.StdoutPipe())(t)
		must(0, command.Start())(t)
		ort.requests, ort.answers = json.NewEncoder(requests), json.NewDecoder(answers)
	}
	var failure string
	must(0, errors.Join(os.WriteFile(filepath.Join(folder, onnxtest.File), f.Encode(), 0o666),
		tensorio.WriteAllFile(filepath.Join(folder, "inputs.npz"), f.inputs)))(t)
	if err := errors.Join(ort.requests.Encode(folder), ort.answers.Decode(&failure)); err != nil || failure != "" {
		t.Fatal(err, failure)
	}
	return must(tensorio.ReadAllFile(filepath.Join(folder, "outputs.npz")))(t)
}

// likeORT is like check, for the values that build returns, which must be what ONNX Runtime makes them.
func likeORT(t *testing.T, name string, opset int, build func(f *fixture) []string, options ...kntest.Option) {
	t.Helper()
	asked := newFixture(opset, false)
	asked.Output(build(asked)...)
	want := askORT(t, asked)
	check(t, name, opset, func(f *fixture) {
		for _, name := range build(f) {
			f.want(name, want[name])
		}
	}, options...)
}

func TestOperatorsThatORTPutsInTheDefaultDomain(t *testing.T) {
	for axis, scales := range map[int]*tensor.Tensor{-1: noise(2, 4).in(), 1: noise(2, 12).in(3, 4)} {
		operands := func(f *fixture) (x, scale string) {
			return f.feed(noise(1, 24).in(2, 3, 4)), f.Const(scales)
		}
		likeORT(t, "simplified", 14, func(f *fixture) []string {
			x, scale := operands(f)
			return f.Ops("SimplifiedLayerNormalization", 2, x, scale, attrs{"axis": axis, "epsilon": 0.01, "stash_type": 1})
		})
		likeORT(t, "before opset 17", 11, func(f *fixture) []string {
			x, scale := operands(f)
			return f.Ops("LayerNormalization", 3, x, scale, scale, attrs{"axis": axis})
		})
	}
}
