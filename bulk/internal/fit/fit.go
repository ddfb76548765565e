// Package fit turns the columns of a table into a model's inputs, and its outputs into columns.
package fit

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/kn/kn"
	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/imageio"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/feed"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/shard"
	"github.com/kn/kn/tensor"
)

// A Feeder fits the rows of one table. It has a column for each input, or several side by side for the only one.
type Feeder struct {
	ports  []kn.Port
	fields []arrow.Field
	specs  []*imageio.Spec // of each column that holds images
	joins  bool
	bounds quota.Limits
}

// New refuses columns of which no row could fit. With joins, the first axis of every input is known to be the rows.
func New(ports []kn.Port, fields []arrow.Field, joins bool, images feed.ImageOptions, set limits.Set) (*Feeder, error) {
	bounds, err := quota.New(set)
	if err != nil {
		return nil, err
	}
	f := &Feeder{ports: ports, fields: fields, specs: make([]*imageio.Spec, len(fields)), joins: joins, bounds: bounds}
	for i, field := range fields {
		port := f.port(i)
		leaf, depth := leafOf(field.Type)
		_, isNumber := elementTypes[leaf.ID()]
		switch {
		case depth > 0 && len(fields) > len(ports):
			return nil, fmt.Errorf("column %q has lists, so it cannot be one of several for %v", field.Name, port)
		case isBytes(leaf) && depth == 0 && port.DType != dtype.String && len(fields) == len(ports):
			spec, err := images.Spec(port.Shape, port.DType, port.AnyRank)
			if err != nil {
				return nil, fmt.Errorf("input %q: %w", port.Name, err)
			}
			if f.specs[i] = &spec; checkSpec(spec) != nil {
				return nil, checkSpec(spec)
			}
		case leaf.ID() == arrow.NULL, isText(leaf):
		case port.DType == dtype.String || !isNumber && leaf.ID() != arrow.DECIMAL128:
			return nil, fmt.Errorf("column %q is %v, but the model takes %v", field.Name, field.Type, port)
		}
	}
	if len(fields) > len(ports) {
		if _, err := f.fed(ports[0], []int{len(fields)}); err != nil {
			return nil, fmt.Errorf("%d columns do not fit the input %v", len(fields), ports[0])
		}
	}
	return f, nil
}

func (f *Feeder) port(column int) kn.Port { return f.ports[min(column, len(f.ports)-1)] }

// TakesImages reports whether a column is read as images.
func (f *Feeder) TakesImages() bool {
	return slices.ContainsFunc(f.specs, func(spec *imageio.Spec) bool { return spec != nil })
}

// Rows are the inputs for the rows of a batch.
type Rows struct {
	ports  []kn.Port
	inputs []*values
	batch  *table.Batch
	joins  bool
}

// values are all that one input is fed, row after row.
type values struct {
	flat *tensor.Tensor
	// starts has where each row is in flat, and then the end.
	starts []int
	// dims has the sizes of each row, or only of the first if they are all alike.
	dims [][]int
}

func (v *values) dimsOf(row int) []int { return v.dims[min(row, len(v.dims)-1)] }

// Fit notes in the batch the rows that do not fit.
func (f *Feeder) Fit(b *table.Batch) (*Rows, error) {
	columns := make([]*values, len(f.fields))
	for i, field := range f.fields {
		refuse := func(row int, err error) { b.Refuse(row, field.Name, err) }
		if f.specs[i] != nil {
			columns[i] = f.images(b.Fed[i], *f.specs[i], refuse)
		} else {
			columns[i] = f.convert(gather(b.Fed[i], refuse), f.port(i), refuse)
		}
		if err := columns[i].flat.Err(); err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
	}
	if len(columns) > len(f.ports) {
		columns = []*values{sideBySide(columns, b.Rows)}
	}
	for i, v := range columns {
		if f.specs[i] == nil {
			f.fitDims(v, i, b)
		}
	}
	return &Rows{f.ports, columns, b, f.joins}, nil
}

