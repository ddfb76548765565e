package cpu_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// attentionSizes describe heads that each have their own keys, and are each read by so many sharing heads of queries.
type attentionSizes struct{ heads, sharing, queries, keys, depth, out int }

func (s attentionSizes) draw(d drawer) kn.Tensors {
	return kn.Tensors{
		"q": d.floats(s.heads, s.sharing, s.queries, s.depth), "mask": d.floats(s.sharing, s.queries, s.keys),
		"k": d.floats(s.heads, 1, s.keys, s.depth), "v": d.floats(s.heads, 1, s.keys, s.out),
	}
}

func declare(g *graph.Graph, inputs kn.Tensors) (q, k, v, mask graph.Value) {
	input := func(name string) graph.Value { return g.Input(name, dtype.F32, shape.FromInts(inputs[name].Dims())) }
	return input("q"), input("k"), input("v"), input("mask")
}

func (s attentionSizes) compile(t testing.TB, inputs kn.Tensors, threads int) *kn.Model {
	g := graph.New()
	q, k, v, mask := declare(g, inputs)
	g.Output("y", g.Attention(q, k, v, graph.AttentionOptions{Mask: mask}))
	m, err := kn.Compile(g, kn.WithBackend(cpu.New(cpu.WithThreads(threads))))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

func TestAttentionOfFewQueries(t *testing.T) {
	for _, s := range []attentionSizes{
		{1, 1, 1, 3, 5, 2}, {2, 4, 1, 256, 16, 8}, {2, 3, 1, 257, 9, 17}, {1, 19, 2, 300, 4, 3}, {2, 1, 5, 530, 6, 5}, {1, 2, 1, 270, 1, 1},
	} {
		t.Run(fmt.Sprint(s), func(t *testing.T) {
			d, g := newDrawer(), graph.New()
			inputs := s.draw(d)
			q, k, v, mask := declare(g, inputs)
			transposed := func(name string, dims ...int) graph.Value {
				inputs[name] = d.floats(dims...)
				return g.Transpose(g.Input(name, dtype.F32, shape.FromInts(dims)))
			}
			g.Output("rows", g.Attention(q, k, v, graph.AttentionOptions{Mask: mask}))
			g.Output("columns", g.Attention(q, transposed("kt", s.heads, 1, s.depth, s.keys), transposed("vt", s.heads, 1, s.out, s.keys),
				graph.AttentionOptions{Mask: transposed("mt", s.keys, s.queries)}))
			g.Output("backwards", g.Attention(q, g.Flip(k, 2), v, graph.AttentionOptions{}))
			g.Output("own values", g.Attention(q, k, transposed("vs", s.heads, s.sharing, s.out, s.keys), graph.AttentionOptions{}))
			testAll(t, g, inputs)
		})
	}
}

// Long rows of scores are taken in spans, and what is odd about one span must count for the whole row.
func TestAttentionOfFewQueriesKeepsTheRulesForNaN(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	fill := func(x []float32, v float32) {
		for i := range x {
			x[i] = v
		}
	}
	for name, spoil := range map[string]func(k, v, mask []float32){
		"all hidden":                        func(_, _, mask []float32) { fill(mask, -inf) },
		"the start hidden":                  func(_, _, mask []float32) { fill(mask[:len(mask)-2], -inf) },
		"the end hidden":                    func(_, _, mask []float32) { fill(mask[1:], -inf) },
		"all at the lowest":                 func(_, _, mask []float32) { fill(mask, -math.MaxFloat32) },
		"an infinite score":                 func(_, _, mask []float32) { mask[len(mask)-1] = inf },
		"a NaN key":                         func(k, _, _ []float32) { k[len(k)-1] = nan },
		"a hidden NaN key":                  func(k, _, mask []float32) { k[0] = nan; fill(mask[:len(mask)-2], -inf) },
		"a hidden NaN value":                func(_, v, mask []float32) { v[0] = nan; fill(mask[:len(mask)-2], -inf) },
		"an infinite value":                 func(_, v, _ []float32) { v[1] = inf },
		"all hidden, and an infinite value": func(_, v, mask []float32) { v[1] = inf; fill(mask, -inf) },
		"huge values, far down":             func(_, v, mask []float32) { fill(v[:len(v)/2], 1e38); fill(mask[:len(mask)-2], -1e4) },
	} {
		for _, keys := range []int{10, 600} {
			t.Run(fmt.Sprint(name, keys), func(t *testing.T) {
				inputs, g := attentionSizes{1, 2, 1, keys, 4, 3}.draw(newDrawer()), graph.New()
				data := func(name string) []float32 { return ir.Must(tensor.Data[float32](inputs[name])) }
				spoil(data("k"), data("v"), data("mask")[:keys]) // the second head keeps its mask
				q, k, v, mask := declare(g, inputs)
				g.Output("zeros", g.Attention(q, k, v, graph.AttentionOptions{Mask: mask}))
				g.Output("NaN", g.MatMul(g.Softmax(g.Add(g.MatMul(q, g.Transpose(k)), mask), -1), v))
				testAll(t, g, inputs)
			})
		}
	}
}

func TestAttentionOfFewQueriesIsTheSameOnAnyThreads(t *testing.T) {
	s := attentionSizes{1, 4, 1, 3000, 32, 32}
	inputs := s.draw(newDrawer())
	var results []*tensor.Tensor
	for _, threads := range []int{1, 5} {
		out, err := s.compile(t, inputs, threads).Run(t.Context(), inputs)
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, out["y"])
	}
	if err := compare.Tensors(results[0], results[1], compare.Tolerance{}); err != nil {
		t.Error(err)
	}
}

// BenchmarkAttention has sizes on either side of the choice between packing the keys and reading them in place.
func BenchmarkAttention(b *testing.B) {
	for _, s := range []attentionSizes{
		{96, 1, 1, 1000, 64, 64}, {12, 1, 1, 1000, 64, 64}, {12, 1, 8, 1000, 64, 64}, {12, 1, 9, 1000, 64, 64},
		{2, 4, 1, 1000, 64, 64}, {2, 4, 4, 1000, 64, 64}, {2, 4, 5, 1000, 64, 64},
		{1, 32, 2, 1000, 128, 128}, {1, 32, 3, 1000, 128, 128}, {12, 1, 8, 8, 32, 32}, {12, 1, 9, 9, 32, 32},
	} {
		b.Run(fmt.Sprint(s), func(b *testing.B) {
			inputs, outputs := s.draw(newDrawer()), kn.Tensors{}
			m := s.compile(b, inputs, 1)
			b.SetBytes(int64(4 * s.heads * s.keys * (s.depth + s.out)))
			for b.Loop() {
				if err := m.RunInto(b.Context(), inputs, outputs); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
