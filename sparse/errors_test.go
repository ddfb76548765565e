package sparse_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/sparse"
	"github.com/kn/kn/tensor"
)

func expectError(t *testing.T, where string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "errors_test.go:") {
		t.Errorf("%s: the error is %v, but should have the caller's line and %q", where, err, want)
	}
}

func TestBadPatterns(t *testing.T) {
	type constructor = func(*graph.Graph, shape.Shape, graph.Value, graph.Value, graph.Value) sparse.Matrix
	type use = func(e *example, a sparse.Matrix) sparse.Matrix
	good := func(e *example) sparse.Matrix { return e.matrix(layout{rows: 3, cols: 3, count: 1}).Matrix }
	onLeft := func(e *example, a sparse.Matrix) sparse.Matrix { return a.MatMulSparse(good(e)) }
	onRight := func(e *example, a sparse.Matrix) sparse.Matrix { return good(e).MatMulSparse(a) }
	asDiagonal := func(_ *example, a sparse.Matrix) sparse.Matrix { return a.As(sparse.Diagonal) }
	backends := append(extraBackends(t), ref.New())
	for _, c := range []struct {
		build         constructor
		first, second []int64
		use           use
		want          string
	}{
		{sparse.NewCOO, []int64{0, 3}, []int64{0, 1}, nil, "row indices out of range is 1"},
		{sparse.NewCOO, []int64{0, 1}, []int64{-1, -3}, nil, "column indices out of range is 2"},
		{sparse.NewCSR, []int64{0, 1, 1, 2}, []int64{0, 1 << 32}, nil, "column indices out of range is 1"},
		{sparse.NewCSC, []int64{0, 1, 1, 2}, []int64{0, 3}, nil, "row indices out of range is 1"},
		{sparse.NewCSR, []int64{1, 1, 1, 2}, []int64{0, 1}, nil, "wrong ends of the row pointers"},
		{sparse.NewCSR, []int64{0, 1, 1, 1}, []int64{0, 1}, nil, "wrong ends of the row pointers"},
		{sparse.NewCSC, []int64{0, 1, 1, 9}, []int64{0, 1}, nil, "wrong ends of the column pointers"},
		{sparse.NewCSR, []int64{0, 2, 1, 2}, []int64{0, 1}, nil, "row pointers below the one before is 1"},
		{sparse.NewCSR, []int64{0, 5, 0, 0}, []int64{}, nil, "row pointers below the one before is 1"},
		{sparse.NewCSR, []int64{0, 1, 2}, []int64{0, 1}, nil, "the number of row pointers is 3, but must be 4"},
		{sparse.NewCOO, []int64{0}, []int64{0, 1}, nil, "the number of row indices is 1, but must be 2"},
		{sparse.NewCOO, []int64{1, 0, 1}, []int64{2, 0, 2}, onLeft, "duplicate entries in the left matrix is 1"},
		{sparse.NewCSR, []int64{0, 3, 3, 3}, []int64{2, 0, 2}, onRight, "duplicate entries in the right matrix is 1"},
		{sparse.NewCOO, []int64{1, 0}, []int64{1, 2}, asDiagonal, "entries off the diagonal is 1"},
	} {
		build := func(fed bool) *example {
			e := newExample(fed)
			first, second := e.indices(tensor.Of(c.first), "first"), e.indices(tensor.Of(c.second), "nnz")
			a := c.build(e.Graph, shape.Of(3, 3), first, second, e.feed(e.draw(len(c.second))))
			if c.use != nil {
				a = c.use(e, a)
			}
			e.Output("y", a.MatMul(e.feed(e.draw(3, 2))))
			return e
		}
		expectError(t, "fixed", build(false).Err(), c.want)
		e := build(true)
		for _, b := range backends {
			m, err := kn.Compile(e.Graph, kn.WithBackend(b))
			if err != nil {
				t.Fatal(err)
			}
			_, err = m.Run(t.Context(), e.inputs)
			if expectError(t, b.Name(), err, c.want); !errors.Is(err, kn.ErrInput) {
				t.Errorf("%s: %v is not ErrInput", b.Name(), err)
			}
			m.Close()
		}
	}
}

func TestMisuse(t *testing.T) {
	plain := layout{rows: 2, cols: 3, count: 2}
	for want, misuse := range map[string]func(e *example, a sparse.Matrix){
		"rows of the dense operand is 4, but must be 3": func(e *example, a sparse.Matrix) { a.MatMul(e.feed(e.draw(4, 2))) },
		"cannot multiply f32[]":                         func(e *example, a sparse.Matrix) { a.MatMul(e.Scalar(dtype.F32, 1)) },
		"an operand is f64":                             func(e *example, a sparse.Matrix) { a.MatMul(e.Iota(dtype.F64, shape.Fixed(3))) },
		"rows of the right matrix is 2, but must be 3":  func(_ *example, a sparse.Matrix) { a.MatMulSparse(a) },
		"the zero Value":                                func(_ *example, a sparse.Matrix) { a.MatMulSparse(sparse.Matrix{}) },
		"another graph":                                 func(_ *example, a sparse.Matrix) { a.MatMulSparse(newExample(false).matrix(plain).Matrix) },
		"COO format has no pointers":                    func(_ *example, a sparse.Matrix) { a.Pointers() },
		"Format(9) is not a format":                     func(_ *example, a sparse.Matrix) { a.As(9) },
		"number of values is 5, but must be 2":          func(e *example, a sparse.Matrix) { a.WithValues(e.feed(e.draw(5))) },
		"has two sizes":                                 func(e *example, a sparse.Matrix) { sparse.NewDiagonal(e.Graph, nil, a.Values()) },
		"number of rows is -1": func(e *example, a sparse.Matrix) {
			sparse.NewDiagonal(e.Graph, shape.FromInts([]int{-1, 2}), a.Values())
		},
		"vectors of i32 or i64": func(e *example, a sparse.Matrix) {
			sparse.NewCOO(e.Graph, a.Shape(), a.Values(), a.Values(), a.Values())
		},
		"rows of the right operand is 5, but must be 4": func(e *example, a sparse.Matrix) {
			a.SampledMatMul(e.feed(e.draw(2, 4)), e.feed(e.draw(5, 3)))
		},
	} {
		e := newExample(false)
		misuse(e, e.matrix(plain).Matrix)
		expectError(t, "misuse", e.Err(), want)
	}
	var none sparse.Matrix
	if none.Transpose().As(sparse.CSR).MatMul(none.Dense()) != sparse.NewDiagonal(nil, nil, graph.Value{}).Values() {
		t.Error("the zero Matrix gave a value")
	}
}