func sideBySide(columns []*values, rows int) *values {
	parts := make([]*tensor.Tensor, len(columns))
	for i, column := range columns {
		parts[i] = column.flat.Reshape(rows, 1)
	}
	matrix := shard.Join(parts, shard.Cut{Axis: 1, Ways: len(parts)})
	return &values{flat: matrix.Reshape(matrix.Len()), starts: steps(rows, len(columns)), dims: [][]int{{len(columns)}}}
}

func steps(rows, size int) []int {
	starts := make([]int, rows+1)
	for i := range starts {
		starts[i] = i * size
	}
	return starts
}

// fitDims replaces the sizes that each row has with those that it is fed as.
func (f *Feeder) fitDims(v *values, input int, b *table.Batch) {
	var last, fitted []int
	var err error
	all := make([][]int, b.Rows)
	for row := range all {
		if dims := v.dimsOf(row); row == 0 || !slices.Equal(dims, last) {
			fitted, err = f.fed(f.ports[input], dims)
			last = dims
		}
		if all[row] = fitted; err != nil {
			b.Refuse(row, f.fields[input].Name, err)
		}
	}
	v.dims = all
}

// rowShape is what one row is of an input: all but the first axis, unless that is too long to be a batch of one.
func rowShape(port kn.Port) (row shape.Shape, hasBatch bool) {
	if len(port.Shape) == 0 {
		return nil, false
	} else if n, isFixed := port.Shape[0].Int(); isFixed && n != 1 {
		return port.Shape, false
	}
	return port.Shape[1:], true
}

// Width returns how many values a row has for an input, or 0 if that is open.
func Width(port kn.Port) int {
	row, _ := rowShape(port)
	if n, isFixed := row.Count().Int(); isFixed && !port.AnyRank {
		return n
	}
	return 0
}

// fed returns the sizes of an input for one row that has these.
func (f *Feeder) fed(port kn.Port, dims []int) ([]int, error) {
	row, hasBatch := rowShape(port)
	fitted, known, open := make([]int, len(row)), 1, []int(nil)
	for axis, size := range row {
		if n, isFixed := size.Int(); isFixed {
			fitted[axis], known = n, known*n
		} else {
			open = append(open, axis)
		}
	}
	count := 1
	for _, n := range dims {
		count *= n
	}
	switch {
	case port.AnyRank:
		fitted, hasBatch = dims, true
	case feed.Fits(dims, row):
		fitted = dims
	case len(dims) <= 1 && len(open) == 0 && count == known: // a flat list stands for any shape of its size
	case len(dims) <= 1 && len(open) == 1 && known > 0 && count%known == 0:
		fitted[open[0]] = count / known
	case !f.joins && feed.Fits(dims, port.Shape): // the row is the whole input, whose first axis is no batch
		return dims, nil
	case len(dims) <= 1:
		return nil, fmt.Errorf("its length is %d, which does not fit the input %v", count, port)
	default:
		return nil, fmt.Errorf("its sizes are %v, which do not fit the input %v", shape.FromInts(dims), port)
	}
	if hasBatch {
		return append([]int{1}, fitted...), nil
	}
	return fitted, nil
}

// End returns the end of the rows from start that can go in one run: good ones of the same sizes, if the model joins any.
func (r *Rows) End(start int) int {
	end := start + 1
	differs := func(v *values) bool { return !slices.Equal(v.dimsOf(start), v.dimsOf(end)) }
	for r.joins && end < r.batch.Rows && !r.batch.IsBad(end) && !slices.ContainsFunc(r.inputs, differs) {
		end++
	}
	return end
}

// Tensors returns the inputs for rows that End allows together.
func (r *Rows) Tensors(start, end int) kn.Tensors {
	tensors := kn.Tensors{}
	for i, v := range r.inputs {
		dims := slices.Clone(v.dimsOf(start))
		if end-start > 1 {
			dims[0] = end - start
		}
		tensors[r.ports[i].Name] = v.flat.Slice(0, v.starts[start], v.starts[end], 1).Reshape(dims...)
	}
	return tensors
}
