package dynamic_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

// marked returns zeros with a 1 at some positions. It is too long for a guard to read.
func marked(positions ...int) *tensor.Tensor {
	data := make([]float32, 3000)
	for _, i := range positions {
		data[i] = 1
	}
	return floats(data...)
}

func sumOf(m *onnxtest.Model, x string) string { return m.Op("ReduceSum", x, attrs{"keepdims": 0}) }

// raisedIfPositive gives x one more axis if its sum is above 0.
func raisedIfPositive(m *onnxtest.Model, x string) string {
	positive := m.Op("Greater", sumOf(m, x), 0.0)
	return m.Op("If", positive, branches(m, applying("Unsqueeze", x, []int{0}), applying("Identity", x)))
}

func TestSqueezeOfACount(t *testing.T) {
	m := onnxtest.New(18)
	s := open(t, m.Output(m.Op("Squeeze", m.Op("NonZero", m.Input("x", dtype.F32, "n")))))
	for range 2 {
		s.gives(tensors{marked(5, 9)}, ints(5, 9))
		s.gives(tensors{marked(7)}, integer(7))
		s.gives(tensors{floats(0, 1)}, integer(1))
		s.gives(tensors{marked()}, ints())
	}
}

func TestBranchesOfTwoRanks(t *testing.T) {
	m := onnxtest.New(18)
	y := raisedIfPositive(m, m.Input("x", dtype.F32, "n"))
	s := open(t, m.Output(m.Op("Shape", y), m.Op("Shape", raisedIfPositive(m, y))))
	for range 2 {
		s.gives(tensors{marked(1)}, ints(1, 3000), ints(1, 1, 3000))
		s.gives(tensors{floats(-1, 0)}, ints(2), ints(2))
	}
	shapes, err := s.models[0].OutputShapes(kn.Tensors{"x": floats(1)})
	if got := shapes[s.models[0].Outputs()[1].Name]; err != nil || fmt.Sprint(got) != "[3]" {
		t.Errorf("the shape is %v, %v", got, err)
	}
	_, err = onnx.ImportFS(m.FS(), onnxtest.File)
	expectError(t, err, errors.ErrUnsupported, "data decides the condition")
}

func TestSettingsFromLargeInputs(t *testing.T) {
	m := onnxtest.New(18)
	scale := m.Op("ReduceSum", m.Input("x", dtype.F32, "n"))
	s := open(t, m.Output(m.Op("Resize", m.Input("y", dtype.F32, 2), "", scale)))
	for range 2 {
		s.gives(tensors{marked(1, 2), floats(4, 5)}, floats(4, 4, 5, 5))
		s.gives(tensors{floats(1), floats(4, 5)}, floats(4, 5))
		s.gives(tensors{marked(1, 2, 3), floats(4, 5)}, floats(4, 4, 4, 5, 5, 5))
		s.refuses(tensors{marked(), floats(4, 5)}, "must be above 0")
	}
}

func TestStateThatGainsAnAxisOnce(t *testing.T) {
	m := onnxtest.New(18)
	trips := m.Input("trips", dtype.I64)
	results := m.Ops("Loop", 2, trips, "", 10.0, body(m, []string{"v"}, func(b *onnxtest.Model, index string) []string {
		next := b.Op("Add", b.Op("Add", "v", []float64{1}), b.Op("CastLike", index, "v"))
		return []string{"proceed", next, next}
	}))
	s := open(t, m.Output(results...))
	s.gives(tensors{integer(3)}, floats(16), floats(11, 13, 16).Reshape(3, 1))
	s.gives(tensors{integer(1)}, floats(11), floats(11).Reshape(1, 1))
	last, err := s.models[0].Run(t.Context(), kn.Tensors{"trips": integer(1000)})
	if got := last[results[0]]; err != nil || got.String() != "f32[1] [500510]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestRanksDecidedInEachTrip(t *testing.T) {
	m := onnxtest.New(18)
	x, trips := m.Input("x", dtype.F32, "n"), m.Input("trips", dtype.I64)
	s := open(t, m.Output(m.Op("Loop", trips, "", 0.0, body(m, []string{"v"}, func(b *onnxtest.Model, index string) []string {
		rank := b.Op("Size", b.Op("Shape", raisedIfPositive(b, b.Op("Gather", x, index))))
		return []string{"proceed", b.Op("Add", "v", b.Op("CastLike", rank, "v"))}
	}))))
	s.gives(tensors{marked(0, 2), integer(4)}, tensor.Scalar[float32](2))
	s.gives(tensors{marked(1), integer(4)}, tensor.Scalar[float32](1))
	s.gives(tensors{marked(1), integer(0)}, tensor.Scalar[float32](0))
}

