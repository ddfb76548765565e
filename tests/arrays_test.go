package tests

import (
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// This test is not parallel, since it counts allocations.
func TestCallersArrays(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *kn.Backend){
		"f32": callersArrays[float32], "f64": callersArrays[float64], "i32": callersArrays[int32], "i64": callersArrays[int64],
	} {
		t.Run(name, func(t *testing.T) { onEachBackend(t, test) })
	}
}

type values = []graph.Value

// An update is a model whose outputs have the names of its inputs, "a" and "b", and are written over them.
type update[T float32 | float64 | int32 | int64] struct {
	*testing.T
	backend *kn.Backend
	model   *kn.Model
}

func (u update[T]) of(build func(g *graph.Graph, x values) values, shapes ...shape.Shape) update[T] {
	g := graph.New()
	var inputs values
	for i, s := range shapes {
		inputs = append(inputs, g.Input("ab"[i:i+1], dtype.Of[T](), s))
	}
	for i, v := range build(g, inputs) {
		g.Output("ab"[i:i+1], v)
	}
	u.model = compile(u.T, g, kn.WithBackend(u.backend))
	return u
}

// gives runs the model on views of memory. With contiguous ones, later runs must allocate nothing.
func (u update[T]) gives(memory, want []T, views ...*tensor.Tensor) {
	u.Helper()
	want = slices.Clone(want)
	inputs, outputs := kn.Tensors{}, kn.Tensors{}
	for i, view := range views {
		if inputs["ab"[i:i+1]] = view; i < len(u.model.Outputs()) {
			outputs["ab"[i:i+1]] = view
		}
	}
	run := func() {
		if err := u.model.RunInto(u.Context(), inputs, outputs); err != nil {
			u.Fatal(err)
		}
	}
	if run(); !slices.Equal(memory, want) {
		u.Errorf("the memory is %v, want %v", memory, want)
	}
	isStrided := func(t *tensor.Tensor) bool { return !t.IsContiguous() }
	if u.backend.Name() != "cpu" || slices.ContainsFunc(views, isStrided) {
		return
	}
	if n := testing.AllocsPerRun(10, run); n > 0 {
		u.Errorf("a run makes %v allocations", n)
	}
	copy(memory, want)
}

