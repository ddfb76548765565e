package dynamic_test

import (
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func TestReshapeToAnInput(t *testing.T) {
	build := func(allowZero int) subject {
		m := onnxtest.New(18)
		x, to := m.Input("x", dtype.F32, "a", "b"), m.Input("to", dtype.I64, 2)
		return open(t, m.Output(m.Op("Reshape", x, to, attrs{"allowzero": allowZero})))
	}
	s := build(0)
	s.gives(tensors{counting(2, 6), ints(3, 4)}, counting(3, 4))
	s.gives(tensors{counting(2, 6), ints(-1, 3)}, counting(4, 3))
	s.gives(tensors{counting(2, 6), ints(0, -1)}, counting(2, 6))
	s.refuses(tensors{counting(2, 6), ints(5, -1)}, "number of elements")
	s.refuses(tensors{counting(2, 6), ints(-2, -6)}, "negative")
	s.refuses(tensors{counting(2, 6), ints(1<<40, 1<<40)}, "overflow")
	s.refuses(tensors{counting(0, 6), ints(6, 0)}, "number of elements")
	build(1).gives(tensors{counting(0, 6), ints(6, 0)}, counting(6, 0))
}

func TestSliceAndPadByInputs(t *testing.T) {
	m := onnxtest.New(18)
	x, amounts := m.Input("x", dtype.F32, "n"), m.Input("amounts", dtype.I64, 2)
	ends := m.Ops("Split", 2, amounts, attrs{"num_outputs": 2})
	s := open(t, m.Output(m.Op("Slice", x, ends[0], ends[1])))
	s.gives(tensors{counting(4), ints(-3, math.MaxInt64)}, floats(1, 2, 3))
	s.gives(tensors{counting(4), ints(math.MinInt64, -2)}, floats(0, 1))
	s.gives(tensors{counting(4), ints(3, 1)}, floats())

	m.Graph.Outputs = nil
	s = open(t, m.Output(m.Op("Pad", x, amounts, 9.0)))
	s.gives(tensors{counting(3), ints(1, -1)}, floats(9, 0, 1))
	s.gives(tensors{counting(3), ints(-2, 2)}, floats(2, 9, 9))
}

func TestPartlyKnownShapeKeepsWhatIsKnown(t *testing.T) {
	m := onnxtest.New(18)
	x, n := m.Input("x", dtype.F32, "batch", 1), m.Input("n", dtype.I64, 1)
	to := m.Op("Concat", m.Op("Shape", x, attrs{"end": 1}), []int{2}, n, attrs{"axis": 0})
	s := open(t, m.Output(m.Op("ConstantOfShape", to), m.Op("ConstantOfShape", n), m.Op("Neg", n)))
	ports := s.models[0].Outputs()
	if want := shape.Of("batch", 2, ports[1].Shape[0]); !ports[0].Shape.Equal(want) {
		t.Errorf("the shape is %v, not %v", ports[0].Shape, want)
	}
	s.gives(tensors{counting(3, 1), ints(4)}, tensor.Zeros(dtype.F32, 3, 2, 4), floats(0, 0, 0, 0), ints(-4))
}

func TestOnlySizesAreCutShort(t *testing.T) {
	m := onnxtest.New(18)
	x, end := m.Input("x", dtype.F32, "n"), m.Input("end", dtype.I64, 1)
	sliced := m.Op("Slice", x, []int{0}, end)
	open(t, m.Output(sliced, m.Op("Sub", end, 1))).
		gives(tensors{counting(2), ints(math.MaxInt64)}, counting(2), ints(math.MaxInt64-1))
}

// In float32, 10 * 0.7 rounds to 7, though the exact product of those two numbers is less.
func TestSizeFromFloatArithmeticRoundsAsTheFileSays(t *testing.T) {
	m := onnxtest.New(18)
	x := m.Input("x", dtype.F32, "n")
	scaled := m.Op("Mul", m.Op("Cast", m.Op("Shape", x), attrs{"to": dtype.F32}), 0.7)
	s := open(t, m.Output(m.Op("Slice", x, []int{0}, m.Op("Cast", m.Op("Floor", scaled), attrs{"to": dtype.I64}))))
	for n, want := range map[int]int{0: 0, 1: 0, 9: 6, 10: 7} {
		s.gives(tensors{counting(n)}, counting(want))
		model := s.models[0]
		got, err := model.OutputShapes(named(model, tensors{counting(n)}))
		if err != nil || !slices.Equal(got[model.Outputs()[0].Name], []int{want}) {
			t.Errorf("for %d, the shapes are %v, %v", n, got, err)
		}
	}
}

func TestAttentionWithAnEmptyPast(t *testing.T) {
	m := onnxtest.New(18)
	x, past := m.Input("x", dtype.F32, "new", 1), m.Input("past", dtype.F32, "past", 1)
	keys := m.Op("Concat", past, x, attrs{"axis": 0})
	weights := m.Op("Softmax", m.Op("MatMul", m.Op("Mul", x, 0.0), m.Op("Transpose", keys)))
	s := open(t, m.Output(m.Op("MatMul", weights, keys), keys))
	s.gives(tensors{counting(2, 1), counting(0, 1)}, floats(0.5, 0.5).Reshape(2, 1), counting(2, 1))
	s.gives(tensors{floats(2).Reshape(1, 1), counting(2, 1)}, floats(1).Reshape(1, 1), counting(3, 1))
	s.gives(tensors{counting(0, 1), counting(0, 1)}, counting(0, 1), counting(0, 1))
}
