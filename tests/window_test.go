package tests

import (
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
)

// A span is the geometry of a window along one axis.
type span struct{ Size, Kernel, Stride, Dilation, Before, After int }

// windows counts the windows by trying each start.
func (s span) windows(ceil bool) (count int) {
	end := func(window int) int { return window*s.Stride - s.Before + (s.Kernel-1)*s.Dilation + 1 }
	for end(count) <= s.Size+s.After {
		count++
	}
	if ceil && end(count-1) < s.Size+s.After {
		count++
	}
	if ceil && (count-1)*s.Stride-s.Before >= s.Size {
		count--
	}
	return count
}

type geometry []span

func square(size, kernel, stride, padding int) geometry {
	s := span{size, kernel, stride, 1, padding, padding}
	return geometry{s, s}
}

func (g geometry) list(field func(span) int) (values []int) {
	for _, s := range g {
		values = append(values, field(s))
	}
	return values
}

func (g geometry) inputDims(batch, channels int) []int {
	return append([]int{batch, channels}, g.list(func(s span) int { return s.Size })...)
}

func (g geometry) outputDims(batch, channels int, ceil bool) []int {
	return append([]int{batch, channels}, g.list(func(s span) int { return s.windows(ceil) })...)
}

func (g geometry) options() graph.PoolOptions {
	return graph.PoolOptions{
		Kernel: g.list(func(s span) int { return s.Kernel }), Strides: g.list(func(s span) int { return s.Stride }),
		Dilations: g.list(func(s span) int { return s.Dilation }), Padding: g.list(func(s span) int { return s.Before }),
		PaddingAfter: g.list(func(s span) int { return s.After }),
	}
}

// eachTap visits the taps of a window in order, with the offset in one channel that each reads, or -1 for padding.
// It leaves out those that lie beyond the padding.
func (g geometry) eachTap(window []int, visit func(tap, offset int)) {
	tap := -1
	eachIndex(g.list(func(s span) int { return s.Kernel }), func(at []int) {
		offset, inside := 0, true
		tap++
		for i, s := range g {
			position := window[i]*s.Stride + at[i]*s.Dilation - s.Before
			if position >= s.Size+s.After {
				return
			}
			offset, inside = offset*s.Size+position, inside && position >= 0 && position < s.Size
		}
		if !inside {
			offset = -1
		}
		visit(tap, offset)
	})
}

func product(dims []int) int {
	n := 1
	for _, d := range dims {
		n *= d
	}
	return n
}

type convCase struct {
	Batch, In, Out, Groups int
	Window                 geometry
	Steps                  epilogue
}

func (c convCase) filterDims() []int {
	return append([]int{c.Out, c.In / c.Groups}, c.Window.options().Kernel...)
}

func (c convCase) options() graph.ConvOptions {
	w := c.Window.options()
	return graph.ConvOptions{
		Strides: w.Strides, Dilations: w.Dilations, Padding: w.Padding, PaddingAfter: w.PaddingAfter, Groups: c.Groups,
	}
}

func (c convCase) naive(x, w table) table {
	area, taps, channels := product(x.dims[2:]), product(w.dims[2:]), c.In/c.Groups
	return tabulate(c.Window.outputDims(c.Batch, c.Out, false), func(at []int) (sum float64) {
		first := at[0]*c.In + at[1]/(c.Out/c.Groups)*channels
		c.Window.eachTap(at[2:], func(tap, offset int) {
			for channel := 0; offset >= 0 && channel < channels; channel++ {
				sum += x.values[(first+channel)*area+offset] * w.values[(at[1]*channels+channel)*taps+tap]
			}
		})
		return sum
	})
}

var geometries = []geometry{
	{{9, 1, 1, 1, 0, 0}}, {{20, 3, 1, 1, 1, 1}}, {{23, 5, 3, 2, 4, 1}}, {{4, 4, 1, 1, 0, 0}}, {{1, 3, 1, 1, 2, 2}},
	square(5, 1, 1, 0), square(7, 1, 2, 0), square(1, 3, 1, 1), square(7, 3, 1, 1), square(8, 3, 2, 1), square(8, 2, 2, 0),
	square(8, 4, 4, 0), square(9, 7, 2, 3), square(6, 5, 1, 2),
	{{5, 3, 1, 2, 2, 2}, {14, 2, 1, 3, 0, 1}}, {{6, 1, 2, 1, 0, 0}, {9, 3, 1, 1, 2, 0}},
	{{7, 3, 3, 1, 0, 2}, {5, 2, 4, 1, 1, 0}}, {{2, 3, 1, 1, 1, 1}, {27, 3, 2, 1, 0, 1}},
	{{3, 2, 1, 1, 1, 0}, {4, 3, 2, 1, 1, 1}, {5, 2, 1, 2, 0, 1}},
	{{2, 1, 1, 1, 0, 0}, {3, 1, 1, 1, 0, 0}, {4, 1, 1, 1, 0, 0}},
}

