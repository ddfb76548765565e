package tests

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func mean(values []float64) float64 { return sum(values) / float64(len(values)) }

// firstExtreme relies on slices.Min and slices.Max passing NaN on, and on cmp.Compare finding it equal to itself.
func firstExtreme(extreme func([]float64) float64) func([]float64) float64 {
	return func(values []float64) float64 {
		want := extreme(values)
		return float64(slices.IndexFunc(values, func(v float64) bool { return cmp.Compare(v, want) == 0 }))
	}
}

var reducers = map[graph.ReduceOp]func([]float64) float64{
	graph.ReduceSum: sum, graph.ReduceMean: mean,
	graph.ReduceMin: slices.Min[[]float64], graph.ReduceMax: slices.Max[[]float64],
	graph.ArgMin: firstExtreme(slices.Min), graph.ArgMax: firstExtreme(slices.Max),
	graph.ReduceProd: func(values []float64) float64 {
		result := 1.0
		for _, v := range values {
			result *= v
		}
		return result
	},
}

// reduced applies f along some axes, which stay with size 1. No axes means all.
func (x table) reduced(axes []int, f func([]float64) float64) (kept table, dropped []int) {
	outer, inner := slices.Clone(x.dims), slices.Repeat([]int{1}, len(x.dims))
	for i, n := range x.dims {
		if len(axes) == 0 || slices.Contains(axes, i) || slices.Contains(axes, i-len(x.dims)) {
			outer[i], inner[i] = 1, n
		} else {
			dropped = append(dropped, n)
		}
	}
	return tabulate(outer, func(at []int) float64 {
		index := make([]int, len(at))
		return f(tabulate(inner, func(within []int) float64 {
			for i := range index {
				index[i] = at[i] + within[i]
			}
			return x.at(index...)
		}).values)
	}), dropped
}

type rowCase struct {
	Type       dtype.Type
	Dims, Axes []int
}

func (e *example) expectReduce(op graph.ReduceOp, c rowCase, x table) {
	kept, dropped := x.reduced(c.Axes, reducers[op])
	v, result := e.input(x.as(c.Type)), c.Type
	if op == graph.ArgMin || op == graph.ArgMax {
		result = dtype.I64
	}
	e.expect(e.Reduce(op, v, c.Axes...), kept.shaped(dropped...).as(result))
	e.expect(e.ReduceKeeping(op, v, c.Axes...), kept.as(result))
}

// rowCases returns rows of awkward lengths, along the last axis and along others.
func rowCases(types []dtype.Type) (cases []rowCase) {
	for _, n := range []int{1, 2, 7, 8, 9, 31, 32, 33, 65, 257, 1025, 4100} {
		cases = append(cases, rowCase{dtype.F32, []int{3, n}, []int{-1}}, rowCase{dtype.F32, []int{n, 3}, []int{0}})
	}
	cases = append(cases, rowCase{dtype.F32, []int{2, 5, 37}, []int{1}}, rowCase{dtype.F32, []int{700, 5}, []int{1}},
		rowCase{dtype.F32, []int{3, 1100}, []int{0}}, rowCase{dtype.F32, []int{0, 4}, []int{1}})
	for _, dt := range types {
		cases = append(cases, rowCase{dt, []int{2, 3, 5}, []int{2}}, rowCase{dt, []int{2, 6, 3}, []int{-2}})
	}
	return cases
}