func TestUnrollingHasALimit(t *testing.T) {
	m := onnxtest.New(18)
	m.Output(m.Op("Loop", 100, "", m.Input("x", dtype.F32), body(m, []string{"v"}, func(b *onnxtest.Model, index string) []string {
		isEven := b.Op("Equal", b.Op("Mod", index, 2), 0)
		flipped := branches(b, applying("Unsqueeze", "v", []int{0}), applying("Squeeze", "v"))
		return []string{"proceed", b.Op("If", isEven, flipped)}
	})))
	cannotOpen(t, m, errors.ErrUnsupported, "at most 64 trips")
}

// The variant for a positive sum counts down to it, which never ends for a negative one.
func TestNoLoopRunsOnAWrongGuess(t *testing.T) {
	m := onnxtest.New(18)
	x, start := m.Input("x", dtype.F32, "n"), m.Input("start", dtype.F32)
	countDown := func(then *onnxtest.Model) string {
		return then.Op("Loop", "", tensor.Scalar(true), start, body(then, []string{"v"}, func(b *onnxtest.Model, _ string) []string {
			next := b.Op("Sub", "v", 1.0)
			return []string{b.Op("Not", b.Op("Equal", next, 0.0)), next}
		}))
	}
	positive := m.Op("Greater", sumOf(m, x), 0.0)
	s := open(t, m.Output(m.Op("If", positive, branches(m, countDown, applying("Unsqueeze", start, []int{0})))))
	s.gives(tensors{floats(1), tensor.Scalar[float32](3)}, tensor.Scalar[float32](0))
	s.gives(tensors{floats(-1), tensor.Scalar[float32](-3)}, floats(-3))
}

func TestProbesReadWhatAnInstanceCarries(t *testing.T) {
	m := onnxtest.New(18)
	next := m.Op("Concat", m.Input("past", dtype.F32, "t"), m.Input("x", dtype.F32, 1), attrs{"axis": 0})
	sizes := m.Op("Shape", raisedIfPositive(m, next))
	for _, model := range open(t, m.Output(next, sizes)).models {
		instance, err := model.NewInstance(kn.Carry(next, "past"))
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range []struct {
			x    float32
			want string
		}{{2, "i64[2] [1 1]"}, {-1, "i64[2] [1 2]"}, {-2, "i64[1] [3]"}, {0.5, "i64[1] [4]"}, {1, "i64[2] [1 5]"}} {
			if got, err := instance.Run(t.Context(), kn.Tensors{"x": floats(step.x)}); err != nil || got[sizes].String() != step.want {
				t.Errorf("after %v: got %v, %v; want %s", step.x, got, err, step.want)
			}
		}
	}
}

func TestRunsThatDecideOtherwiseAtOnce(t *testing.T) {
	m := onnxtest.New(18)
	s := open(t, m.Output(raisedIfPositive(m, m.Input("x", dtype.F32, 1))))
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			for range 10 {
				s.gives(tensors{floats(1)}, floats(1).Reshape(1, 1))
				s.gives(tensors{floats(-1)}, floats(-1))
			}
		})
	}
	runs.Wait()
}

func TestSplitByLengthsFromData(t *testing.T) {
	m := onnxtest.New(18)
	x, lengths := m.Input("x", dtype.F32, 2, "n"), m.Input("lengths", dtype.I64, "parts")
	parts := m.Op("SplitToSequence", x, lengths, attrs{"axis": 1})
	s := open(t, m.Output(m.Op("SequenceAt", parts, -1), m.Op("ConcatFromSequence", parts, attrs{"axis": 1})))
	s.gives(tensors{counting(2, 5), ints(1, 0, 2, 2)}, floats(3, 4, 8, 9).Reshape(2, 2), counting(2, 5))
	many := make([]int64, 2000)
	many[0], many[1999] = 2, 1
	s.gives(tensors{counting(2, 3), ints(many...)}, floats(2, 5).Reshape(2, 1), counting(2, 3))
	s.refuses(tensors{counting(2, 3), ints(1, 1)}, "the sum of the sizes")
	s.refuses(tensors{counting(2, 3), ints(-1, 2, 2)}, "negative")
}