func (e *example) expectConv(c convCase, constant bool) {
	x := e.uniform(1, c.Window.inputDims(c.Batch, c.In)...)
	w := e.uniform(1/math.Sqrt(float64(product(c.filterDims()[1:]))), c.filterDims()...)
	e.expectAfter(c.Steps, 1, e.Conv(e.input(x.f32(), "batch"), e.operand(w.f32(), constant), c.options()), c.naive(x, w))
}

func TestConv(t *testing.T) {
	var cases []convCase
	paddingOnly := []geometry{square(3, 1, 1, 2), {{2, 2, 1, 5, 3, 3}}, {{0, 2, 1, 1, 1, 2}}}
	for _, window := range slices.Concat(geometries, paddingOnly) {
		for _, c := range [][3]int{{1, 1, 1}, {3, 17, 1}, {9, 8, 1}, {6, 10, 2}, {3, 3, 3}, {19, 19, 19}, {4, 8, 4},
			{0, 2, 1}} {
			i := len(cases)
			cases = append(cases, convCase{[]int{1, 2, 1, 3, 1, 1, 0}[i%7], c[0], c[1], c[2], window,
				epilogues[i%len(epilogues)]})
		}
	}
	for _, steps := range epilogues {
		cases = append(cases, convCase{2, 40, 40, 40, square(6, 3, 1, 1), steps},
			convCase{1, 33, 20, 1, square(4, 1, 1, 0), steps})
	}
	cases = append(cases, convCase{1, 1030, 7, 1, square(3, 1, 1, 0), epilogues[3]},
		convCase{1, 130, 5, 1, square(5, 3, 2, 1), epilogues[3]})
	sweep(t, cases, func(e *example, c convCase) { e.expectConv(c, e.random.IntN(4) != 0) },
		kntest.WithTolerance(1e-5, 1e-5))
}

// These are the convolutions for which Winograd's method pays. Its transforms cost a decimal digit.
func TestConv3x3WithManyChannels(t *testing.T) {
	var cases []convCase
	for _, c := range [][4]int{
		{16, 16, 4, 4}, {16, 16, 16, 16}, {17, 31, 7, 7}, {32, 16, 8, 5}, {24, 40, 13, 15}, {64, 64, 8, 8},
		{70, 18, 3, 9}, {16, 70, 6, 6}, {32, 32, 1, 18}, {33, 33, 17, 3},
	} {
		for _, padding := range [][2]int{{1, 1}, {0, 0}, {2, 0}} {
			window := geometry{{c[2], 3, 1, 1, padding[0], padding[1]}, {c[3], 3, 1, 1, padding[1], padding[0]}}
			if i := len(cases); window[0].windows(false) > 0 {
				cases = append(cases, convCase{1 + i%4/3, c[0], c[1], 1, window, epilogues[i%len(epilogues)]})
			}
		}
	}
	cases = append(cases, convCase{1, 32, 32, 2, square(8, 3, 1, 1), nil}, convCase{0, 32, 32, 1, square(8, 3, 1, 1), nil})
	sweep(t, cases, func(e *example, c convCase) { e.expectConv(c, true) }, kntest.WithTolerance(1e-4, 5e-5))
}

