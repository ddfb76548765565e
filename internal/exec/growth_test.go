package exec

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
)

// Each link of a chain feeds a stage or a formula of its own, which must not make the whole chain again.
func TestStagesAlongAChainTakeLinearWork(t *testing.T) {
	one := shape.Fixed(1)
	for name, c := range map[string]struct {
		start func(b *ir.Builder, x *ir.Value) *ir.Value
		link  func(b *ir.Builder, v *ir.Value) (next, term *ir.Value)
		sum   func(links int) int
	}{
		"views": {
			func(_ *ir.Builder, x *ir.Value) *ir.Value { return x },
			func(b *ir.Builder, v *ir.Value) (next, term *ir.Value) {
				v = b.Apply(ir.Slice{Start: one, Count: shape.Fixed(2), Step: -1}, v)
				return v, b.Narrow(v, 0, shape.Size{}, one)
			},
			func(links int) int { return links / 2 * (3 + 5) },
		},
		"constants": {
			func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Like(x, 0) },
			func(b *ir.Builder, v *ir.Value) (next, term *ir.Value) {
				v = b.Add(v, b.Like(v, 1))
				return v, v
			},
			func(links int) int { return links * (links + 1) / 2 },
		},
		"sizes": {
			func(b *ir.Builder, x *ir.Value) *ir.Value { return b.Dim(x.Shape[0]) },
			func(b *ir.Builder, v *ir.Value) (next, term *ir.Value) {
				v = b.Add(v, b.Like(v, 1))
				return v, b.Cast(b.Dim(b.Bind(v)), dtype.F32)
			},
			func(links int) int { return 2*links + links*(links+1)/2 },
		},
	} {
		nodes := func(links int) (count int) {
			var b ir.Builder
			x := input(&b, "x", dtype.F32, "n")
			v, sum := c.start(&b, x), b.Reshape(b.Like(x, 0), shape.Of(1))
			for range links {
				var term *ir.Value
				v, term = c.link(&b, v)
				add := func([]*ir.Value) []*ir.Value { return []*ir.Value{b.Add(sum, term)} }
				sum = b.If(b.Binary(elem.Equal, sum, sum), b.Trace(nil, add), b.Trace(nil, add))[0]
			}
			b.Output("y", sum)
			e, err := Compile(b.Graph(), Options{Engine: backend.EngineOf(ref.New()), Unoptimized: true})
			if err != nil {
				t.Fatal(name, err)
			}
			expect(t, e, []float32{float32(c.sum(links))}, array.Of([]float32{3, 5}, 2))
			for _, s := range e.stages {
				for _, f := range s.formulas {
					count += len(f.program.Kernels())
				}
			}
			return count + len(e.Kernels())
		}
		if short, long := nodes(150), nodes(450); long > 4*short {
			t.Errorf("%s: three times the links take %d nodes, from %d", name, long, short)
		}
	}
}

func TestOverlapsAmongManyArguments(t *testing.T) {
	const count = 6
	e := compile(t, func(b *ir.Builder) {
		for i := range count {
			b.Output(fmt.Sprint("y", i), b.Unary(elem.Neg, input(b, fmt.Sprint("x", i), dtype.F32, 2)))
		}
	})
	random, refusals := rand.New(rand.NewPCG(1, 2)), 0
	for range 2000 {
		memory := make([]float32, 64)
		for i := range memory {
			memory[i] = float32(i)
		}
		var arrays []array.Array
		var places []int
		for range 2 * count {
			start, step := random.IntN(32), []int{1, 1, 2, 30}[random.IntN(4)]
			arrays, places = append(arrays, array.Of(memory, len(memory)).Slice(0, start, 2, step)), append(places, start, start+step)
		}
		read, written := places[:2*count], places[2*count:]
		err := e.Run(t.Context(), arrays[:count], arrays[count:])
		if distinct := len(slices.Compact(slices.Sorted(slices.Values(written)))) == len(written); !distinct {
			if refusals++; !errors.Is(err, backend.ErrInput) {
				t.Fatalf("outputs at %v gave %v", written, err)
			}
			continue
		}
		for i, place := range written {
			if err != nil || memory[place] != -float32(read[i]) {
				t.Fatalf("from %v to %v: %v, %v", read, written, memory, err)
			}
		}
	}
	if refusals < 100 || refusals > 1900 {
		t.Errorf("%d of the layouts overlapped", refusals)
	}
}

// A kernel is reused while its sizes stay the same, which must take in an offset that is a sum of very many.
func TestAConcatenationOfManySymbolicSizes(t *testing.T) {
	const count = 40
	e := compile(t, func(b *ir.Builder) {
		var parts []*ir.Value
		for i := range count {
			parts = append(parts, input(b, fmt.Sprint("x", i), dtype.F32, fmt.Sprint("n", i)))
		}
		b.Output("y", b.Concat(0, parts...))
	})
	for long := range count { // the total never changes
		var inputs []array.Array
		var want []float32
		for i := range count {
			part := []float32{float32(i)}
			if i == long {
				part = append(part, -1)
			}
			inputs, want = append(inputs, array.Of(part, len(part))), append(want, part...)
		}
		expect(t, e, want, inputs...)
	}
}
