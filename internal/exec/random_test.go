package exec

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A step adds vectors of i64 to those so far, both as nodes of a graph and in plain Go.
type step struct {
	build func(b *ir.Builder, all []*ir.Value) []*ir.Value
	run   func(all [][]int64) [][]int64
}

func sumOf(x []int64) (sum int64) {
	for _, n := range x {
		sum += n
	}
	return sum
}

// residue is a number in [0, 3) that depends on every element.
func residue(x []int64) int { return int((sumOf(x)%3 + 3) % 3) }

func buildResidue(b *ir.Builder, x *ir.Value) *ir.Value {
	return b.Binary(elem.Mod, b.Reduce(elem.ReduceSum, x, 0), b.Like(x, 3))
}

func plainStep(random *rand.Rand, count int) step {
	const longest = 6
	i, j, c := random.IntN(count), count-1-random.IntN(min(count, 3)), random.Int64N(9)
	kinds := []struct {
		build func(b *ir.Builder, x, y *ir.Value) *ir.Value
		run   func(x, y []int64) []int64
	}{{
		func(b *ir.Builder, _, _ *ir.Value) *ir.Value { return b.Const(array.Of([]int64{c, 1}, 2)) },
		func(_, _ []int64) []int64 { return []int64{c, 1} },
	}, {
		func(b *ir.Builder, _, y *ir.Value) *ir.Value { return b.Unsqueeze(b.Dim(y.Size(0)), 0) },
		func(_, y []int64) []int64 { return []int64{int64(len(y))} },
	}, {
		func(b *ir.Builder, _, y *ir.Value) *ir.Value { return b.Flip(y, 0) },
		func(_, y []int64) []int64 { y = slices.Clone(y); slices.Reverse(y); return y },
	}, {
		func(b *ir.Builder, x, y *ir.Value) *ir.Value {
			return b.Slice(b.Concat(0, x, y), 0, shape.Size{}, shape.Fixed(longest), 1)
		},
		func(x, y []int64) []int64 { return slices.Concat(x, y)[:min(len(x)+len(y), longest)] },
	}, {
		func(b *ir.Builder, x, y *ir.Value) *ir.Value { return b.Add(x, b.Reduce(elem.ReduceSum, y, 0)) },
		func(x, y []int64) (sums []int64) {
			for _, n := range x {
				sums = append(sums, n+sumOf(y))
			}
			return sums
		},
	}, {
		func(b *ir.Builder, x, y *ir.Value) *ir.Value {
			return b.Narrow(x, 0, shape.Size{}, b.Bind(buildResidue(b, y)).Min(x.Size(0)))
		},
		func(x, y []int64) []int64 { return x[:min(residue(y), len(x))] },
	}}
	kind := kinds[random.IntN(len(kinds))]
	return step{
		func(b *ir.Builder, all []*ir.Value) []*ir.Value { return []*ir.Value{kind.build(b, all[i], all[j])} },
		func(all [][]int64) [][]int64 { return [][]int64{kind.run(all[i], all[j])} },
	}
}

// block is a few steps. It gives some of the vectors, its own or earlier ones.
func block(random *rand.Rand, count, results, depth int) step {
	var steps []step
	for range random.IntN(3 + 2*depth) {
		switch kind := random.IntN(5); {
		case depth > 0 && kind == 0:
			steps, count = append(steps, branchStep(random, count, depth-1)), count+2
		case depth > 0 && kind == 1:
			steps, count = append(steps, loopStep(random, count, depth-1)), count+3
		default:
			steps, count = append(steps, plainStep(random, count)), count+1
		}
	}
	picks := make([]int, results)
	for i := range picks {
		picks[i] = count - 1 - random.IntN(min(count, 5))
	}
	return step{func(b *ir.Builder, all []*ir.Value) []*ir.Value {
		for _, s := range steps {
			all = slices.Concat(all, s.build(b, all))
		}
		return array.Pick(all, picks)
	}, func(all [][]int64) [][]int64 {
		for _, s := range steps {
			all = slices.Concat(all, s.run(all))
		}
		return array.Pick(all, picks)
	}}
}

func branchStep(random *rand.Rand, count, depth int) step {
	by, then, otherwise := random.IntN(count), block(random, count, 2, depth), block(random, count, 2, depth)
	return step{func(b *ir.Builder, all []*ir.Value) []*ir.Value {
		trace := func(s step) *ir.Region { return b.Trace(nil, func([]*ir.Value) []*ir.Value { return s.build(b, all) }) }
		return b.If(b.Cast(buildResidue(b, all[by]), dtype.Bool), trace(then), trace(otherwise))
	}, func(all [][]int64) [][]int64 {
		if residue(all[by]) != 0 {
			return then.run(all)
		}
		return otherwise.run(all)
	}}
}

// loopStep carries two vectors, and stacks the sum of a third.
func loopStep(random *rand.Rand, count, depth int) step {
	by, initial, body := random.IntN(count), []int{random.IntN(count), count - 1}, block(random, count+2, 3, depth)
	return step{func(b *ir.Builder, all []*ir.Value) []*ir.Value {
		spec := ir.LoopSpec{Trips: b.Bind(buildResidue(b, all[by])).Mul(shape.Fixed(2)), Carried: array.Pick(all, initial)}
		return b.Loop(spec, func(index *ir.Value, carried, _ []*ir.Value) []*ir.Value {
			results := body.build(b, slices.Concat(all, carried))
			return append(results[:2], b.Add(b.Reduce(elem.ReduceSum, results[2], 0), index))
		})
	}, func(all [][]int64) [][]int64 {
		carried, sums := array.Pick(all, initial), []int64{}
		for index := range 2 * residue(all[by]) {
			results := body.run(slices.Concat(all, carried))
			carried, sums = results[:2], append(sums, sumOf(results[2])+int64(index))
		}
		return append(carried, sums)
	}}
}

func TestRandomControlFlow(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		program := block(random, 2, 3, 3)
		e := compile(t, func(b *ir.Builder) {
			var callee ir.Builder
			params := []*ir.Value{input(&callee, "x", dtype.I64, "m"), input(&callee, "y", dtype.I64, "n")}
			for _, v := range program.build(&callee, params) {
				callee.Output("", v)
			}
			g, args := callee.Graph(), []*ir.Value{input(b, "x", dtype.I64, "n"), input(b, "y", dtype.I64, 2)}
			for _, v := range b.Call(ir.Rewrite(g, nil), args) {
				b.Output("", v)
			}
		})
		for n := range 4 {
			x, y := []int64{random.Int64N(9), 2, 4}[:n], []int64{random.Int64N(9), 1}
			outputs := make([]array.Array, 3)
			if err := e.Run(t.Context(), []array.Array{array.Of(x, n), array.Of(y, 2)}, outputs); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for i, want := range program.run([][]int64{x, y}) {
				if got := elem.As[int64](outputs[i].Bytes()); !slices.Equal(got, want) {
					t.Fatalf("seed %d, x=%v, y=%v: output %d is %v, not %v", seed, x, y, i, got, want)
				}
			}
		}
	}
}
