package importer_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

func TestArithmeticOnSizesRoundsAsOnTensors(t *testing.T) {
	inFloats := func(f *fixture, n, op string, operand float64, rounding string) string {
		x := f.Op(op, f.Op("Cast", n, attrs{"to": dtype.F32}), operand)
		return f.Op("Cast", f.Op(rounding, x), attrs{"to": dtype.I64})
	}
	for name, c := range map[string]struct {
		build func(f *fixture, n string) string
		want  func(n int) int
		folds bool
	}{
		"halved and doubled": {func(f *fixture, n string) string { return f.Op("Mul", f.Op("Div", n, 2), 2) },
			func(n int) int { return n / 2 * 2 }, true},
		"negative quotient": {func(f *fixture, n string) string { return f.Op("Div", f.Op("Sub", n, 8), 3) },
			func(n int) int { return (n - 8) / 3 }, true},
		"negative divisor": {func(f *fixture, n string) string { return f.Op("Div", f.Op("Sub", n, 8), -3) },
			func(n int) int { return (n - 8) / -3 }, true},
		"modulus": {func(f *fixture, n string) string { return f.Op("Mod", f.Op("Neg", n), 4) },
			func(n int) int { return (4 - n%4) % 4 }, true},
		"remainder": {func(f *fixture, n string) string { return f.Op("Mod", f.Op("Neg", n), 4, attrs{"fmod": 1}) },
			func(n int) int { return -n % 4 }, true},
		"choice": {func(f *fixture, n string) string { return f.Op("Where", f.Op("Less", n, 4), 9, n) },
			func(n int) int { return map[bool]int{true: 9, false: n}[n < 4] }, true},
		"equality": {func(f *fixture, n string) string { return f.Op("Where", f.Op("Equal", n, 4), 9, n) },
			func(n int) int { return map[bool]int{true: 9, false: n}[n == 4] }, true},
		"exact float": {func(f *fixture, n string) string { return inFloats(f, n, "Mul", 0.75, "Floor") },
			func(n int) int { return n * 3 / 4 }, true},
		"float quotient": {func(f *fixture, n string) string { return inFloats(f, n, "Div", 7, "Ceil") },
			func(n int) int { return (n + 6) / 7 }, true},
		"float that rounds": {func(f *fixture, n string) string { return inFloats(f, n, "Mul", 0.7, "Floor") },
			func(n int) int { return int(float32(n) * 0.7) }, false},
		"narrow cast": {func(f *fixture, n string) string {
			return f.Op("Cast", f.Op("Cast", f.Op("Mul", n, 30), attrs{"to": dtype.U8}), attrs{"to": dtype.I64})
		}, func(n int) int { return int(uint8(n * 30)) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			const offset = 10 // keeps every result a valid size
			f := newFixture(18, true)
			result := c.build(f, f.Op("Shape", f.Input("x", dtype.F32, "n")))
			filled := f.Op("ConstantOfShape", f.Op("Add", result, offset))
			m := must(kn.OpenFS(f.Output(result, filled).FS(), onnxtest.File))(t)
			defer m.Close()
			for n := range 22 {
				inputs := kn.Tensors{"x": counting(n).in()}
				got := must(tensor.Data[int64](must(m.Run(t.Context(), inputs))(t)[result]))(t)
				size, wantSize := must(m.OutputShapes(inputs))(t)[filled][0], c.want(n)+offset
				if int(got[0]) != c.want(n) || size != wantSize && (c.folds || size != -1) {
					t.Errorf("n=%d: got %d and the size %d, want %d and %d", n, got, size, c.want(n), wantSize)
				}
			}
		})
	}
}

func TestExportedShapeIdiomsLeaveNoArithmetic(t *testing.T) {
	f := newFixture(13, true)
	x := f.Op("Slice", f.Input("x", dtype.F32, "n", 4), []int{1}, []int{math.MaxInt})
	wanted := f.Op("Concat", f.Op("Unsqueeze", f.Op("Gather", f.Op("Shape", x), 0), []int{0}), []int{-1}, attrs{"axis": 0})
	ones := f.Op("ConstantOfShape", f.Op("Shape", wanted), attrs{"value": i64{1}.in()})
	target := f.Op("Where", f.Op("Equal", wanted, f.Op("Mul", ones, -1)), ones, wanted)
	f.Output(f.Op("Add", x, f.Op("Expand", counting(4).in(1, 4), target)))
	if text := must(onnx.ImportFS(f.FS(), onnxtest.File))(t).String(); strings.Contains(text, "i64") {
		t.Errorf("integers are left in the graph:\n%s", text)
	}
}

