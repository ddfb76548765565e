package ir

import (
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/shape"
)

// pythonSlice lists the positions of start:stop:step, as slice.indices defines them.
func pythonSlice(n, start, stop, step int) (positions []int) {
	locate := func(i int) int {
		if i < 0 {
			i += n
		}
		if step < 0 {
			return min(max(i, -1), n-1)
		}
		return min(max(i, 0), n)
	}
	for i := locate(start); step > 0 && i < locate(stop) || step < 0 && i > locate(stop); i += min(max(step, -99), 99) {
		positions = append(positions, i)
	}
	return positions
}

func TestSliceRangeFollowsNumPy(t *testing.T) {
	ends := []int{math.MinInt, -math.MaxInt, math.MinInt32, -6, -3, -1, 0, 1, 2, 5, math.MaxInt32, math.MaxInt}
	check := func(size, from, to shape.Size, step int, symbols map[string]int, want []int) {
		var got []int
		err := Try(func() {
			var b Builder
			op, sizes := SliceRange(0, size, from, to, step), NewSizes(symbols)
			b.Apply(op, b.Input("x", Type{dtype.U8, shape.Shape{size}}))
			for _, c := range b.Graph().Checks {
				if x, y := sizes.Int(c.A), sizes.Int(c.B); !c.Holds(x, y) {
					Failf("%w", c.Violation(x, y))
				}
			}
			for i := range sizes.Int(op.Count) {
				got = append(got, sizes.Int(op.Start)+i*op.Step)
			}
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%v:%v:%d of %v at %v: got %v, %v; want %v", from, to, step, size, symbols, got, err, want)
		}
	}
	for _, start := range ends {
		for _, stop := range ends {
			for _, step := range []int{1, 2, -1, -3, math.MaxInt, math.MinInt} {
				for _, n := range []int{0, 1, 5} {
					want := pythonSlice(n, start, stop, step)
					// A product of symbols has no upper bound to hold the huge ends against.
					for _, size := range shape.Of(n, "n", shape.Of("n", "m").Count()) {
						check(size, shape.Fixed(start), shape.Fixed(stop), step, map[string]int{"n": n, "m": 1}, want)
					}
					if start >= -6 && start <= 5 && stop == math.MaxInt {
						from := shape.Symbol("k").Sub(shape.Fixed(6))
						check(shape.Symbol("n"), from, shape.Fixed(stop), step, map[string]int{"n": n, "k": start + 6},
							want)
					}
				}
			}
		}
	}
}

func TestWindowAxisCountsItsTaps(t *testing.T) {
	for i := range 4 * 3 * 3 * 3 * 4 * 3 {
		a := WindowAxis{Size: i % 4, Kernel: 1 + i/4%3, Stride: 1 + i/12%3, Dilation: 1 + i/36%3, Before: i / 108 % 4,
			After: i / 432}
		for window := range 5 {
			var inside, listed []int
			padded := 0
			for tap := range a.Kernel {
				position := window*a.Stride - a.Before + tap*a.Dilation
				if position >= 0 && position < a.Size {
					inside = append(inside, tap)
				}
				if position < a.Size+a.After {
					padded++
				}
			}
			for tap, end := a.Inside(window); tap < end; tap++ {
				listed = append(listed, tap)
			}
			if !slices.Equal(listed, inside) || a.Divisor(window, AveragePool) != len(inside) ||
				a.Divisor(window, PaddedAveragePool) != padded {
				t.Fatalf("window %d of %+v has the taps %v, and %d with padding", window, a, inside, padded)
			}
		}
	}
}

func TestSamePadding(t *testing.T) {
	for _, c := range []struct{ size, kernel, stride, dilation, before, after int }{
		{5, 3, 1, 1, 1, 1}, {5, 2, 1, 1, 0, 1}, {6, 3, 2, 1, 0, 1}, {7, 3, 2, 1, 1, 1}, {8, 1, 3, 1, 0, 0},
		{4, 4, 1, 3, 4, 5},
	} {
		w := NewWindow([]int{c.kernel})
		w.Strides[0], w.Dilations[0] = c.stride, c.dilation
		sizes, x := NewSizes(map[string]int{"n": c.size}), Type{dtype.F32, shape.Of(1, 1, "n")}
		upper, lower := w.Same(x.Shape[2:], false), w.Same(x.Shape[2:], true)
		got := sizes.Ints(slices.Concat(upper.Before, upper.After, lower.After, lower.Before,
			upper.positions(&Checks{}, x)))
		if want := []int{c.before, c.after, c.before, c.after, (c.size + c.stride - 1) / c.stride}; !slices.Equal(got,
			want) {
			t.Errorf("%+v: got %v, want %v", c, got, want)
		}
	}
}
