package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/feed"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/shard"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

func isColumn(port kn.Port) bool {
	return len(port.Shape) == 1 || len(port.Shape) == 2 && port.Shape[1] == shape.Fixed(1)
}

// namedColumns returns the columns to take from a table by their names, or nil to read it as one matrix.
func (f *feeder) namedColumns(unfed []kn.Port) (columns []tensorio.Column) {
	switch {
	case len(unfed) == 1 && len(f.columns) > 0:
		for _, name := range f.columns {
			columns = append(columns, tensorio.Column{Name: name, Type: unfed[0].DType, MayBeMissing: unfed[0].TakesMissing})
		}
	case len(unfed) > 1 || len(unfed) == 1 && unfed[0].DType == dtype.String:
		for _, port := range unfed {
			if !isColumn(port) {
				return nil
			}
			columns = append(columns, tensorio.Column{Name: port.Name, Type: port.DType, MayBeMissing: port.TakesMissing})
		}
	}
	return columns
}

// addColumns feeds the inputs that namedColumns was given.
func (f *feeder) addColumns(unfed []kn.Port, source *feed.Source) error {
	for _, port := range unfed {
		names := []string{port.Name}
		if len(unfed) == 1 && len(f.columns) > 0 {
			names, f.usedColumns = f.columns, true
		}
		var parts []*tensor.Tensor
		for _, name := range names {
			column := source.Tensors[name]
			parts = append(parts, column.Reshape(column.Len(), 1))
		}
		matrix := shard.Join(parts, shard.Cut{Axis: 1, Ways: len(parts)})
		if len(port.Shape) == 1 && len(parts) == 1 {
			matrix = source.Tensors[names[0]]
		}
		if err := f.add(port, &feed.Source{Name: source.Name, Tensors: kn.Tensors{"": matrix}, Format: source.Format}); err != nil {
			return err
		}
	}
	return nil
}

// writeTable writes outputs that have the same rows side by side. A column of a matrix is named by its class if that
// is known, and else by its position.
func writeTable(w io.Writer, ports []kn.Port, outputs kn.Tensors) error {
	var names []string
	var columns []*tensor.Tensor
	for _, port := range ports {
		switch t, dims := outputs[port.Name], outputs[port.Name].Dims(); {
		case len(dims) == 2 && (dims[1] != 1 || port.Labels != nil):
			for i := range dims[1] {
				class := fmt.Sprint(i)
				if len(port.Labels) == dims[1] {
					class = port.Labels[i]
				}
				names, columns = append(names, port.Name+"."+class), append(columns, t.Index(1, i))
			}
		case len(dims) == 2:
			names, columns = append(names, port.Name), append(columns, t.Index(1, 0))
		default:
			names, columns = append(names, port.Name), append(columns, t)
		}
	}
	return tensorio.WriteColumns(w, names, columns)
}

// fitsTable reports whether each output has rows.
func fitsTable(ports []kn.Port) bool {
	return !slices.ContainsFunc(ports, func(p kn.Port) bool { return p.DType.Valid() && len(p.Shape) != 1 && len(p.Shape) != 2 })
}
