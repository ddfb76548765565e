package dynamic_test

import (
	"errors"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

// bothWays runs a test with a size that the file states, for which sequences are lists, and with a symbol, for which
// they are packed.
func bothWays(t *testing.T, size int, test func(t *testing.T, size any)) {
	t.Run("list", func(t *testing.T) { test(t, size) })
	t.Run("packed", func(t *testing.T) { test(t, "n") })
}

func TestSplitIntoUnevenPartsAndJoin(t *testing.T) {
	bothWays(t, 5, func(t *testing.T, size any) {
		m := onnxtest.New(18)
		x, at := m.Input("x", dtype.F32, 2, size, 1), m.Input("at", dtype.I64)
		parts := m.Op("SplitToSequence", x, 2, attrs{"axis": 1, "keepdims": 0})
		s := open(t, m.Output(m.Op("SequenceLength", parts), m.Op("SequenceAt", parts, at),
			m.Op("ConcatFromSequence", parts, attrs{"axis": -2})))
		whole := counting(2, 5, 1)
		s.gives(tensors{whole, integer(1)}, integer(3), floats(2, 3, 7, 8).Reshape(2, 2, 1), whole)
		s.gives(tensors{whole, integer(-1)}, integer(3), floats(4, 9).Reshape(2, 1, 1), whole)
		s.refuses(tensors{whole, integer(3)}, "out of range")
		s.refuses(tensors{whole, integer(-4)}, "out of range")

		m.Graph.Outputs = nil
		if m.Output(m.Op("ConcatFromSequence", parts, attrs{"axis": 0, "new_axis": 1})); size == "n" {
			s = open(t, m)
			s.gives(tensors{counting(2, 4, 1), integer(0)}, floats(0, 1, 4, 5, 2, 3, 6, 7).Reshape(2, 2, 2, 1))
			s.refuses(tensors{whole, integer(0)}, "ConcatFromSequence")
		} else {
			cannotOpen(t, m, nil, "ConcatFromSequence")
		}
	})
}

func TestUnbindAndStack(t *testing.T) {
	bothWays(t, 3, func(t *testing.T, size any) {
		for _, each := range []any{"", 1} {
			m := onnxtest.New(18)
			columns := m.Op("SplitToSequence", m.Input("x", dtype.F32, 2, size), each, attrs{"axis": 1, "keepdims": 0})
			m.Output(m.Op("SequenceAt", columns, -1), m.Op("ConcatFromSequence", columns, attrs{"axis": -1, "new_axis": 1}),
				m.Op("ConcatFromSequence", columns, attrs{"axis": 0}))
			open(t, m).gives(tensors{counting(2, 3)}, floats(2, 5), counting(2, 3), floats(0, 3, 1, 4, 2, 5))
		}
	})
}

func TestInsertAndEraseAtAnyPosition(t *testing.T) {
	for at, want := range map[int][2]*tensor.Tensor{
		0:  {floats(9, 1, 2, 3), floats(2, 3)},
		1:  {floats(1, 9, 2, 3), floats(1)},
		-1: {floats(1, 9, 2, 3), floats(1)},
		-2: {floats(9, 1, 2, 3), floats(2, 3)},
		2:  {floats(1, 2, 3, 9), nil},
		3:  {}, -3: {},
	} {
		for i, op := range []string{"SequenceInsert", "SequenceErase"} {
			for _, position := range []any{at, "at"} {
				m := onnxtest.New(18)
				m.Input("at", dtype.I64)
				operands := []any{m.Op("SequenceConstruct", []float64{1}, []float64{2, 3}), []float64{9}, position}
				m.Output(m.Op("ConcatFromSequence", m.Op(op, append(operands[:2-i], position)...), attrs{"axis": 0}))
				switch inputs := (tensors{integer(int64(at))}); {
				case want[i] != nil:
					open(t, m).gives(inputs, want[i])
				case position == "at":
					open(t, m).refuses(inputs, op)
				default:
					cannotOpen(t, m, nil, "out of range")
				}
			}
		}
	}
}

func TestLoopAppendsUnderACondition(t *testing.T) {
	m := onnxtest.New(18)
	x := m.Input("x", dtype.F32, 2, "n")
	columns := m.Op("SplitToSequence", x, attrs{"axis": 1})
	step := body(m, []string{"kept"}, func(b *onnxtest.Model, index string) []string {
		column := b.Op("SequenceAt", columns, index)
		repeated := b.Op("Tile", column, b.Op("Concat", []int{1}, b.Op("Add", index, []int{1}), attrs{"axis": 0}))
		wanted := b.Op("Greater", b.Op("ReduceSum", column), 0.0)
		return []string{"proceed", b.Op("If", wanted,
			branches(b, applying("SequenceInsert", "kept", repeated), applying("Identity", "kept")))}
	})
	kept := m.Op("Loop", m.Op("SequenceLength", columns), tensor.Scalar(true), m.Op("SequenceEmpty"), step)
	s := open(t, m.Output(m.Op("ConcatFromSequence", kept, attrs{"axis": 1})))
	s.gives(tensors{floats(1, -2, 3, 4, -5, 6).Reshape(2, 3)}, floats(1, 3, 3, 3, 4, 6, 6, 6).Reshape(2, 4))
	s.refuses(tensors{floats(-1, -1).Reshape(2, 1)}, "the length of the sequence")
}

func TestSequenceMap(t *testing.T) {
	bothWays(t, 3, func(t *testing.T, size any) {
		m := onnxtest.New(18)
		b := m.Subgraph()
		b.Output(b.Op("Mul", b.Op("ReduceSum", b.Input("part", dtype.F32, nil)), b.Input("scale", dtype.F32)))
		sums := m.Op("SequenceMap", m.Op("SplitToSequence", m.Input("x", dtype.F32, size), 2), 10.0, attrs{"body": b})
		open(t, m.Output(m.Op("ConcatFromSequence", sums, attrs{"axis": 0}))).gives(tensors{floats(1, 2, 4)}, floats(30, 40))
	})
}

func TestItemsOfSeveralRanks(t *testing.T) {
	m := onnxtest.New(18)
	items := m.Op("SequenceConstruct", 1.0, []float64{2, 3})
	s := open(t, m.Output(m.Op("SequenceAt", items, m.Input("at", dtype.I32))))
	s.gives(tensors{tensor.Scalar(int32(0))}, tensor.Scalar(float32(1)))
	s.gives(tensors{tensor.Scalar(int32(1))}, floats(2, 3))
	m.Graph.Outputs = nil
	cannotOpen(t, m.Output(items), errors.ErrUnsupported, "does not state it as such")
}

func TestOptionals(t *testing.T) {
	for _, given := range []string{"x", ""} {
		m := onnxtest.New(18)
		x := m.Input("x", dtype.F32, 1)
		maybe := m.Op("Optional", given)
		m.Output(m.Op("If", m.Op("OptionalHasElement", maybe),
			branches(m, applying("OptionalGetElement", maybe), applying("Neg", x))))
		open(t, m).gives(tensors{floats(1)}, map[string]*tensor.Tensor{"x": floats(1), "": floats(-1)}[given])
	}
}