func TestReductions(t *testing.T) {
	cases := append(rowCases(dtype.All()), rowCase{dtype.F32, nil, nil}, rowCase{dtype.F32, []int{9000}, nil})
	for _, axes := range [][]int{nil, {0, 1}, {2, 0}, {-1, 1}, {2, 3}, {0, 2, 3}} {
		cases = append(cases, rowCase{dtype.F32, []int{2, 9, 3, 4}, axes}, rowCase{dtype.I32, []int{2, 9, 3, 4}, axes})
	}
	sweep(t, cases, func(e *example, c rowCase) {
		for _, op := range graph.ReduceOps() {
			x := e.whole(-9, 5, c.Dims...)
			switch {
			case !op.Accepts(c.Type):
				continue
			case c.Type == dtype.Bool:
				x = e.whole(0, 1, c.Dims...)
			case op == graph.ReduceProd:
				x = x.apply(func(v float64, _ []int) float64 { return math.Copysign(1, v) })
				if len(x.values) > 0 {
					x.values[0], x.values[len(x.values)-1] = 2, 3
				}
			case c.Type.IsUnsigned():
				x = e.whole(0, 250, c.Dims...)
			}
			e.expectReduce(op, c, x)
			if n := len(x.values); c.Type.IsFloat() && n > 0 {
				x.values[e.random.IntN(n)], x.values[e.random.IntN(n)], x.values[n-1] = -inf, nan, nan
				e.expectReduce(op, c, x)
			}
		}
	})
}

func TestEmptyReductionsGiveTheIdentity(t *testing.T) {
	sweep(t, numberTypes, func(e *example, dt dtype.Type) {
		x := e.input(tensor.Zeros(dt, 0, 2), "n")
		// A cast from a float saturates, and makes NaN 0.
		both := func(v float64) *tensor.Tensor { return tensor.Of([]float64{v, v}).Cast(dt) }
		e.expect(e.ReduceSum(x, 0), both(0))
		e.expect(e.ReduceMean(x, 0), both(nan))
		e.expect(e.ReduceProd(x, 0), both(1))
		e.expect(e.ReduceMin(x, 0), both(inf))
		e.expect(e.ReduceMax(x, 0), both(-inf))
		e.expect(e.ArgMin(x, 1), tensor.Zeros(dtype.I64, 0))
		e.expect(e.ArgMax(x, 1), tensor.Zeros(dtype.I64, 0))
		e.expect(e.CumSum(x, 0), tensor.Zeros(dt, 0, 2))
	}, exactly)
}

func TestCumSumAndSort(t *testing.T) {
	cases := slices.DeleteFunc(rowCases(dtype.All()), func(c rowCase) bool { return slices.Max(c.Dims) > 300 })
	sweep(t, cases, func(e *example, c rowCase) {
		x, axis := e.whole(0, 1+8*int(truth(c.Type != dtype.Bool)), c.Dims...), (c.Axes[0]+len(c.Dims))%len(c.Dims)
		if c.Type != dtype.Bool {
			want := x.apply(func(_ float64, at []int) float64 { return sum(x.line(at, axis)[:at[axis]+1]) })
			e.expect(e.CumSum(e.input(x.as(c.Type)), c.Axes[0]), want.as(c.Type))
		}
		if c.Type.IsFloat() {
			x = x.apply(func(v float64, _ []int) float64 {
				return []float64{nan, -inf, -2, math.Copysign(0, -1), 0, 1, 1, 2.5, inf, -nan}[int(v)]
			})
		}
		for _, direction := range []float64{1, -1} {
			order := naiveOrder(x, axis, direction)
			sorted, positions := sortIn(e.Graph, direction < 0)(e.input(x.as(c.Type)), c.Axes[0])
			e.expect(positions, order.as(dtype.I64))
			e.expect(sorted, order.apply(func(i float64, at []int) float64 { return x.line(at, axis)[int(i)] }).as(c.Type))
		}
	}, exactly)
}

// naiveOrder puts each position after all those that must come before it.
func naiveOrder(x table, axis int, direction float64) table {
	order := x.apply(func(float64, []int) float64 { return -1 })
	eachIndex(x.dims, func(at []int) {
		own, rank := x.at(at...), 0
		for i, v := range x.line(at, axis) {
			tied := cmp.Compare(v, own) == 0
			if tied && i < at[axis] || !tied && (direction*v < direction*own || math.IsNaN(own)) {
				rank++
			}
		}
		offset := 0
		for i, n := range x.dims {
			offset = offset*n + at[i]
			if i == axis {
				offset += rank - at[i]
			}
		}
		order.values[offset] = float64(at[axis])
	})
	return order
}

