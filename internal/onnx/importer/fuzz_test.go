package importer_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/tensor"
)

// tight limits keep each trial quick. A fuzzer takes ten seconds for a hang.
var tight = limits.Set{MemoryBytes: 8 << 20, Nodes: 5000}

const runDeadline = 200 * time.Millisecond

// The choices of backend. Those below the first stand for the CPU, with one thread or two.
const unoptimized, onRef, onCUDA, backendChoices = 4, 5, 6, 8

// A trial is a file with the inputs to run it on.
type trial struct {
	file    []byte
	inputs  kn.Tensors
	backend int
}

// newTrial changes a file as a script says. What does not decode is left as it is.
func newTrial(file, choices []byte) trial {
	const mostChanges = 6
	s := &script{choices}
	c := trial{file: file, inputs: kn.Tensors{}, backend: s.below(backendChoices)}
	bounds, _ := quota.New(tight)
	m, err := onnxpb.ReadModel(bytes.NewReader(file), int64(len(file)), bounds)
	if err != nil || len(choices) == 0 {
		return c
	}
	feeding := &script{[]byte{byte(s.below(256)), byte(s.below(256))}}
	for i := 0; i < mostChanges && len(s.rest) > 0; i++ {
		s.damage(m)
	}
	c.inputs = feeding.feed(m.Graph)
	c.file = m.Encode()
	return c
}

// open uses the CUDA emulator too, because that checks the address of every access.
func (c trial) open(t testing.TB) (*kn.Model, error) {
	options := []kn.Option{kn.WithLimits(tight), kn.WithBackend(cpu.New(cpu.WithThreads(1 + c.backend%2)))}
	switch c.backend {
	case unoptimized:
		options = append(options, kn.WithoutOptimization())
	case onRef:
		options = append(options, kn.WithBackend(ref.New()), kn.WithoutOptimization())
	case onCUDA, onCUDA + 1:
		options = append(options, kn.WithBackend(cudatest.Open(t)))
	}
	return kn.OpenFS(fstest.MapFS{onnxtest.File: {Data: c.file}}, onnxtest.File, options...)
}

// run returns the outputs or the refusal. It fails the test for an error that is kn's own fault, for an output that is
// not as the model describes it, and for an input that was written.
func (c trial) run(t testing.TB) (outputs kn.Tensors, err error) {
	defer func() {
		if errors.Is(err, bug.Err) || errors.Is(err, driver.ErrFault) || errors.Is(err, driver.ErrJIT) {
			t.Error(err)
		}
	}()
	if c.backend >= onCUDA { // a kernel cannot be cancelled, and the emulator is slow
		_, err := trial{c.file, c.inputs, onRef}.run(t)
		if errors.Is(err, limits.ErrExceeded) || errors.Is(err, context.DeadlineExceeded) {
			return nil, err
		}
	}
	m, err := c.open(t)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	inputs := kn.Tensors{}
	for _, port := range m.Inputs() {
		if port = cases.ItemPort(port, 0); c.inputs[port.Name] != nil {
			inputs[port.Name] = c.inputs[port.Name].Clone()
		} else if count, fixed := port.Shape.Count().Int(); !fixed || count <= largestEdited {
			inputs[port.Name] = ones(port)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), runDeadline)
	defer cancel()
	if outputs, err = m.Run(ctx, inputs); err != nil {
		return nil, err
	}
	shapes, err := m.OutputShapes(inputs)
	for _, name := range cases.Names(slices.DeleteFunc(m.Outputs(), cases.IsContainer)) {
		if !slices.EqualFunc(shapes[name], outputs[name].Dims(), func(want, got int) bool { return want == got || want < 0 }) {
			t.Errorf("output %q has the sizes %v, and was said to have %v (%v)", name, outputs[name].Dims(), shapes[name], err)
		}
	}
	for name, given := range c.inputs {
		if inputs[name] != nil && given.DType() == inputs[name].DType() && !bytes.Equal(bytesOf(given), bytesOf(inputs[name])) {
			t.Errorf("input %q was written", name)
		}
	}
	return outputs, nil
}

// ones returns nil for a tensor that would be large.
func ones(port kn.Port) *tensor.Tensor {
	dims := make([]int, len(port.Shape))
	for axis, size := range port.Shape {
		if n, fixed := size.Int(); fixed {
			dims[axis] = n
		} else {
			dims[axis] = 2
		}
	}
	if view := tensor.Scalar(true).Cast(port.DType).Broadcast(dims...); view.Len() <= largestEdited {
		return view.Clone()
	}
	return nil
}

func bytesOf(t *tensor.Tensor) []byte {
	a, _ := (*array.Handle)(t).Unwrap()
	return a.Bytes()
}

