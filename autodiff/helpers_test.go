package autodiff_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/autodiff"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// everywhere adds the emulated GPU, except under -short, as with the race detector, where it is far too slow.
func everywhere(t *testing.T) kntest.Option {
	if testing.Short() {
		return nil
	}
	return kntest.WithBackends(cudatest.Open(t))
}

// A batch is one graph that holds many cases, each with inputs of its own.
type batch struct {
	*graph.Graph
	dtype        dtype.Type
	random       *rand.Rand
	inputs, want kn.Tensors
	label        string // goes into the names of inputs, by which a wrong gradient is reported
}

func newBatch(t dtype.Type, seed uint64) *batch {
	return &batch{
		Graph: graph.New(), dtype: t, random: rand.New(rand.NewPCG(seed, 2)), inputs: kn.Tensors{}, want: kn.Tensors{},
	}
}

// feed adds an input. Its first axes, up to the given number, are symbolic; equal sizes share a symbol.
func (b *batch) feed(x *tensor.Tensor, symbolic int) graph.Value {
	name, sizes := fmt.Sprintf("x%d %s", len(b.inputs), b.label), shape.FromInts(x.Dims())
	for i, size := range x.Dims() {
		if i < symbolic && size != 1 {
			sizes[i] = shape.Symbol(fmt.Sprint("n", size))
		}
	}
	b.inputs[name] = x
	return b.Input(name, x.DType(), sizes)
}

func (b *batch) draw(lo, hi float64, dims ...int) *tensor.Tensor {
	values := make([]float64, array.Count(dims))
	for i := range values {
		values[i] = lo + (hi-lo)*b.random.Float64()
	}
	return tensor.Of(values).Reshape(dims...).Cast(b.dtype)
}

// between adds a random input, with some of its axes symbolic.
func (b *batch) between(lo, hi float64, dims ...int) graph.Value {
	return b.feed(b.draw(lo, hi, dims...), b.random.IntN(len(dims)+1))
}

func (b *batch) signed(dims ...int) graph.Value { return b.between(-2, 2, dims...) }

func (b *batch) fixed(dims ...int) graph.Value { return b.feed(b.draw(-1, 1, dims...), 0) }

func (b *batch) vector(values ...float64) graph.Value {
	return b.feed(tensor.Of(values).Cast(b.dtype), 1)
}

func (b *batch) indices(values []int64, dims ...int) graph.Value {
	return b.feed(tensor.Of(values, dims...), 1)
}

// dims returns a random shape, with a rank of at least the given one.
func (b *batch) dims(rank int) []int {
	dims := make([]int, rank+b.random.IntN(4-rank))
	for i := range dims {
		dims[i] = 1 + b.random.IntN(3)
	}
	return dims
}

// permuted returns a random value of the given shape, as a permutation of an input.
func (b *batch) permuted(lo, hi float64, dims []int) graph.Value {
	order := b.random.Perm(len(dims))
	stored := make([]int, len(dims))
	for i, axis := range order {
		stored[axis] = dims[i]
	}
	return b.Permute(b.between(lo, hi, stored...), order...)
}

// shrunk returns a shape that broadcasts to dims.
func (b *batch) shrunk(dims []int) []int {
	var small []int
	for _, size := range dims[b.random.IntN(len(dims)+1)/2:] {
		small = append(small, []int{1, size}[b.random.IntN(2)])
	}
	return small
}

func (b *batch) out(values ...graph.Value) {
	for _, v := range values {
		b.Output(fmt.Sprint("y", len(b.Outputs())), v)
	}
}

// expect requires that the elements of v are the given ones.
func (b *batch) expect(name string, v graph.Value, want ...float64) {
	b.Output(name, b.Flatten(v, 0))
	b.want[name] = tensor.Of(want).Cast(v.DType())
}

// slope returns the gradient of the sum of y.
func (b *batch) slope(y, x graph.Value) graph.Value {
	return autodiff.Grad(b.Graph, b.ReduceSum(y), x)[0]
}

func (b *batch) check(t *testing.T, options ...kntest.Option) {
	t.Helper()
	kntest.TestAll(t, b.Graph, b.inputs, b.want, append(options, everywhere(t))...)
}

// addGradients makes outputs of the gradients of the sum of the sines of all outputs, so that checking the graph's
// gradients checks second derivatives too.
func addGradients(g *graph.Graph) {
	sorted := func(values map[string]graph.Value) (list []graph.Value) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			list = append(list, values[name])
		}
		return list
	}
	loss := g.Scalar(dtype.F64, 0)
	for _, y := range sorted(g.Outputs()) {
		loss = g.Add(loss, g.ReduceSum(g.Sin(g.Cast(y, dtype.F64))))
	}
	for i, gradient := range autodiff.Grad(g, loss, sorted(g.Inputs())...) {
		g.Output(fmt.Sprint("gradient ", i), gradient)
	}
}