func naiveLogSoftmax(x table, axes ...int) table {
	peak, _ := x.reduced(axes, func(values []float64) float64 { return slices.Max(append(values, -inf)) })
	x = x.apply(func(v float64, at []int) float64 { return v - peak.at(at...) })
	total, _ := x.each(math.Exp).reduced(axes, sum)
	return x.apply(func(v float64, at []int) float64 { return v - math.Log(total.at(at...)) })
}

func (x table) each(f func(float64) float64) table {
	return x.apply(func(v float64, _ []int) float64 { return f(v) })
}

func TestSoftmax(t *testing.T) {
	sweep(t, append(rowCases(floatTypes), rowCase{dtype.F32, []int{2, 0}, []int{1}}), func(e *example, c rowCase) {
		plain := e.whole(-40, 40, c.Dims...).each(func(v float64) float64 { return v / 8 })
		hard := []table{plain, e.whole(-120, -100, c.Dims...), e.whole(-120, 120, c.Dims...)}
		for _, special := range []float64{-inf, inf, nan} {
			x := plain.each(func(v float64) float64 { return v })
			for i := range len(x.values) / 2 {
				x.values[i] = -inf
			}
			if n := len(x.values); n > 0 {
				x.values[n-1] = special
			}
			hard = append(hard, x)
		}
		for _, x := range hard {
			v, want := e.input(x.as(c.Type)), naiveLogSoftmax(x, c.Axes...)
			e.expect(e.LogSoftmax(v, c.Axes[0]), want.as(c.Type))
			// Scaling up holds the small weights of long rows to the relative tolerance.
			scaled := e.Mul(e.Softmax(v, c.Axes[0]), e.Scalar(c.Type, 64))
			e.expect(scaled, want.each(func(v float64) float64 { return 64 * math.Exp(v) }).as(c.Type))
		}
	})
}

func naiveLayerNorm(x table, epsilon float64, axes ...int) table {
	centre, _ := x.reduced(axes, mean)
	x = x.apply(func(v float64, at []int) float64 { return v - centre.at(at...) })
	variance, _ := x.each(func(v float64) float64 { return v * v }).reduced(axes, mean)
	return x.apply(func(v float64, at []int) float64 { return v / math.Sqrt(variance.at(at...)+epsilon) })
}

func TestLayerNorm(t *testing.T) {
	sweep(t, rowCases(floatTypes), func(e *example, c rowCase) {
		last := c.Dims[len(c.Dims)-1]
		x, scale, bias := e.whole(-20, 20, c.Dims...), e.whole(-1, 1, last), e.whole(-1, 1, last)
		v, plain := e.input(x.as(c.Type), "batch"), naiveLayerNorm(x, 1e-5, -1)
		e.expect(e.LayerNorm(v, graph.LayerNormOptions{}), plain.as(c.Type))
		e.expect(e.LayerNorm(v, graph.LayerNormOptions{Axes: 2, Epsilon: 30}), naiveLayerNorm(x, 30, -1, -2).as(c.Type))
		e.expect(e.LayerNorm(v, graph.LayerNormOptions{Epsilon: 2, Scale: e.Const(scale.as(c.Type)),
			Bias: e.input(bias.as(c.Type))}),
			naiveLayerNorm(x, 2, -1).apply(func(v float64, at []int) float64 {
				return v*scale.at(at...) + bias.at(at...)
			}).as(c.Type))
		e.expect(e.LayerNorm(v, graph.LayerNormOptions{Bias: e.Scalar(c.Type, 3)}),
			plain.each(func(v float64) float64 { return v + 3 }).as(c.Type))
	})
}

// The mean square less the squared mean would cancel to nothing here. Rounding the mean itself costs 3e-5.
func TestLayerNormWithLargeMean(t *testing.T) {
	sweep(t, []int{5, 64, 100, 1030}, func(e *example, n int) {
		x := e.whole(996, 1004, 3, n)
		copy(x.values, e.whole(1000, 1000, n).values)
		e.expect(e.LayerNorm(e.input(x.f32()), graph.LayerNormOptions{Epsilon: 0.5}), naiveLayerNorm(x, 0.5, -1).f32())
	}, kntest.WithTolerance(1e-4, 1e-4))
}