// ownSeeds have what the suite's models of one node lack: the patterns that are fused, and functions.
func ownSeeds() (files [][]byte) {
	floats := func(dims ...int) *tensor.Tensor { return noise(7, array.Count(dims)).in(dims...) }
	for _, build := range []func(m *onnxtest.Model) string{
		func(m *onnxtest.Model) string {
			x := m.Op("Relu", m.Op("Conv", floats(1, 8, 9, 9), floats(8, 8, 3, 3), floats(8), attrs{"pads": []int{1, 1, 1, 1}}))
			y := m.Op("Conv", x, floats(8, 1, 3, 3), attrs{"group": 8, "pads": []int{1, 1, 1, 1}, "strides": []int{1, 1}})
			y = m.Op("Add", x, m.Op("Conv", m.Op("Clip", y, 0.0, 6.0), floats(8, 8, 1, 1)))
			return m.Op("MaxPool", m.Op("Concat", x, y, attrs{"axis": 1}), attrs{"kernel_shape": []int{2, 2}})
		},
		func(m *onnxtest.Model) string {
			x := m.Op("LayerNormalization", floats(2, 5, 4), floats(4))
			q, k := m.Op("MatMul", x, floats(4, 4)), m.Op("MatMul", x, floats(4, 4))
			scores := m.Op("Mul", m.Op("MatMul", q, m.Op("Transpose", k, attrs{"perm": []int{0, 2, 1}})), 0.5)
			return m.Op("Gelu", m.Op("MatMul", m.Op("Softmax", m.Op("Add", scores, floats(5, 5))), x))
		},
		func(m *onnxtest.Model) string {
			x := m.Const(floats(3, 4))
			rows := m.Op("Squeeze", m.Op("NonZero", m.Op("Greater", m.Op("ReduceSum", x, []int{1}, attrs{"keepdims": 0}), 0.0)), []int{0})
			y := m.Op("Pad", m.Op("Gather", x, rows), []int{0, 1, 0, 1})
			sizes := m.Op("Concat", m.Op("Slice", m.Op("Shape", y), []int{0}, []int{1}), []int{2, 3}, attrs{"axis": 0})
			return m.Op("Slice", m.Op("Reshape", y, sizes), []int{-1}, []int{0}, []int{2}, []int{-1})
		},
		func(m *onnxtest.Model) string {
			f, body := m.Subgraph(), m.Subgraph()
			y := f.Op("Concat", "a", f.Op("Tanh", "a"), attrs{"axis": 0})
			m.Functions = []*onnxpb.Function{{Name: "F", Inputs: []string{"a"}, Outputs: []string{y}, Nodes: f.Graph.Nodes}}
			body.Input("i", dtype.I64)
			body.Output(body.Input("go", dtype.Bool), body.Op("F", body.Input("state", dtype.F32, nil)), "i")
			return m.Ops("Loop", 2, 3, "", floats(2), attrs{"body": body})[0]
		},
	} {
		m := onnxtest.New(20)
		files = append(files, m.Output(build(m)).Encode())
	}
	return slices.Concat(files, optimizedSeeds(), chatSeeds(), mlSeeds())
}

// suiteSeeds returns the suite's small models, each with its first data set built in as weights.
// They have a valid use of every operator and attribute.
func suiteSeeds(t testing.TB) (files [][]byte) {
	for _, c := range suiteCases(t, nodeCases, "node") {
		data := must(os.ReadFile(c.Model()))(t)
		m := must(onnxpb.ReadModel(bytes.NewReader(data), int64(len(data)), quota.Limits{}))(t)
		isOther := func(in onnxpb.ValueInfo) bool { return in.Type.Category != onnxpb.TensorValue }
		if slices.ContainsFunc(m.Graph.Inputs, isOther) {
			files = append(files, data) // no weight can stand for such an input
			continue
		}
		var names []string
		for _, in := range m.Graph.Inputs {
			names = append(names, in.Name)
		}
		inputs, small := must(cases.ReadInputs(c.DataSet(0), cases.Ports(names...), nil))(t), len(m.Graph.Nodes) < 40
		for _, name := range names {
			a := must((*array.Handle)(inputs[name]).Unwrap())(t)
			m.Graph.Initializers = append(m.Graph.Initializers, onnxpb.Hold(name, a))
			small = small && len(a.Bytes()) <= onnxpb.SmallBytes
		}
		if m.Graph.Inputs = nil; small {
			files = append(files, m.Encode())
		}
	}
	return files
}

func FuzzOpenAndRun(f *testing.F) {
	ir.VerifyPasses.Store(true)
	seeds := ownSeeds()
	// The suite is too long for every test run, and a fuzzer's workers get their seeds from its main process.
	if flag.Lookup("test.fuzz").Value.String() != "" && flag.Lookup("test.fuzzworker").Value.String() == "false" {
		seeds = append(seeds, suiteSeeds(f)...)
	}
	for i, file := range seeds {
		f.Add(file, []byte{byte(i), byte(i / 8), byte(i / 32)})
	}
	f.Fuzz(func(t *testing.T, file, choices []byte) { _, _ = newTrial(file, choices).run(t) })
}

func TestOwnSeedsRun(t *testing.T) {
	for i, file := range ownSeeds() {
		m := must(newTrial(file, nil).open(t))(t)
		if _, err := m.Run(t.Context(), nil); errors.Join(err, m.Close()) != nil {
			t.Errorf("seed %d: %v", i, err)
		}
	}
}

func randomChoices(r *rand.Rand) []byte {
	choices := make([]byte, 8+r.IntN(16))
	for i := range choices {
		choices[i] = byte(r.Uint32())
	}
	return choices
}

func TestDamagedModelsAreRefusedOrRun(t *testing.T) {
	r, refused, seeds := rand.New(rand.NewPCG(1, 2)), 0, append(suiteSeeds(t), ownSeeds()...)
	const variants = 2
	for i, file := range slices.Repeat(seeds, variants) {
		choices := randomChoices(r)
		t.Run(fmt.Sprintf("%d/%x", i%len(seeds), choices), func(t *testing.T) {
			if _, err := newTrial(file, choices).run(t); err != nil {
				refused++
			}
		})
	}
	if trials := variants * len(seeds); refused < trials/10 || refused > trials*9/10 {
		t.Errorf("%d of %d models were refused: the damage is too heavy or too light", refused, trials)
	}
}