// Between convolutions a backend chooses its own layout, which every neighbour must then cope with.
func TestConvNeighbours(t *testing.T) {
	sweep(t, []int{1, 2, 0}, func(e *example, batch int) {
		conv := func(x graph.Value, out, kernel, groups int) graph.Value {
			in, _ := x.Shape()[1].Int()
			w := e.uniform(1/math.Sqrt(float64(in/groups*kernel*kernel)), out, in/groups, kernel, kernel)
			return e.Conv(x, e.Const(w.f32()), graph.ConvOptions{
				Bias: e.Const(e.uniform(1, out).f32()), Padding: []int{kernel / 2, kernel / 2}, Groups: groups,
			})
		}
		stem := e.Relu(conv(e.input(e.uniform(1, batch, 3, 7, 6).f32(), "batch"), 12, 3, 1))
		block := e.Add(conv(e.Clamp(conv(conv(stem, 20, 1, 1), 20, 3, 20), 0, 6), 12, 1, 1), stem)
		excited := e.Mul(block, e.Sigmoid(conv(e.ReduceKeeping(graph.ReduceMean, block, 2, 3), 12, 1, 1)))
		joined := e.Concat(1, conv(excited, 5, 1, 1), stem, conv(e.Slice(excited, 1, 3, 9, 1), 7, 3, 1))
		pooled := e.MaxPool(e.Pad(joined, graph.PadOptions{After: []int{0, 0, 1, 0}}),
			graph.PoolOptions{Kernel: []int{2, 2}})
		e.Output("pooled", pooled)
		e.Output("channel softmax", e.Softmax(conv(e.Flip(joined, 3), 4, 1, 2), 1))
		e.Output("tokens", e.LayerNorm(e.Transpose(e.Flatten(conv(pooled, 9, 1, 1), 2)), graph.LayerNormOptions{}))
		e.Output("logits", e.MatMul(e.Flatten(pooled, 1), e.Const(e.uniform(0.05, 24*4*3, 10).f32())))
	})
}

func TestConvOnEveryType(t *testing.T) {
	sweep(t, numberTypes, func(e *example, dt dtype.Type) {
		for _, groups := range []int{1, 2, 4} {
			c := convCase{2, 4, 4, groups, geometries[15], nil}
			x, w, bias := e.whole(-3, 3, c.Window.inputDims(2, 4)...), e.whole(-3, 3, c.filterDims()...), e.whole(-9, 9, 4)
			options := c.options()
			options.Bias = e.input(bias.as(dt))
			want := c.naive(x, w).apply(func(v float64, at []int) float64 { return v + bias.at(at[1]) })
			e.expect(e.Conv(e.input(x.as(dt), "batch", "channels", "height", "width"), e.Const(w.as(dt)), options),
				want.as(dt))
		}
	}, exactly)
}

type poolCase struct {
	Type            dtype.Type
	Batch, Channels int
	Window          geometry
	Ceil            bool
}

func (c poolCase) naive(x table, combine func(elements []float64, padded int) float64) table {
	return tabulate(c.Window.outputDims(c.Batch, c.Channels, c.Ceil), func(at []int) float64 {
		var elements []float64
		padded := 0
		c.Window.eachTap(at[2:], func(_, offset int) {
			if padded++; offset >= 0 {
				elements = append(elements, x.values[(at[0]*c.Channels+at[1])*product(x.dims[2:])+offset])
			}
		})
		return combine(elements, padded)
	})
}

func TestPools(t *testing.T) {
	var cases []poolCase
	for _, window := range geometries {
		for i, channels := range []int{1, 8, 19} {
			cases = append(cases, poolCase{dtype.F32, []int{2, 1, 1, 0}[len(cases)%4], channels, window, i == len(cases)%2})
		}
	}
	for _, dt := range numberTypes {
		cases = append(cases, poolCase{dt, 2, 3, square(8, 3, 2, 1), true})
	}
	sweep(t, cases, func(e *example, c poolCase) {
		// Padding would win over negative data.
		x := e.whole(-100, -1, c.Window.inputDims(c.Batch, c.Channels)...)
		if c.Type.IsFloat() && c.Batch > 0 && c.Channels > 1 {
			x.values[len(x.values)/3] = nan
		}
		options, v := c.Window.options(), e.input(x.as(c.Type), "batch")
		options.Ceil = c.Ceil
		e.expect(e.MaxPool(v, options), c.naive(x, func(s []float64, _ int) float64 { return slices.Max(s) }).as(c.Type))
		if c.Type.IsFloat() {
			e.expect(e.AveragePool(v, options), c.naive(x, func(s []float64, _ int) float64 { return mean(s) }).as(c.Type))
			options.CountPadding = true
			e.expect(e.AveragePool(v, options),
				c.naive(x, func(s []float64, n int) float64 { return sum(s) / float64(n) }).as(c.Type))
		}
	}, exactly) // the sums are exact, and so a mean rounds once
}
