package tests

import (
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
)

// A mover checks operations on the matrix 0 1 2 / 3 4 5 of one type, against results written out by hand.
type mover struct {
	*example
	dt dtype.Type
	x  graph.Value
}

func (m mover) gives(v graph.Value, dims []int, values ...float64) {
	m.expect(v, table{dims, values}.as(m.dt))
}

func onEveryType(t *testing.T, types []dtype.Type, build func(m mover)) {
	for _, kind := range []string{"fixed", "symbolic", "constant"} {
		t.Run(kind, func(t *testing.T) {
			sweep(t, types, func(e *example, dt dtype.Type) {
				data := vector(0, 1, 2, 3, 4, 5).shaped(2, 3).as(dt)
				if kind == "symbolic" {
					build(mover{e, dt, e.input(data, "rows", "columns")})
				} else {
					build(mover{e, dt, e.operand(data, kind == "constant")})
				}
			}, exactly)
		})
	}
}

func TestViews(t *testing.T) {
	onEveryType(t, dtype.All(), func(m mover) {
		x, two := m.x, shape.Fixed(2)
		m.gives(x, []int{2, 3}, 0, 1, 2, 3, 4, 5)
		m.gives(x, []int{2, 3}, 0, 1, 2, 3, 4, 5)
		m.gives(m.Reshape(x, shape.Of(-1, 2)), []int{3, 2}, 0, 1, 2, 3, 4, 5)
		m.gives(m.Flatten(m.Transpose(x), 0), []int{6}, 0, 3, 1, 4, 2, 5)
		m.gives(m.Permute(m.Unsqueeze(x, -1, 0), 2, -1, 1, 0), []int{3, 1, 2, 1}, 0, 3, 1, 4, 2, 5)
		m.gives(m.Squeeze(m.Slice(x, 0, -1, graph.End, 1), 0), []int{3}, 3, 4, 5)
		m.gives(m.Slice(x, 1, 0, graph.End, 2), []int{2, 2}, 0, 2, 3, 5)
		m.gives(m.Slice(x, -1, 99, -graph.End, -2), []int{2, 2}, 2, 0, 5, 3)
		m.gives(m.Slice(x, 1, 1, 99, graph.End), []int{2, 1}, 1, 4)
		m.gives(m.Slice(x, 1, 2, 1, 1), []int{2, 0})
		m.gives(m.Narrow(x, 1, x.Shape()[1].Sub(two), two), []int{2, 2}, 1, 2, 4, 5)
		m.gives(m.Flip(m.Flip(x, 0), -1), []int{2, 3}, 5, 4, 3, 2, 1, 0)
		m.gives(m.Broadcast(m.Narrow(x, 1, shape.Fixed(1), shape.Fixed(1)), shape.Of(2, 2, 2)), []int{2, 2, 2},
			1, 1, 4, 4, 1, 1, 4, 4)
		m.gives(m.Repeat(x, 1, two), []int{2, 6}, 0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5)
		m.gives(m.RepeatEach(x, 1, x.Shape()[0]), []int{2, 6}, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5)
		m.gives(m.Repeat(x, 0, shape.Fixed(0)), []int{0, 3})
		scalar := m.Reshape(m.Slice(m.Flatten(x, 0), 0, 4, 5, 1), nil)
		m.gives(scalar, nil, 4)
		m.gives(m.Flatten(scalar, 0), []int{1}, 4)
		m.gives(m.Iota(m.dt, x.Shape()[1]), []int{3}, 0, 1, 2)
		m.gives(m.Iota(m.dt, shape.Fixed(0)), []int{0})
		m.gives(m.Cast(m.ValueOf(x.Shape().Count()), m.dt), nil, 6)
		m.gives(m.Select(m.Const(vector(1, 0, 1).as(dtype.Bool)), x, scalar), []int{2, 3}, 0, 4, 2, 3, 4, 5)
	})
}