func TestSliceClamps(t *testing.T) {
	for _, c := range []struct {
		n, start, end, step int
		want                f32
	}{
		{3, 0, 4, 1, f32{0, 1, 2}}, {3, -4, math.MaxInt, 1, f32{0, 1, 2}}, {4, 1, math.MaxInt, 2, f32{1, 3}},
		{3, -1, math.MinInt, -1, f32{2, 1, 0}}, {7, 100, 0, -3, f32{6, 3}}, {3, 2, -2, 1, f32{}},
		{3, -9, math.MinInt, -1, f32{0}}, {0, -1, math.MinInt, -1, f32{}}, {3, 1, 9, math.MaxInt, f32{1}},
	} {
		check(t, fmt.Sprint(c), 13, func(f *fixture) {
			f.want(f.Op("Slice", f.feed(counting(c.n).in()), []int{c.start}, []int{c.end}, "", []int{c.step}), c.want.in())
		})
	}
}

func TestShapes(t *testing.T) {
	check(t, "a shape is a tensor", 18, func(f *fixture) {
		x := f.feed(counting(24).in(2, 4, 3))
		sizes := f.Op("Shape", x)
		f.want(f.Op("Reshape", x, f.Op("Gather", sizes, []int{2, 0, -2})), counting(24).in(3, 2, 4))
		f.want(f.Op("Transpose", f.Op("Reshape", f.Op("Pad", sizes, []int{0, 1}), []int{2, 2})), i64{2, 3, 4, 0}.in(2, 2))
		f.want(f.Op("ReduceProd", sizes), i64{24}.in())
		middle := f.Op("Shape", x, attrs{"start": -2, "end": -1})
		f.want(f.Op("Sqrt", f.Op("Cast", middle, attrs{"to": dtype.F32})), f32{2}.in())
		f.want(f.Op("Concat", sizes, []int{math.MinInt}, attrs{"axis": 0}), i64{2, 4, 3, math.MinInt}.in())
	})
	check(t, "0 copies a size", 14, func(f *fixture) {
		f.want(f.Op("Reshape", f.feed(counting(12).in(2, 2, 3)), []int{0, -1}), counting(12).in(2, 6))
		empty := f.feed(f32{}.in(0, 2, 3))
		f.want(f.Op("Reshape", empty, []int{0, -1}), f32{}.in(0, 6))
		f.want(f.Op("Reshape", empty, []int{5, 0}, attrs{"allowzero": 1}), f32{}.in(5, 0))
	})
	check(t, "either size may be 1", 14, func(f *fixture) {
		f.want(f.Op("Add", f.feed(f32{1, 2}.in(2, 1)), f.feed(f32{10, 20}.in(1, 2))), f32{11, 21, 12, 22}.in(2, 2))
	})
	check(t, "ranges", 11, func(f *fixture) {
		n := f.Op("Size", f.feed(counting(7).in()))
		f.want(f.Op("Range", 1, n, 3), i64{1, 4}.in())
		f.want(f.Op("Range", n, 0, -3), i64{7, 4, 1}.in())
		f.want(f.Op("Range", n, 6, 3), i64{}.in())
		f.want(f.Op("Range", 0.5, f.Op("Cast", n, attrs{"to": dtype.F32}), 2.5), f32{0.5, 3, 5.5}.in())
	})
	check(t, "uneven split", 18, func(f *fixture) {
		parts := f.Ops("Split", 3, f.feed(counting(7).in()), attrs{"num_outputs": 3})
		f.want(parts[1], f32{3, 4, 5}.in())
		f.want(parts[2], f32{6}.in())
	})
	check(t, "no elements", 13, func(f *fixture) {
		x := f.feed(f32{}.in(2, 0))
		f.want(f.Op("ReduceSum", x, []int{1}), f32{0, 0}.in(2, 1))
		f.want(f.Op("ReduceProd", x, attrs{"axes": []int{1}}), f32{1, 1}.in(2, 1))
		f.want(f.Op("Concat", x, f32{1, 2}.in(2, 1), x, attrs{"axis": 1}), f32{1, 2}.in(2, 1))
		f.want(f.Op("Gather", x, 1), f32{}.in())
	})
}

func TestNamesOfSizes(t *testing.T) {
	for _, c := range []struct {
		a, b     any
		together bool
	}{{nil, nil, false}, {"", "", false}, {"?", "?", false}, {nil, "a.0", false}, {"n", "m", false}, {"n", "n", true}} {
		f := newFixture(13, true)
		f.Output(f.Op("Concat", f.Input("a", dtype.F32, c.a), f.Input("b", dtype.F32, c.b), attrs{"axis": 0}))
		m := must(kn.OpenFS(f.FS(), onnxtest.File))(t)
		_, err := m.Run(t.Context(), kn.Tensors{"a": counting(2).in(), "b": counting(3).in()})
		if same := slices.Equal(m.Inputs()[0].Shape, m.Inputs()[1].Shape); same != c.together || err != nil {
			t.Errorf("%v and %v give the inputs %v and the error %v", c.a, c.b, m.Inputs(), err)
		}
		m.Close()
	}
}
