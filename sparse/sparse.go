// Package sparse adds sparse matrices and their products to a graph.
//
// A [Matrix] is a pattern and a value that holds the nonzeros. The pattern is made of i32 or i64 vectors. If those are
// constants it is fixed, and is checked and converted as the graph is built. Otherwise it is checked on every run, and
// the number of nonzeros may be symbolic.
//
// As in package graph, nothing panics or returns an error: the graph keeps its first one.
package sparse

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// Format is the way in which a pattern is stored.
type Format uint8

// The formats. Each is described at its constructor.
const (
	COO Format = iota
	CSR
	CSC
	Diagonal
)

// String returns the name of f.
func (f Format) String() string {
	if f > Diagonal {
		return fmt.Sprintf("Format(%d)", uint8(f))
	}
	return [...]string{"COO", "CSR", "CSC", "Diagonal"}[f]
}

// Matrix is a sparse matrix within one graph. It never changes. Entries at the same position add up.
//
// The nonzeros have the shape [nnz], or [nnz, b] for a batch of b matrices with one pattern.
// The zero Matrix is not a valid operand.
type Matrix struct {
	draft *ir.Draft
	pattern
	values *ir.Value
}

var zero, one = shape.Fixed(0), shape.Fixed(1)

// NewCOO returns the matrix of the given shape that has values[j] at (rows[j], columns[j]), in any order.
func NewCOO(g *graph.Graph, s shape.Shape, rows, columns, values graph.Value) Matrix {
	return build((*ir.Draft)(g), "NewCOO", func(b builder) Matrix {
		return b.newMatrix(COO, s, b.resolve(values), b.resolve(rows), b.resolve(columns))
	})
}

// NewCSR returns the matrix whose row i has the columns and values from pointers[i] up to pointers[i+1].
// The pointers start at 0, never fall, and end at the number of values. A row's columns may be in any order.
func NewCSR(g *graph.Graph, s shape.Shape, pointers, columns, values graph.Value) Matrix {
	return build((*ir.Draft)(g), "NewCSR", func(b builder) Matrix {
		return b.newMatrix(CSR, s, b.resolve(values), b.resolve(pointers), b.resolve(columns))
	})
}

// NewCSC is [NewCSR] with the roles of rows and columns exchanged.
func NewCSC(g *graph.Graph, s shape.Shape, pointers, rows, values graph.Value) Matrix {
	return build((*ir.Draft)(g), "NewCSC", func(b builder) Matrix {
		return b.newMatrix(CSC, s, b.resolve(values), b.resolve(rows), b.resolve(pointers))
	})
}

// NewDiagonal returns the matrix that has values[j] at (j, j). There are as many values as its shorter side is long.
func NewDiagonal(g *graph.Graph, s shape.Shape, values graph.Value) Matrix {
	return build((*ir.Draft)(g), "NewDiagonal", func(b builder) Matrix {
		return b.newMatrix(Diagonal, s, b.resolve(values), nil, nil)
	})
}

// Format returns the format of the pattern.
func (m Matrix) Format() Format { return m.format }

// Shape returns the numbers of rows and columns.
func (m Matrix) Shape() shape.Shape { return m.sizes[:] }

// Values returns the nonzeros.
func (m Matrix) Values() graph.Value { return m.export(m.values) }

// WithValues returns a matrix with the pattern of m and other nonzeros.
func (m Matrix) WithValues(values graph.Value) Matrix {
	return build(m.draft, "WithValues", func(b builder) Matrix { return b.matrix(m.pattern, b.resolve(values)) })
}

// Coordinates returns the row and the column of each nonzero, as i32 vectors.
func (m Matrix) Coordinates() (rows, columns graph.Value) {
	both := build(m.draft, "Coordinates", func(b builder) [2]*ir.Value { return b.coordinates(m.pattern) })
	return m.export(both[0]), m.export(both[1])
}

// Pointers returns the i32 pointers of a matrix in CSR or CSC format. In any other format that is an error.
func (m Matrix) Pointers() graph.Value {
	return m.export(build(m.draft, "Pointers", func(builder) *ir.Value {
		axis, compressed := m.format.compressedAxis()
		if !compressed {
			ir.Failf("a matrix in %v format has no pointers", m.format)
		}
		return m.indices[axis]
	}))
}

// As converts m to a format. Going to CSR or CSC sorts the nonzeros by row or by column, stably, and going to COO
// keeps their order. Going to Diagonal is an error if any entry is off the diagonal.
func (m Matrix) As(f Format) Matrix {
	return build(m.draft, "As", func(b builder) Matrix { return b.convert(m, f) })
}

// Transpose exchanges rows and columns, and so CSR and CSC. It computes nothing.
func (m Matrix) Transpose() Matrix {
	slices.Reverse(m.sizes[:])
	slices.Reverse(m.indices[:])
	if axis, compressed := m.format.compressedAxis(); compressed {
		m.format = []Format{CSC, CSR}[axis]
	}
	return m
}

// Dense returns all the elements, as [rows, columns] or for a batch [rows, columns, b].
func (m Matrix) Dense() graph.Value {
	return m.export(build(m.draft, "Dense", func(b builder) *ir.Value {
		flat := b.sum(m.Shape().Count(), b.settle(b.offsets(m.sizes, b.coordinates(m.pattern))), m.values)
		return b.Reshape(flat, slices.Concat(m.Shape(), m.values.Shape[1:]))
	}))
}

func (m Matrix) export(v *ir.Value) graph.Value {
	if v == nil {
		return graph.Value{}
	}
	return graph.Value(m.draft.Ref(v))
}

// A builder adds the nodes of one call by the user. Its methods fail with ir.Failf.
type builder struct {
	*ir.Builder
	draft *ir.Draft
}

func (b builder) resolve(v graph.Value) *ir.Value { return b.draft.Resolve(ir.Ref(v)) }

// build runs f for the exported function that calls it. After an error, the result is the zero T.
func build[T any](d *ir.Draft, name string, f func(builder) T) (result T) {
	_, file, line, _ := runtime.Caller(2)
	place := fmt.Sprintf("%s:%d", filepath.Base(file), line)
	d.Build(func(b *ir.Builder) {
		b.Source = ir.NewSource("sparse." + name + " at " + place)
		result = f(builder{b, d})
	}, func(err error) error { return fmt.Errorf("%s: sparse.%s: %w", place, name, err) })
	return result
}