func callersArrays[T float32 | float64 | int32 | int64](t *testing.T, b *kn.Backend) {
	u, vector, matrix := update[T]{T: t, backend: b}, shape.Of("n"), shape.Of("n", "m")
	fresh := func() []T { return []T{1, 2, 3, 4, 5, 6} }

	square := u.of(func(g *graph.Graph, x values) values { return values{g.Mul(x[0], x[0])} }, matrix)
	x := fresh()
	square.gives(x, []T{1, 4, 9, 16, 25, 36}, tensor.Of(x, 2, 3))
	x = fresh()
	square.gives(x, []T{1, 4, 3, 4, 25, 6}, tensor.Of(x, 2, 3).Slice(1, 1, 2, 1))
	square.gives(x, x, tensor.Of(x[:0], 0, 5))
	square.gives(x, x, tensor.Of(x[:0], 5, 0))

	both := u.of(func(g *graph.Graph, x values) values {
		a := g.Mul(x[0], x[1])
		return values{a, g.Add(a, x[1])}
	}, vector, vector)
	x = fresh()
	both.gives(x, []T{4, 10, 18, 8, 15, 24}, tensor.Of(x[:3]), tensor.Of(x[3:]))
	both.gives(x, x, tensor.Of(x[:0]), tensor.Of(x[:0]))

	// These need an input after, or away from, where an output replaces it.
	x = fresh()
	u.of(func(g *graph.Graph, x values) values { return values{g.Mul(x[0], x[1]), g.Add(x[0], x[1])} }, vector, vector).
		gives(x, []T{4, 10, 18, 5, 7, 9}, tensor.Of(x[:3]), tensor.Of(x[3:]))
	x = fresh()
	u.of(func(_ *graph.Graph, x values) values { return values{x[1], x[0]} }, vector, vector).
		gives(x, []T{4, 5, 6, 1, 2, 3}, tensor.Of(x[:3]), tensor.Of(x[3:]))
	long, ends := make([]T, 5000), make([]T, 5000)
	long[0], ends[0], ends[len(ends)-1] = 1, 1, 1
	u.of(func(g *graph.Graph, x values) values { return values{g.Max(x[0], g.Flip(x[0], 0))} }, vector).gives(long, ends, tensor.Of(long))
	long[len(long)-1], ends[0], ends[len(ends)-1] = 3, -2, 2
	u.of(func(g *graph.Graph, x values) values { return values{g.Sub(x[0], g.Flip(x[0], 0))} }, vector).gives(long, ends, tensor.Of(long))

	first := func(g *graph.Graph) graph.Value { return g.Iota(dtype.I64, shape.Fixed(1)) }
	x = fresh()
	u.of(func(g *graph.Graph, x values) values {
		return values{g.Scatter(x[0], first(g), x[1], graph.ScatterOptions{})}
	}, vector, nil).gives(x, []T{6, 2, 3, 4, 5, 6}, tensor.Of(x[:5]), tensor.Of(x).Index(0, 5))
	x = fresh()
	u.of(func(g *graph.Graph, x values) values {
		early := g.Add(x[0], x[1])
		return values{early, g.Loop(shape.Fixed(3), values{early}, func(_ graph.Value, sum values) values {
			return g.If(g.Greater(g.ReduceMax(sum[0], 0), g.Scalar(x[0].DType(), 10)),
				func() values { return sum }, func() values { return values{g.Add(sum[0], x[0])} })
		})[0]}
	}, shape.Of(3), shape.Of(3)).gives(x, []T{5, 7, 9, 6, 9, 12}, tensor.Of(x[:3]), tensor.Of(x[3:]))

	addIndex := func(g *graph.Graph, x values) values {
		sum, sizes := x[0], x[0].Shape()
		for axis, size := range sizes {
			along := slices.Repeat(shape.Of(1), len(sizes))
			along[axis] = size
			sum = g.Add(sum, g.Mul(g.Reshape(g.Iota(sum.DType(), size), along), g.Scalar(sum.DType(), float64(max(1, axis)))))
		}
		return values{sum}
	}
	x = fresh()
	u.of(addIndex, matrix).gives(x, []T{1, 3, 5, 5, 7, 9}, tensor.Of(x, 2, 3))
	x = fresh()
	u.of(addIndex, matrix).gives(x, []T{1, 3, 3, 5, 7, 6}, tensor.Of(x, 2, 3).Slice(1, 0, 2, 1).Permute(1, 0))
	x = make([]T, 8)
	u.of(addIndex, shape.Of("i", "j", "k")).gives(x, []T{0, 2, 1, 3, 1, 3, 2, 4}, tensor.Of(x, 2, 2, 2))

	x = fresh()
	u.of(func(g *graph.Graph, x values) values { return values{g.Sub(x[0], x[1])} }, vector, nil).
		gives(x, []T{-5, -4, -3, -2, -1, 6}, tensor.Of(x[:5]), tensor.Of(x).Index(0, 5))
	x = fresh()
	u.of(func(g *graph.Graph, x values) values { return values{g.Sub(x[1], x[0])} }, vector, nil).
		gives(x, []T{1, 0, -1, -2, -3, -4}, tensor.Of(x), tensor.Of(x).Index(0, 1))
}

func TestWrongArraysAreDescribed(t *testing.T) {
	g := graph.New()
	g.Output("y", g.Neg(g.Input("points", dtype.F32, shape.Of("n", 3))))
	kntest.TestAll(t, g, kn.Tensors{"points": tensor.Zeros(dtype.F32, 0, 3)}, nil, everywhere(t))
	m := compile(t, g)
	for given, x := range map[string]*tensor.Tensor{
		"f64[2,3]": tensor.Zeros(dtype.F64, 2, 3), "f32[3]": tensor.Zeros(dtype.F32, 3), "f32[2,4]": tensor.Zeros(dtype.F32, 2, 4),
	} {
		_, err := m.Run(t.Context(), kn.Tensors{"points": x})
		for _, want := range []string{`"points"`, "f32[n,3]", given} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("the error for %s is %v, which lacks %s", given, err, want)
			}
		}
	}
}
