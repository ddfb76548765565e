package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

var (
	inf, nan = math.Inf(1), math.NaN()
	exactly  = kntest.WithTolerance(0, 0)

	floatTypes  = typesWhere(dtype.Type.IsFloat)
	intTypes    = typesWhere(dtype.Type.IsInt)
	numberTypes = slices.Concat(intTypes, floatTypes)
)

func typesWhere(keep func(dtype.Type) bool) []dtype.Type {
	return slices.DeleteFunc(dtype.All(), func(t dtype.Type) bool { return !keep(t) })
}

func everywhere(t testing.TB) kntest.Option { return kntest.WithBackends(extraBackends(t)...) }

// onEachBackend is for tests that drive a model themselves.
func onEachBackend(t *testing.T, test func(t *testing.T, b *kn.Backend)) {
	for _, b := range append([]*kn.Backend{ref.New(), cpu.New(cpu.WithThreads(1))}, extraBackends(t)...) {
		t.Run(b.Name(), func(t *testing.T) { test(t, b) })
	}
}

func compile(t *testing.T, g *graph.Graph, options ...kn.Option) *kn.Model {
	t.Helper()
	m, err := kn.Compile(g, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

// sweep runs each case as a subtest with a fresh example, or a third of them under -short.
func sweep[C any](t *testing.T, cases []C, build func(e *example, c C), options ...kntest.Option) {
	options = append(options, everywhere(t))
	for i, c := range cases {
		if testing.Short() && len(cases) > 13 && rand.New(rand.NewPCG(uint64(i), 0)).IntN(3) != 0 {
			continue
		}
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			e := newExample(uint64(i))
			build(e, c)
			kntest.TestAll(t, e.Graph, e.inputs, e.want, options...)
		})
	}
}

// An example is a graph that gathers its inputs and expected outputs as it is built.
type example struct {
	*graph.Graph
	inputs, want kn.Tensors
	random       *rand.Rand
}

func newExample(seed uint64) *example {
	return &example{graph.New(), kn.Tensors{}, kn.Tensors{}, rand.New(rand.NewPCG(seed, 1))}
}

func (e *example) check(t *testing.T, options ...kntest.Option) {
	t.Helper()
	kntest.TestAll(t, e.Graph, e.inputs, e.want, append(options, everywhere(t))...)
}

// input adds an input that is fed x. The first axes take the given symbols as their sizes.
func (e *example) input(x *tensor.Tensor, symbols ...string) graph.Value {
	name, sizes := fmt.Sprint("x", len(e.inputs)), shape.FromInts(x.Dims())
	for i, symbol := range symbols {
		sizes[i] = shape.Symbol(symbol)
	}
	e.inputs[name] = x
	return e.Input(name, x.DType(), sizes)
}

func (e *example) operand(x *tensor.Tensor, constant bool) graph.Value {
	if constant {
		return e.Const(x)
	}
	return e.input(x)
}

// expect makes v an output, which must equal want.
func (e *example) expect(v graph.Value, want *tensor.Tensor) {
	name := fmt.Sprint("y", len(e.want))
	e.Output(name, v)
	e.want[name] = want
}

// uniform returns floats in [-limit, limit], which float32 holds exactly.
func (e *example) uniform(limit float64, dims ...int) table {
	return tabulate(dims, func([]int) float64 { return float64(float32(limit * (2*e.random.Float64() - 1))) })
}

// whole returns whole numbers in [lo, hi], whose sums are exact in any order.
func (e *example) whole(lo, hi int, dims ...int) table {
	return tabulate(dims, func([]int) float64 { return float64(lo + e.random.IntN(hi-lo+1)) })
}

// A table is a tensor for the tests' own naive arithmetic, which shares nothing with the engine's.
type table struct {
	dims   []int
	values []float64
}

func vector(values ...float64) table { return table{[]int{len(values)}, values} }

func (x table) shaped(dims ...int) table { return table{dims, x.values} }

// eachIndex visits the positions within dims in row-major order.
func eachIndex(dims []int, visit func(at []int)) {
	at := make([]int, len(dims))
	var descend func(axis int)
	descend = func(axis int) {
		if axis == len(dims) {
			visit(at)
			return
		}
		for at[axis] = range dims[axis] {
			descend(axis + 1)
		}
	}
	descend(0)
}

func tabulate(dims []int, f func(at []int) float64) table {
	x := table{dims: dims}
	eachIndex(dims, func(at []int) { x.values = append(x.values, f(at)) })
	return x
}

// at reads an element with broadcasting: extra leading indices, and those on axes of size 1, are ignored.
func (x table) at(index ...int) float64 {
	offset := 0
	for i, n := range x.dims {
		offset = offset*n + index[len(index)-len(x.dims)+i]%n
	}
	return x.values[offset]
}

func (x table) apply(f func(v float64, at []int) float64) table {
	return tabulate(x.dims, func(at []int) float64 { return f(x.at(at...), at) })
}

// line returns the elements along an axis through a position.
func (x table) line(at []int, axis int) []float64 {
	at = slices.Clone(at)
	values := make([]float64, x.dims[axis])
	for at[axis] = range values {
		values[at[axis]] = x.at(at...)
	}
	return values
}

// as converts the table to a tensor. Whole numbers wrap into an integer type.
func (x table) as(t dtype.Type) *tensor.Tensor {
	wide := tensor.Of(x.values).Reshape(x.dims...)
	if t.IsInt() {
		wide = wide.Cast(dtype.I64)
	}
	return wide.Cast(t)
}

func (x table) f32() *tensor.Tensor { return x.as(dtype.F32) }