func TestConcatAndPad(t *testing.T) {
	onEveryType(t, dtype.All(), func(m mover) {
		x, nothing := m.x, m.Slice(m.x, 1, 0, 0, 1)
		m.gives(m.Concat(0, x, m.Flip(x, 1)), []int{4, 3}, 0, 1, 2, 3, 4, 5, 2, 1, 0, 5, 4, 3)
		m.gives(m.Concat(-1, nothing, x, nothing, m.Slice(x, 1, 0, 1, 1)), []int{2, 4}, 0, 1, 2, 0, 3, 4, 5, 3)
		m.gives(m.Concat(1, nothing, nothing), []int{2, 0})
		m.gives(m.Pad(x, graph.PadOptions{Before: []int{1, -1}, After: []int{0, 1}, Value: 7}), []int{3, 3},
			7, 7, 7, 1, 2, 7, 4, 5, 7)
		m.gives(m.Pad(nothing, graph.PadOptions{After: []int{0, 1}, Value: 7}), []int{2, 1}, 7, 7)
		row := func(mode graph.PadMode) graph.Value {
			return m.Pad(x, graph.PadOptions{Before: []int{0, 2}, After: []int{-1, 4}, Mode: mode})
		}
		m.gives(row(graph.PadEdge), []int{1, 9}, 0, 0, 0, 1, 2, 2, 2, 2, 2)
		m.gives(row(graph.PadReflect), []int{1, 9}, 2, 1, 0, 1, 2, 1, 0, 1, 2)
		m.gives(row(graph.PadWrap), []int{1, 9}, 1, 2, 0, 1, 2, 0, 1, 2, 0)
	})
}

func TestGatherAndScatter(t *testing.T) {
	onEveryType(t, dtype.All(), func(m mover) {
		x := m.x
		twice := m.input(vector(2, 0, -1).as(dtype.I64))
		m.gives(m.Gather(x, m.input(vector(-3, 2, 1, 1).shaped(2, 2).as(dtype.I32)), 1), []int{2, 2, 2},
			0, 2, 1, 1, 3, 5, 4, 4)
		m.gives(m.Gather(x, m.Scalar(dtype.I64, -1), -2), []int{3}, 3, 4, 5)
		m.gives(m.Gather(m.Transpose(x), twice, 0), []int{3, 2}, 2, 5, 0, 3, 2, 5)
		m.gives(m.Gather(x, m.input(vector().as(dtype.I64)), 0), []int{0, 3})
		updates := m.input(vector(9, 1, 0).as(m.dt))
		scatter := func(combine graph.BinaryOp) graph.Value {
			return m.Scatter(x, twice, updates, graph.ScatterOptions{Axis: -1, Combine: combine})
		}
		m.gives(scatter(0), []int{2, 3}, 1, 1, 0, 1, 4, 0)
		m.gives(m.Scatter(x, m.Scalar(dtype.I32, 0), updates, graph.ScatterOptions{}), []int{2, 3}, 9, 1, 0, 3, 4, 5)
		m.gives(m.Scatter(x, m.input(vector().as(dtype.I64)), updates, graph.ScatterOptions{}), []int{2, 3},
			0, 1, 2, 3, 4, 5)
		m.gives(x, []int{2, 3}, 0, 1, 2, 3, 4, 5)
		if m.dt != dtype.Bool {
			m.gives(scatter(graph.Add), []int{2, 3}, 1, 1, 11, 4, 4, 14)
			m.gives(scatter(graph.Mul), []int{2, 3}, 0, 1, 0, 3, 4, 0)
			m.gives(scatter(graph.Min), []int{2, 3}, 0, 1, 0, 1, 4, 0)
			m.gives(scatter(graph.Max), []int{2, 3}, 1, 1, 9, 3, 4, 9)
		}
	})
}

func TestScatterAppliesDuplicatesInOrder(t *testing.T) {
	const count = 3000
	e := newExample(1)
	indices, updates := e.whole(0, 4, count), e.uniform(1, count)
	last, total := make([]float64, 5), make([]float64, 5)
	for i, index := range indices.values {
		last[int(index)] = updates.values[i]
		total[int(index)] = float64(float32(total[int(index)] + updates.values[i]))
	}
	x, at, v := e.input(e.whole(0, 0, 5).f32()), e.input(indices.as(dtype.I32)), e.input(updates.f32())
	e.expect(e.Scatter(x, at, v, graph.ScatterOptions{}), vector(last...).f32())
	e.expect(e.Scatter(x, at, v, graph.ScatterOptions{Combine: graph.Add}), vector(total...).f32())
	e.check(t, exactly)
}

