package sparse_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/sparse"
	"github.com/kn/kn/tensor"
)

func list(values ...float64) table { return table{[]int{len(values)}, values} }

func TestConversions(t *testing.T) {
	fixedAndFed(t, func(t *testing.T, e *example) {
		for _, from := range formats {
			a := e.matrix(layout{format: from, rows: 5, cols: 6, count: 10, duplicates: true})
			for _, to := range formats[:3] {
				if a.As(to).Format() != to {
					t.Errorf("%v as %v is %v: %v", from, to, a.As(to).Format(), e.Err())
				}
				e.expect(a.As(to).Dense(), a.dense)
			}
			e.expect(a.Transpose().Dense(), a.dense.transpose())
		}
		vector := func(x ...int32) *tensor.Tensor { return tensor.Of(x) }
		a := sparse.NewCOO(e.Graph, shape.Of(4, 3), e.indices(vector(2, 0, 2, 0), ""), e.indices(vector(1, 2, 0, 0), ""),
			e.feed(list(1, 2, 3, 4)))
		rows, columns := a.As(sparse.CSR).Coordinates()
		e.expect(rows, list(0, 0, 2, 2))
		e.expect(columns, list(2, 0, 1, 0))
		e.expect(a.As(sparse.CSR).Pointers(), list(0, 2, 2, 4, 4))
		e.expect(a.As(sparse.CSC).Pointers(), list(0, 2, 3, 4))
		e.expect(a.As(sparse.CSC).Values(), list(3, 4, 1, 2))
		on := e.indices(vector(2, 0, 2), "")
		e.expect(sparse.NewCOO(e.Graph, shape.Of(4, 3), on, on, e.feed(list(1, 2, 3))).As(sparse.Diagonal).Values(), list(2, 0, 4))
	})
}

func TestMatMul(t *testing.T) {
	fixedAndFed(t, func(_ *testing.T, e *example) {
		for _, format := range formats {
			a := e.matrix(layout{format: format, rows: 5, cols: 6, count: 10, duplicates: true})
			x, vector, samples := e.draw(6, 12), e.draw(6, 1), e.draw(6, 3, 2)
			e.expect(a.MatMul(e.feed(x)), a.dense.times(x))
			e.expect(a.MatMul(e.feed(vector.shaped(6))), a.dense.times(vector).shaped(5))
			e.expect(a.MatMul(e.feed(samples)), a.dense.times(samples))
			// Strides, both in the caller's tensor and from a view in the graph.
			e.expect(a.MatMul(e.input(x.transpose().as(e.dtype).Permute(1, 0), "")), a.dense.times(x))
			e.expect(a.MatMul(e.Transpose(e.feed(x.transpose()))), a.dense.times(x))
			e.expect(a.MatMul(e.Slice(e.Reshape(e.feed(x), shape.Of(72)), 0, 0, 72, 12)),
				table{[]int{5}, a.dense.times(x).transpose().values[:5]})

			batch := e.matrix(layout{format: format, rows: 5, cols: 6, count: 10, batch: []int{2}, duplicates: true})
			e.expect(batch.MatMul(e.feed(samples)), batch.dense.times(samples))
			e.expect(batch.Dense(), batch.dense)
		}
	})
}

func TestEmptyMatrices(t *testing.T) {
	fixedAndFed(t, func(_ *testing.T, e *example) {
		for i, format := range formats {
			for j, size := range [][3]int{{0, 3, 2}, {3, 0, 2}, {3, 3, 0}} {
				a, x := e.matrix(layout{format: format, rows: size[0], cols: size[1]}), e.draw(size[1], size[2])
				e.expect(a.MatMul(e.feed(x)), a.dense.times(x))
				if !e.fed || i == j { // products of fed patterns are slow to compile
					e.expect(a.MatMulSparse(a.Transpose()).Dense(), a.dense.times(a.dense.transpose()))
				}
			}
		}
	})
}

func TestTypes(t *testing.T) {
	e := newExample(false)
	for _, e.dtype = range []dtype.Type{dtype.F16, dtype.BF16, dtype.F64, dtype.I32, dtype.I64} {
		a, x := e.matrix(layout{format: sparse.COO, rows: 5, cols: 6, count: 10}), e.draw(6, 4)
		e.expect(a.MatMul(e.feed(x)), a.dense.times(x))
		e.expect(a.MatMulSparse(a.Transpose()).Dense(), a.dense.times(a.dense.transpose()))
	}
	e.check(t)
}

// The work is enough for several threads, whose shares end in the middle of a sample.
func TestLargerProducts(t *testing.T) {
	e := newExample(true)
	a := e.matrix(layout{format: sparse.COO, rows: 41, cols: 30, count: 600, batch: []int{2}, duplicates: true})
	x := e.draw(30, 67, 2)
	e.expect(a.MatMul(e.feed(x)), a.dense.times(x))
	e.check(t)
}

