package fit

import (
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	arrowarray "github.com/apache/arrow-go/v18/arrow/array"

	"github.com/kn/kn"
	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// columnTypes widens the floats of 16 bits, which few readers know.
var columnTypes = map[dtype.Type]arrow.DataType{
	dtype.Bool: arrow.FixedWidthTypes.Boolean, dtype.String: arrow.BinaryTypes.String,
	dtype.F16: arrow.PrimitiveTypes.Float32, dtype.BF16: arrow.PrimitiveTypes.Float32,
	dtype.F32: arrow.PrimitiveTypes.Float32, dtype.F64: arrow.PrimitiveTypes.Float64,
	dtype.I8: arrow.PrimitiveTypes.Int8, dtype.I16: arrow.PrimitiveTypes.Int16,
	dtype.I32: arrow.PrimitiveTypes.Int32, dtype.I64: arrow.PrimitiveTypes.Int64,
	dtype.U8: arrow.PrimitiveTypes.Uint8, dtype.U16: arrow.PrimitiveTypes.Uint16,
	dtype.U32: arrow.PrimitiveTypes.Uint32, dtype.U64: arrow.PrimitiveTypes.Uint64,
}

// listDepth is how many lists a row's value is within: one for each axis after the first, but none for [rows,1].
func listDepth(port kn.Port) int {
	if len(port.Shape) == 2 && port.Shape[1] == shape.Fixed(1) && port.Labels == nil {
		return 0
	}
	return len(port.Shape) - 1
}

// Field describes the column for an output whose first axis is the rows. The items of a list of fixed length are named
// by their labels, or if there are none and numbered is set, by their positions.
func Field(port kn.Port, numbered bool) arrow.Field {
	field := arrow.Field{Name: port.Name, Type: columnTypes[port.DType], Nullable: true}
	for range listDepth(port) {
		field.Type = arrow.ListOf(field.Type)
	}
	if listDepth(port) != 1 {
		return field
	}
	names := port.Labels
	if width, _ := port.Shape[1].Int(); len(names) != width {
		names = nil
		for i := 0; numbered && i < width; i++ {
			names = append(names, strconv.Itoa(i))
		}
	}
	if len(names) == 0 {
		return field
	}
	return table.WithItems(field, names)
}

// Column returns an output for so many rows as an array of its Field's type.
func Column(port kn.Port, t *tensor.Tensor, rows int) (arrow.Array, error) {
	dims := t.Dims()
	if err := t.Err(); err != nil {
		return nil, err
	} else if t.DType() != port.DType || len(dims) != len(port.Shape) || dims[0] != rows || listDepth(port) == 0 && t.Len() != rows {
		return nil, fmt.Errorf("the output %v is %v%v for %d rows", port, t.DType(), shape.FromInts(dims), rows)
	} else if t.Len() > math.MaxInt32 {
		return nil, fmt.Errorf("the output %q has over 2^31 values for %d rows", port.Name, rows)
	}
	column, err := flatColumn(t)
	for axis := listDepth(port); axis > 0 && err == nil; axis-- {
		offsets := make([]int32, array.Count(dims[:axis])+1)
		for i := range offsets {
			offsets[i] = int32(i * dims[axis])
		}
		column = table.NewArray(arrow.ListOf(column.DataType()), len(offsets)-1, [][]byte{arrow.GetBytes(offsets)}, column)
	}
	return column, err
}

func flatColumn(t *tensor.Tensor) (arrow.Array, error) {
	switch t.DType() {
	case dtype.String:
		texts, err := tensor.Strings(t)
		return table.Strings(texts), err
	case dtype.Bool:
		truths, err := tensor.Data[bool](t)
		builder := arrowarray.NewBooleanBuilder(table.Memory)
		builder.AppendValues(truths, nil)
		return builder.NewArray(), err
	case dtype.F16, dtype.BF16:
		t = t.Cast(dtype.F32)
	}
	a, err := (*array.Handle)(t.Reshape(t.Len())).Unwrap()
	if err == nil {
		a, err = a.Dense()
	}
	if err != nil {
		return nil, err
	}
	return table.NewArray(columnTypes[a.DType], a.Len(), [][]byte{a.Bytes()}), nil
}
