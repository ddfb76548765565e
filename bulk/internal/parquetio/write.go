package parquetio

import (
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/parquet-go/parquet-go"

	"github.com/kn/kn/bulk/internal/table"
)

// rowGroupBytes bounds what a writer holds, since a row group is written only once it is whole.
const rowGroupBytes = 8 << 20

type writer struct {
	to   *parquet.GenericWriter[any]
	held int64
}

// NewWriter writes columns that may all hold nulls, with the encodings and compression that every reader knows.
func NewWriter(w io.Writer, fields []arrow.Field) table.Writer {
	to := parquet.NewGenericWriter[any](w, parquet.NewSchema("schema", groupOf(fields)),
		parquet.Compression(&parquet.Snappy), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain))
	for _, field := range fields {
		if items, has := field.Metadata.GetValue(table.ItemsKey); has {
			to.SetKeyValueMetadata(table.ItemsKey+"."+field.Name, items)
		}
	}
	return &writer{to: to}
}

// A shredder adds the entries that one value of an array gives to one leaf, after the levels of what is around it.
type shredder func(to []parquet.Value, i, repetition, definition int) []parquet.Value

// shredders returns one for each leaf of an array that is within so many lists. Only a map's keys are required.
func shredders(a arrow.Array, lists int, isRequired bool) (leaves []shredder) {
	step, isNull := 1, a.IsNull
	if isRequired {
		step = 0
	}
	if a.DataType().ID() == arrow.NULL {
		isNull = func(int) bool { return true }
	}
	switch a := a.(type) {
	case *array.Struct:
		for field := range a.NumField() {
			for _, inner := range shredders(a.Field(field), lists, false) {
				leaves = append(leaves, func(to []parquet.Value, i, repetition, definition int) []parquet.Value {
					if isNull(i) {
						return append(to, parquet.Value{}.Level(repetition, definition, 0))
					}
					return inner(to, i, repetition, definition+step)
				})
			}
		}
		return leaves
	case *array.Map:
		leaves = append(shredders(a.Keys(), lists+1, true), shredders(a.Items(), lists+1, false)...)
	case *array.List:
		leaves = shredders(a.ListValues(), lists+1, false)
	default:
		value, hasNulls := valuesOf(a), a.NullN() > 0
		return []shredder{func(to []parquet.Value, i, repetition, definition int) []parquet.Value {
			if hasNulls && isNull(i) {
				return append(to, parquet.Value{}.Level(repetition, definition, 0))
			}
			return append(to, value(i).Level(repetition, definition+step, 0))
		}}
	}
	list := a.(array.ListLike)
	for k, inner := range leaves {
		leaves[k] = func(to []parquet.Value, i, repetition, definition int) []parquet.Value {
			start, end := list.ValueOffsets(i)
			if isNull(i) {
				return append(to, parquet.Value{}.Level(repetition, definition, 0))
			} else if start == end {
				return append(to, parquet.Value{}.Level(repetition, definition+step, 0))
			}
			for item := start; item < end; item++ {
				to, repetition = inner(to, int(item), repetition, definition+step+1), lists+1
			}
			return to
		}
	}
	return leaves
}

var scratch = sync.Pool{New: func() any { return new([]parquet.Value) }}

func (w *writer) Write(columns []arrow.Array) error {
	var leaves []shredder
	for _, column := range columns {
		leaves = append(leaves, shredders(column, 0, false)...)
	}
	rows := columns[0].Len()
	err := table.Each(len(leaves), func(leaf int) error {
		const enough = 4096 // values, which stay in the cache
		values := scratch.Get().(*[]parquet.Value)
		defer scratch.Put(values)
		for row := 0; row < rows; {
			some := (*values)[:0]
			for ; row < rows && len(some) < enough; row++ {
				some = leaves[leaf](some, row, 0, 0)
			}
			if _, err := w.to.ColumnWriters()[leaf].WriteRowValues(some); err != nil {
				return err
			}
			*values = some
		}
		return nil
	})
	if w.held += table.Size(columns); err != nil || w.held < rowGroupBytes {
		return err
	}
	w.held = 0
	return w.to.Flush()
}

func (w *writer) Close() error { return w.to.Close() }