func TestSampledMatMul(t *testing.T) {
	fixedAndFed(t, func(_ *testing.T, e *example) {
		for _, format := range formats {
			a := e.matrix(layout{format: format, rows: 5, cols: 6, count: 10, duplicates: true})
			for _, batch := range [][]int{nil, {2}} {
				x, y := e.draw(append([]int{5, 3}, batch...)...), e.draw(append([]int{3, 6}, batch...)...)
				e.expect(a.SampledMatMul(e.feed(x), e.feed(y)).Dense(), x.times(y).masked(a.dense))
			}
			x, y := e.draw(5, 1), e.draw(1, 6)
			e.expect(a.SampledMatMul(e.feed(x.shaped(5)), e.feed(y.shaped(6))).Dense(), x.times(y).masked(a.dense))
		}
	})
}

func TestSparseProducts(t *testing.T) {
	fixedAndFed(t, func(t *testing.T, e *example) {
		square := e.matrix(layout{format: sparse.Diagonal, rows: 5, cols: 5})
		repeated := e.matrix(layout{format: sparse.CSC, rows: 5, cols: 5, count: 10, duplicates: true})
		batch := e.matrix(layout{format: sparse.COO, rows: 5, cols: 5, count: 10, batch: []int{2}})
		single := e.matrix(layout{format: sparse.CSR, rows: 5, cols: 2, count: 7})
		tall := e.matrix(layout{format: sparse.Diagonal, rows: 5, cols: 2})
		wide := e.matrix(layout{format: sparse.Diagonal, rows: 2, cols: 7})
		for _, c := range []struct {
			left, right sample
			format      sparse.Format
		}{
			{square, repeated, sparse.CSC}, {repeated, square, sparse.CSC}, {tall, wide, sparse.Diagonal},
			{repeated, tall, sparse.CSR}, {batch, batch, sparse.CSR}, {batch, single, sparse.CSR}, {square, batch, sparse.COO},
		} {
			product := c.left.MatMulSparse(c.right.Matrix)
			if product.Format() != c.format {
				t.Errorf("%v by %v gives %v, want %v", c.left.Format(), c.right.Format(), product.Format(), c.format)
			}
			e.expect(product.Dense(), c.left.dense.times(c.right.dense))
		}
		// The result has each entry once, or this would be an error.
		e.expect(batch.MatMulSparse(batch.Matrix).MatMulSparse(single.Matrix).Dense(), batch.dense.times(batch.dense).times(single.dense))
	})
}

// A product is one kernel, with nothing of size nnz x k beside it, and a fixed pattern leaves no work for the run.
func TestAProductIsOneKernel(t *testing.T) {
	for format, want := range map[sparse.Format][]string{
		sparse.CSR: {"sparse_matmul f32[1,50,64]"}, sparse.COO: {"gather f32[20000]", "sparse_matmul f32[1,50,64]"},
	} {
		e := newExample(false)
		e.Output("y", e.matrix(layout{format: format, rows: 50, cols: 600, count: 20000}).MatMul(e.feed(e.draw(600, 64))))
		for _, b := range extraBackends(t) {
			m, err := kn.Compile(e.Graph, kn.WithBackend(b))
			if err != nil {
				t.Fatal(err)
			}
			if got := m.Kernels(); !slices.Equal(got, want) {
				t.Errorf("%v on %s runs:\n%s", format, b.Name(), strings.Join(got, "\n"))
			}
			m.Close()
		}
	}
}

func TestSymbolicSizes(t *testing.T) {
	e := newExample(true)
	x, left, right := e.draw(3, 2), e.draw(3), e.draw(2)
	a := sparse.NewDiagonal(e.Graph, shape.Of("n", "m"), e.feed(left))
	b := sparse.NewDiagonal(e.Graph, shape.Of("m", 2), e.feed(right))
	e.input(tensor.Zeros(dtype.F32, 4), "n")
	want := zeros(4, 2)
	x.each(func(row, column, _ int, value *float64) { *want.at(row, column, 0) = left.values[row] * *value })
	e.expect(a.MatMul(e.input(x.as(e.dtype), "m")), want)
	product := list(left.values[0]*right.values[0], left.values[1]*right.values[1])
	e.expect(a.MatMulSparse(b).Values(), product)
	e.expect(a.As(sparse.CSC).MatMulSparse(b).Values(), product)
	e.check(t)
}

func TestControlFlow(t *testing.T) {
	fixedAndFed(t, func(_ *testing.T, e *example) {
		a, x := e.matrix(layout{format: sparse.COO, rows: 5, cols: 5, count: 10}), e.draw(5, 2)
		twice := e.Loop(shape.Fixed(2), []graph.Value{e.feed(x)}, func(_ graph.Value, state []graph.Value) []graph.Value {
			return []graph.Value{a.MatMul(state[0])}
		})
		e.expect(twice[0], a.dense.times(a.dense.times(x)))

		// A bad pattern in the branch that is not taken fails nothing.
		bad, values := e.input(tensor.Of([]int32{7}), ""), e.feed(list(1))
		chosen := e.If(e.input(tensor.Scalar(false), ""), func() []graph.Value {
			return []graph.Value{sparse.NewCOO(e.Graph, a.Shape(), bad, bad, values).Dense()}
		}, func() []graph.Value { return []graph.Value{a.Dense()} })
		e.expect(chosen[0], a.dense)
	})
}
