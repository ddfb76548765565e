package sparse_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/sparse"
	"github.com/kn/kn/tensor"
)

var formats = []sparse.Format{sparse.COO, sparse.CSR, sparse.CSC, sparse.Diagonal}

// extraBackends returns what the tests run on, beside ref and the default cpu backend.
func extraBackends(t *testing.T) []*kn.Backend {
	backends := []*kn.Backend{cpu.New(cpu.WithThreads(3))}
	if !testing.Short() {
		backends = append(backends, cudatest.Open(t))
	}
	return backends
}

// An example is a graph that gathers its inputs and expected outputs as it is built.
type example struct {
	*graph.Graph
	inputs, want kn.Tensors
	random       *rand.Rand
	dtype        dtype.Type
	fed          bool // whether patterns are inputs
}

func newExample(fed bool) *example {
	return &example{graph.New(), kn.Tensors{}, kn.Tensors{}, rand.New(rand.NewPCG(1, 2)), dtype.F32, fed}
}

func fixedAndFed(t *testing.T, build func(t *testing.T, e *example)) {
	for name, fed := range map[string]bool{"fixed": false, "fed": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newExample(fed)
			build(t, e)
			e.check(t)
		})
	}
}

func (e *example) check(t *testing.T) {
	t.Helper()
	kntest.TestAll(t, e.Graph, e.inputs, e.want, kntest.WithTolerance(0, 1e-5), kntest.WithBackends(extraBackends(t)...))
}

// input adds an input that is fed x. The first axis takes the symbol, if there is one, as its size.
func (e *example) input(x *tensor.Tensor, symbol string) graph.Value {
	name, sizes := fmt.Sprint("x", len(e.inputs)), shape.FromInts(x.Dims())
	if symbol != "" {
		sizes[0] = shape.Symbol(symbol)
	}
	e.inputs[name] = x
	return e.Input(name, x.DType(), sizes)
}

func (e *example) indices(x *tensor.Tensor, symbol string) graph.Value {
	if e.fed {
		return e.input(x, symbol)
	}
	return e.Const(x)
}

func (e *example) feed(x table) graph.Value { return e.input(x.as(e.dtype), "") }

func (e *example) expect(v graph.Value, want table) {
	name := fmt.Sprint("y", len(e.want))
	e.Output(name, v)
	e.want[name] = want.as(v.DType())
}

// A table is a tensor for the tests' own naive arithmetic.
type table struct {
	dims   []int
	values []float64
}

func zeros(dims ...int) table {
	n := 1
	for _, size := range dims {
		n *= size
	}
	return table{dims, make([]float64, n)}
}

// draw returns multiples of 1/4, or for an integer type whole numbers, so that sums are exact in any order.
func (e *example) draw(dims ...int) table {
	x := zeros(dims...)
	for i := range x.values {
		if x.values[i] = float64(e.random.IntN(4)+1) * float64(2*e.random.IntN(2)-1); e.dtype.IsFloat() {
			x.values[i] /= 4
		}
	}
	return x
}

func (x table) as(t dtype.Type) *tensor.Tensor { return tensor.Of(x.values).Reshape(x.dims...).Cast(t) }

func (x table) shaped(dims ...int) table { return table{dims, x.values} }

func (x table) batch() int { return append(slices.Clone(x.dims), 1)[2] }

// at returns an element of a matrix, or of a batch of them. A single matrix serves every sample.
func (x table) at(row, column, sample int) *float64 {
	return &x.values[(row*x.dims[1]+column)*x.batch()+sample%x.batch()]
}

func (x table) each(visit func(row, column, sample int, value *float64)) {
	for i := range x.values {
		visit(i/x.batch()/x.dims[1], i/x.batch()%x.dims[1], i%x.batch(), &x.values[i])
	}
}

func (x table) transpose() table {
	y := zeros(append([]int{x.dims[1], x.dims[0]}, x.dims[2:]...)...)
	x.each(func(row, column, sample int, value *float64) { *y.at(column, row, sample) = *value })
	return y
}