// Transposing kernels work in blocks.
func TestLargePermutations(t *testing.T) {
	type permutation struct{ Dims, Order []int }
	sweep(t, []permutation{
		{[]int{8, 8}, []int{1, 0}}, {[]int{33, 70}, []int{1, 0}}, {[]int{3, 1100}, []int{1, 0}},
		{[]int{190, 190}, []int{1, 0}},
		{[]int{2, 17, 5, 9}, []int{0, 2, 3, 1}}, {[]int{2, 9, 3, 16}, []int{0, 2, 1, 3}},
		{[]int{2, 3, 2, 3, 2, 3}, []int{5, 3, 1, 4, 2, 0}},
	}, func(e *example, c permutation) {
		x, dims, from := e.whole(0, 99, c.Dims...), slices.Clone(c.Dims), slices.Clone(c.Dims)
		for i, axis := range c.Order {
			dims[i] = c.Dims[axis]
		}
		want := tabulate(dims, func(at []int) float64 {
			for i, axis := range c.Order {
				from[axis] = at[i]
			}
			return x.at(from...)
		})
		for _, dt := range []dtype.Type{dtype.U8, dtype.F16, dtype.F32, dtype.I64} {
			e.expect(e.Permute(e.input(x.as(dt)), c.Order...), want.as(dt))
			e.expect(e.Abs(e.Permute(e.input(x.as(dt)), c.Order...)), want.as(dt))
		}
	}, exactly)
}

func TestCallBindsSymbolsAfresh(t *testing.T) {
	callee := graph.New()
	rows := callee.Input("rows", dtype.F32, shape.Of("n", "m"))
	callee.Output("sums", callee.ReduceSum(rows, 1))
	callee.Output("count", callee.ValueOf(shape.Symbol("n")))

	e := newExample(1)
	x := e.input(vector(0, 1, 2, 3, 4, 5).shaped(2, 3).f32(), "m", "n")
	first, second := e.Call(callee, x), e.Call(callee, e.Transpose(x))
	e.expect(first[0], vector(3, 12).f32())
	e.expect(first[1], vector(2).shaped().as(dtype.I64))
	e.expect(second[0], vector(3, 5, 7).f32())
	e.expect(second[1], vector(3).shaped().as(dtype.I64))
	e.check(t, exactly)
}

// A backend that works in place or reuses buffers must not overwrite what a view or an output still needs.
func TestValuesOutliveReuse(t *testing.T) {
	e := newExample(1)
	x, w := e.whole(-3, 3, 6, 6), e.whole(-3, 3, 6, 6)
	v, weights := e.input(x.f32()), e.Const(w.f32())
	base, want := e.MatMul(v, weights), naiveMatMul(x, w)
	changed := e.MatMul(e.Relu(e.Transpose(base)), weights)
	wantChanged := naiveMatMul(want.transposed().each(func(v float64) float64 { return max(v, 0) }), w)
	e.expect(e.Add(changed, base), wantChanged.apply(func(v float64, at []int) float64 { return v + want.at(at...) }).f32())

	square := e.MatMul(v, v)
	want = naiveMatMul(x, x)
	e.expect(e.ReduceSum(e.Sub(square, e.Transpose(square))), vector(0).shaped().f32())
	shifted := e.MatMul(e.Add(e.MatMul(weights, v), v), v)
	e.expect(e.Concat(0, shifted, shifted), table{[]int{12, 6}, slices.Repeat(
		naiveMatMul(naiveMatMul(w, x).apply(func(v float64, at []int) float64 { return v + x.at(at...) }), x).values,
		2)}.f32())
	e.expect(e.Add(e.MatMul(square, weights), square),
		naiveMatMul(want, w).apply(func(v float64, at []int) float64 { return v + want.at(at...) }).f32())
	e.expect(weights, w.f32())
	e.check(t, exactly)
}
