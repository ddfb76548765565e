package dynamic_test

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/tensor"
)

func sumAlongInput() *onnxtest.Model {
	m := onnxtest.New(18)
	x, axes := m.Input("x", dtype.F32, "rows", 3), m.Input("axes", dtype.I64, "count")
	return m.Output(m.Op("ReduceSum", x, axes, attrs{"keepdims": 0}))
}

func TestAxesFromAnInput(t *testing.T) {
	s := open(t, sumAlongInput())
	if m := s.models[0]; len(m.Inputs()) != 2 || m.Inputs()[0].String() != "x: f32[rows,3]" || len(m.Outputs()) != 1 {
		t.Errorf("before the first run, the ports are %v and %v", m.Inputs(), m.Outputs())
	}
	s.refuses(tensors{counting(2, 4), ints(0)}, `input "x"`)
	for range 2 {
		s.gives(tensors{counting(2, 3), ints(0)}, floats(3, 5, 7))
		s.gives(tensors{counting(2, 3), ints(1)}, floats(3, 12))
		s.refuses(tensors{counting(2, 3), ints(2)}, "axis 2 is out of range")
		s.gives(tensors{counting(3, 3), ints(1)}, floats(3, 12, 21))
		s.gives(tensors{counting(2, 3), ints(1, 0)}, tensor.Scalar(float32(15)))
		s.gives(tensors{counting(2, 3), ints()}, tensor.Scalar(float32(15)))
	}
}

func TestChangingAnInputInPlaceChangesTheVariant(t *testing.T) {
	s, axis := open(t, sumAlongInput()), []int64{0}
	inputs := tensors{counting(2, 3), tensor.Of(axis, 1)}
	s.gives(inputs, floats(3, 5, 7))
	axis[0] = 1
	s.gives(inputs, floats(3, 12))
}

// squeezeIfOne is what PyTorch writes for squeeze(0), followed by work that is ill-typed unless it squeezed.
func squeezeIfOne(strict bool) *onnxtest.Model {
	m := onnxtest.New(18)
	x := m.Input("x", dtype.F32, "frames", "n")
	isOne := m.Op("Equal", m.Op("Shape", x, attrs{"end": 1}), []int{1})
	y := m.Op("If", isOne, branches(m, applying("Squeeze", x, []int{0}), applying("Identity", x)))
	if strict {
		y = m.Op("Concat", y, []float64{7}, attrs{"axis": 0})
	}
	return m.Output(y)
}

func TestRankFromASize(t *testing.T) {
	s := open(t, squeezeIfOne(false))
	s.gives(tensors{counting(1, 2)}, counting(2))
	s.gives(tensors{counting(2, 2)}, counting(2, 2))
	s.gives(tensors{counting(0, 2)}, counting(0, 2))
	s = open(t, squeezeIfOne(true))
	s.refuses(tensors{counting(2, 2)}, "ranks")
	s.gives(tensors{counting(1, 2)}, floats(0, 1, 7))
}

func TestImportNamesWhatItLacksAndEnforcesWhatItIsGiven(t *testing.T) {
	compiled := func(file *onnxtest.Model, options ...onnx.Option) subject {
		g, err := onnx.ImportFS(file.FS(), onnxtest.File, options...)
		m, compileErr := kn.Compile(g)
		if err := errors.Join(err, compileErr); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { m.Close() })
		return subject{t, []*kn.Model{m}}
	}
	s := compiled(sumAlongInput(), onnx.WithValue("axes", ints(1)))
	s.gives(tensors{counting(1, 3), ints(1)}, floats(3))
	s.refuses(tensors{counting(1, 3), ints(0)}, "the axes")
	s.refuses(tensors{counting(1, 3), ints(1, 1)}, "axes")
	s = compiled(squeezeIfOne(false), onnx.WithSize("frames", 5))
	s.gives(tensors{counting(2, 3)}, counting(2, 3))
	s.refuses(tensors{counting(1, 3)}, "the condition")

	for words, option := range map[string]onnx.Option{
		`give the value of input "axes"`: nil,
		"not an input":                   onnx.WithValue("axis", ints(1)),
		"does not fit":                   onnx.WithValue("axes", floats(1)),
		"is nil":                         onnx.WithValue("axes", nil),
		"no input has it":                onnx.WithSize("batch", 1),
		"negative":                       onnx.WithSize("rows", -1),
	} {
		_, err := onnx.ImportFS(sumAlongInput().FS(), onnxtest.File, option)
		expectError(t, err, nil, words)
	}
	_, err := onnx.ImportFS(squeezeIfOne(false).FS(), onnxtest.File)
	expectError(t, err, nil, `give the size "frames"`)
}

func TestBranchesOfOneShapeNeedNoExample(t *testing.T) {
	m := onnxtest.New(18)
	x, negate := m.Input("x", dtype.F32, "n"), m.Input("negate", dtype.Bool)
	m.Output(m.Op("If", negate, branches(m, applying("Neg", x), applying("Identity", x))))
	if _, err := onnx.ImportFS(m.FS(), onnxtest.File); err != nil {
		t.Error(err)
	}
	s := open(t, m)
	s.gives(tensors{floats(1), tensor.Scalar(true)}, floats(-1))
	s.gives(tensors{floats(1), tensor.Scalar(false)}, floats(1))
}

func TestManyVariantsAtOnce(t *testing.T) {
	m := onnxtest.New(18)
	x, step := m.Input("x", dtype.F32, 40), m.Input("step", dtype.I64, 1)
	s := open(t, m.Output(m.Op("Slice", x, []int{0}, []int{40}, []int{0}, step)))
	var runs sync.WaitGroup
	for worker := range 8 {
		runs.Go(func() {
			for i := range 20 {
				step := 20 + (i*7+worker)%20
				s.gives(tensors{counting(40), ints(int64(step))}, floats(0, float32(step)))
			}
		})
	}
	runs.Wait()
}

// countingFS counts how often a file is opened, which it is for each weight that is read.
type countingFS struct {
	fs.FS
	opens atomic.Int64
}

func (c *countingFS) Open(name string) (fs.File, error) {
	c.opens.Add(1)
	return c.FS.Open(name)
}

func TestVariantsShareWeightsAndRunWithoutAllocating(t *testing.T) {
	file := onnxtest.New(18)
	x, axes := file.Input("x", dtype.F32, 2, 256), file.Input("axes", dtype.I64, 1)
	y := file.Op("Gemm", x, counting(256, 256), attrs{"transB": 1})
	files := &countingFS{FS: file.Output(file.Op("ReduceSum", file.Op("Relu", y), axes)).FS()}
	m, err := kn.OpenFS(files, onnxtest.File, kn.WithBackend(cpu.New(cpu.WithThreads(1))))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	var opens []int64
	for axis := range int64(2) {
		in, out := named(m, tensors{counting(2, 256), ints(axis)}), kn.Tensors{}
		if n := testing.AllocsPerRun(3, func() { err = m.RunInto(t.Context(), in, out) }); n != 0 || err != nil {
			t.Errorf("a run allocates %v times, with the error %v", n, err)
		}
		opens = append(opens, files.opens.Load())
	}
	if len(slices.Compact(opens)) != 1 {
		t.Errorf("the second variant read the file again: it has been opened %v times", opens)
	}
}