func (x table) times(y table) table {
	z := zeros(x.dims[0], y.dims[1])
	if len(x.dims) == 3 || len(y.dims) == 3 {
		z = zeros(x.dims[0], y.dims[1], max(x.batch(), y.batch()))
	}
	z.each(func(row, column, sample int, sum *float64) {
		for i := range x.dims[1] {
			*sum += *x.at(row, i, sample) * *y.at(i, column, sample)
		}
	})
	return z
}

// masked multiplies element by element.
func (x table) masked(mask table) table {
	y := zeros(x.dims...)
	y.each(func(row, column, sample int, value *float64) {
		*value = *x.at(row, column, sample) * *mask.at(row, column, sample)
	})
	return y
}

// A sample is a sparse matrix, with all that the tests know about it.
type sample struct {
	sparse.Matrix
	at       [][2]int
	nonzeros graph.Value // the input
	dense    table
}

type layout struct {
	format            sparse.Format
	rows, cols, count int
	batch             []int
	duplicates        bool
}

func (e *example) matrix(l layout) sample {
	s := sample{dense: zeros(append([]int{l.rows, l.cols}, l.batch...)...)}
	for j, position := range e.random.Perm(l.rows * l.cols)[:l.count] {
		if s.at = append(s.at, [2]int{position / l.cols, position % l.cols}); l.duplicates && j%3 == 2 {
			s.at[j] = s.at[j-2]
		}
	}
	major := map[sparse.Format]int{sparse.CSC: 1}[l.format]
	switch l.format {
	case sparse.Diagonal:
		s.at = nil
		for j := range min(l.rows, l.cols) {
			s.at = append(s.at, [2]int{j, j})
		}
	case sparse.CSR, sparse.CSC:
		slices.SortStableFunc(s.at, func(p, q [2]int) int { return cmp.Compare(p[major], q[major]) })
	}
	values := e.draw(append([]int{len(s.at)}, l.batch...)...)
	var majors []int64
	var minors []int32
	pointers := make([]int32, s.dense.dims[major]+1)
	for j, at := range s.at {
		majors, minors = append(majors, int64(at[major])), append(minors, int32(at[1-major]))
		for i := at[major] + 1; i < len(pointers); i++ {
			pointers[i]++
		}
		for sample := range s.dense.batch() {
			*s.dense.at(at[0], at[1], sample) += values.values[j*s.dense.batch()+sample]
		}
	}
	symbol, sizes := "", shape.Of(l.rows, l.cols)
	if e.fed {
		symbol = fmt.Sprint("nnz", len(e.inputs))
	}
	switch s.nonzeros = e.input(values.as(e.dtype), symbol); l.format {
	case sparse.COO:
		s.Matrix = sparse.NewCOO(e.Graph, sizes, e.indices(tensor.Of(majors), symbol), e.indices(tensor.Of(minors), symbol), s.nonzeros)
	case sparse.CSR:
		s.Matrix = sparse.NewCSR(e.Graph, sizes, e.indices(tensor.Of(pointers), ""), e.indices(tensor.Of(minors), symbol), s.nonzeros)
	case sparse.CSC:
		s.Matrix = sparse.NewCSC(e.Graph, sizes, e.indices(tensor.Of(pointers), ""), e.indices(tensor.Of(minors), symbol), s.nonzeros)
	default:
		s.Matrix = sparse.NewDiagonal(e.Graph, sizes, s.nonzeros)
	}
	return s
}

// pick returns the elements of a matrix at the sample's positions, in the shape of its nonzeros.
func (s sample) pick(x table) table {
	picked := table{dims: append([]int{len(s.at)}, x.dims[2:]...)}
	for _, at := range s.at {
		for sample := range x.batch() {
			picked.values = append(picked.values, *x.at(at[0], at[1], sample))
		}
	}
	return picked
}
