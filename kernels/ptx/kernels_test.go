package ptx_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func TestMapLayouts(t *testing.T) {
	var cases []kernelCase
	for _, t := range []dtype.Type{dtype.I8, dtype.U16, f16, f32, dtype.I64} {
		for _, n := range []int{16, 18, 7} {
			cases = append(cases, kernelCase{fmt.Sprint(t, " ", n), "map", func(r *rig) graph.Value {
				row, column := r.in(t, free(n)), r.in(t, free(12), 1)
				turned, shifted := r.Transpose(r.in(t, free(n), free(12))), r.Slice(r.in(t, free(12), n+1), 1, 1, n+1, 1)
				y := r.Select(r.in(dtype.Bool, free(12), free(n)), r.Add(row, column), r.Mul(r.Flip(turned, 1), shifted))
				return r.Concat(1, y, r.Cast(r.Less(y, row), t))
			}})
		}
	}
	cases = append(cases, kernelCase{"always shorter than a vector", "map", func(r *rig) graph.Value {
		return r.Neg(r.Slice(r.in(f32, free(5)), 0, 0, 1, 1))
	}})
	runCases(t, wideDevice, append(cases, kernelCase{"sizes", "map", func(r *rig) graph.Value {
		n := r.in(f32, free(300)).Shape()[0]
		return r.Add(r.Iota(dtype.I64, n), r.ValueOf(n.Mul(shape.Fixed(-1<<33))))
	}}))
}

// spoilt returns rows of which the first few have NaNs and infinities.
func (r *rig) spoilt(t dtype.Type, rows, n int) graph.Value {
	values, _ := tensor.Data[float64](r.draw(dtype.F64, rows, n))
	values[n/2], values[n-1], values[n+n/3], values[3*n-1] = math.NaN(), math.NaN(), math.Inf(1), math.Inf(-1)
	return r.given(tensor.Of(values, rows, n).Cast(t), free(rows), free(n))
}

func TestReductions(t *testing.T) {
	var cases []kernelCase
	for _, op := range graph.ReduceOps() {
		add := func(name, uses string, x func(*rig) graph.Value, axes ...int) {
			cases = append(cases, kernelCase{fmt.Sprint(op, " ", name), uses, func(r *rig) graph.Value {
				return r.Reduce(op, x(r), axes...)
			}})
		}
		add("short", "reduce", func(r *rig) graph.Value { return r.spoilt(f32, 300, 5) }, 1)
		add("long", "reduce", func(r *rig) graph.Value { return r.spoilt(f16, 9, 100) }, 1)
		add("huge", "reduce reduce_parts", func(r *rig) graph.Value { return r.spoilt(f32, 4, 2100) }, 1)
		add("columns", "reduce reduce_parts", func(r *rig) graph.Value { return r.spoilt(dtype.F64, 1100, 3) }, 0)
		add("scattered axes", "reduce", func(r *rig) graph.Value {
			return r.Permute(r.in(dtype.I8, 3, free(4), 5, 6), 3, 1, 0, 2)
		}, 0, 2)
		add("everything", "reduce_parts", func(r *rig) graph.Value { return r.in(dtype.U64, free(70), 33) }, 0, 1)
	}
	runCases(t, wideDevice, cases)
}

func TestRows(t *testing.T) {
	var cases []kernelCase
	for _, op := range []ir.Op{
		ir.Softmax{}, ir.Softmax{Log: true}, ir.Normalize{Center: true, Epsilon: 1e-5}, ir.Normalize{Epsilon: 1e-6},
	} {
		for n, t := range map[int]dtype.Type{3: f32, 132: f16, 511: f32, 1028: f32, 4100: bf16} {
			cases = append(cases, kernelCase{fmt.Sprint(op, " ", n), ir.Name(op), func(r *rig) graph.Value {
				return r.Mul(r.apply(op, r.spoilt(t, 4, n)), r.in(t, free(n)))
			}})
		}
	}
	runCases(t, wideDevice, append(cases,
		kernelCase{"beyond the registers", "softmax", func(r *rig) graph.Value {
			return r.Mul(r.Softmax(r.in(f32, 1, 16388), 1), r.Scalar(f32, 16388))
		}},
		kernelCase{"far from zero", "layer_norm", func(r *rig) graph.Value {
			return r.LayerNorm(r.Add(r.in(f32, free(3), 300), r.Scalar(f32, 1e5)), graph.LayerNormOptions{})
		}}))
}

func TestPools(t *testing.T) {
	var cases []kernelCase
	for name, o := range map[string]graph.PoolOptions{
		"padded":   {Kernel: []int{3, 3}, Strides: []int{2, 2}, Padding: []int{1, 1}},
		"ceil":     {Kernel: []int{2, 3}, Ceil: true, Dilations: []int{2, 1}},
		"counting": {Kernel: []int{3, 4}, Ceil: true, Padding: []int{1, 1}, CountPadding: true},
		"large":    {Kernel: []int{9, 9}},
	} {
		cases = append(cases,
			kernelCase{"average " + name, "pool", func(r *rig) graph.Value {
				return r.AveragePool(r.in(f32, free(2), 4, free(9), 10), o)
			}},
			kernelCase{"max " + name, "pool", func(r *rig) graph.Value {
				return r.MaxPool(r.in(dtype.I8, 1, free(6), 9, free(10)), o)
			}})
	}
	runCases(t, wideDevice, cases)
}

func TestOrderAndIndices(t *testing.T) {
	var cases []kernelCase
	add := func(uses string, build func(*rig) graph.Value, name ...any) {
		cases = append(cases, kernelCase{fmt.Sprintln(name...), uses, build})
	}
	for _, n := range []int{1, 2, 33, 64, 70} {
		for axis := range 2 {
			add("merge", func(r *rig) graph.Value {
				sort := r.Sort
				if n%2 == 0 {
					sort = r.SortDescending
				}
				_, positions := sort(r.spoilt(f16, n+2, n), axis)
				return positions
			}, "sort", n, axis)
		}
	}
	for _, op := range []elem.BinaryOp{0, elem.Add, elem.Mul, elem.Min, elem.Max} {
		for count, uses := range map[int]string{0: "scatter", 9: "scatter", 70: "merge scatter"} {
			add(uses, func(r *rig) graph.Value {
				return r.apply(ir.Scatter{Axis: 1, Combine: op}, r.in(f16, 2, free(11), 3), r.indices(dtype.I32, free(count), 11),
					r.in(f16, 2, free(count), 3))
			}, "scatter", op, count)
		}
		for axis := 0; axis < 2 && op != 0; axis++ {
			add("cumulative", func(r *rig) graph.Value {
				return r.apply(ir.Cumulative{Op: op, Axis: axis}, r.spoilt(f32, 10, 70))
			}, op, axis)
			add("cumulative", func(r *rig) graph.Value {
				return r.apply(ir.Cumulative{Op: op, Axis: axis}, r.in(dtype.I16, 3, 33))
			}, op, axis, "i16")
		}
	}
	for axis := range 3 {
		add("gather", func(r *rig) graph.Value {
			return r.Gather(r.in(f32, free(8), 8, 8), r.indices(dtype.I64, free(5), 8), axis)
		}, "gather", axis)
	}
	runCases(t, wideDevice, cases)
}