type attentionCase struct {
	Type                                dtype.Type
	KeyHeads, Queries, Keys, Depth, Out int
	Mask                                string
}

var masks = map[string]func(query, key, keys int) float64{
	"causal":      func(query, key, _ int) float64 { return math.Log(truth(key <= query)) },
	"late keys":   func(query, key, keys int) float64 { return math.Log(truth(key >= keys-1-query%3*keys/8)) },
	"hidden rows": func(query, key, _ int) float64 { return math.Log(truth(query%3 != 0 && key%2 == 0)) },
	"lowest":      func(_, key, _ int) float64 { return -math.MaxFloat32 * truth(key%3 == 1) },
	"bias":        func(query, key, _ int) float64 { return -math.Abs(float64(query-key)) / 4 },
}

func TestAttention(t *testing.T) {
	var cases []attentionCase
	for _, mask := range []string{"", "causal", "late keys", "hidden rows", "lowest", "bias"} {
		for _, c := range [][4]int{
			{1, 1, 1, 1}, {1, 70, 16, 16}, {7, 7, 5, 3}, {13, 17, 8, 17}, {3, 300, 8, 8}, {35, 33, 32, 32}, {2, 5, 70, 130},
			{3, 0, 4, 4}, {0, 3, 4, 4}, {3, 4, 0, 2}, {9, 300, 8, 8}, {9, 5, 70, 130},
		} {
			cases = append(cases, attentionCase{dtype.F32, 1 + len(cases)%3%2, c[0], c[1], c[2], c[3], mask})
		}
	}
	for _, dt := range floatTypes {
		cases = append(cases, attentionCase{dt, 2, 5, 6, 4, 3, "hidden rows"})
	}
	sweep(t, cases, func(e *example, c attentionCase) {
		const batch, heads = 2, 2
		// Heads lie within the tokens, as they do after a projection.
		split := func(heads, tokens, depth int) (table, graph.Value) {
			x := e.whole(-16, 16, batch, tokens, heads, depth).each(func(v float64) float64 { return v / 8 })
			moved := tabulate([]int{batch, heads, tokens, depth},
				func(at []int) float64 { return x.at(at[0], at[2], at[1], at[3]) })
			return moved, e.Permute(e.input(x.as(c.Type), "batch"), 0, 2, 1, 3)
		}
		q, queries := split(heads, c.Queries, c.Depth)
		k, keys := split(c.KeyHeads, c.Keys, c.Depth)
		v, values := split(c.KeyHeads, c.Keys, c.Out)
		scores := naiveMatMul(q, k.transposed()).each(func(s float64) float64 {
			return s / math.Sqrt(float64(max(c.Depth, 1)))
		})
		var options graph.AttentionOptions
		if c.Mask != "" {
			mask := tabulate([]int{c.Queries, c.Keys},
				func(at []int) float64 { return masks[c.Mask](at[0], at[1], c.Keys) })
			scores = scores.apply(func(s float64, at []int) float64 { return s + mask.at(at...) })
			options.Mask = e.operand(mask.as(c.Type), c.Keys%2 == 0)
		}
		weights := naiveLogSoftmax(scores, -1).each(func(w float64) float64 {
			if math.IsNaN(w) {
				return 0
			}
			return math.Exp(w)
		})
		want := naiveMatMul(weights, v)
		merged := tabulate([]int{batch, c.Queries, heads, c.Out},
			func(at []int) float64 { return want.at(at[0], at[2], at[1], at[3]) })
		result := e.Permute(e.Attention(queries, keys, values, options), 0, 2, 1, 3)
		e.expect(e.Reshape(result, shape.Of("batch", c.Queries, heads*c.Out)),
			merged.shaped(batch, c.Queries, heads*c.Out).as(c.Type))
	})
}
