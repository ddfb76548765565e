package parquetio

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/parquet-go/parquet-go"
)

// An orderedGroup keeps its fields in the order given, where the library's own sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func groupOf(fields []arrow.Field) parquet.Node {
	g := orderedGroup{Group: parquet.Group{}}
	for _, field := range fields {
		g.Group[field.Name] = parquet.Optional(nodeOf(field.Type))
		g.fields = append(g.fields, parquet.Group{field.Name: g.Group[field.Name]}.Fields()...)
	}
	return g
}

var leafNodes = map[arrow.Type]parquet.Node{
	arrow.BOOL: parquet.Leaf(parquet.BooleanType), arrow.DATE32: parquet.Date(),
	arrow.INT8: parquet.Int(8), arrow.INT16: parquet.Int(16), arrow.INT32: parquet.Int(32), arrow.INT64: parquet.Int(64),
	arrow.UINT8: parquet.Uint(8), arrow.UINT16: parquet.Uint(16), arrow.UINT32: parquet.Uint(32), arrow.UINT64: parquet.Uint(64),
	arrow.FLOAT16: parquet.Leaf(parquet.FloatType), // which Spark can read
	arrow.FLOAT32: parquet.Leaf(parquet.FloatType), arrow.FLOAT64: parquet.Leaf(parquet.DoubleType),
	arrow.STRING: parquet.String(), arrow.NULL: parquet.String(), arrow.BINARY: parquet.Leaf(parquet.ByteArrayType),
}

// nodeOf takes the types that the readers of files give.
func nodeOf(t arrow.DataType) parquet.Node {
	switch t := t.(type) {
	case *arrow.StructType:
		return groupOf(t.Fields())
	case *arrow.MapType:
		return parquet.Map(nodeOf(t.KeyType()), parquet.Optional(nodeOf(t.ItemType())))
	case *arrow.ListType:
		return parquet.List(parquet.Optional(nodeOf(t.Elem())))
	case *arrow.TimestampType:
		return parquet.TimestampAdjusted(timeUnits[t.Unit], t.TimeZone != "")
	case *arrow.Time32Type:
		return parquet.TimeAdjusted(timeUnits[t.Unit], false)
	case *arrow.Time64Type:
		return parquet.TimeAdjusted(timeUnits[t.Unit], false)
	case *arrow.FixedSizeBinaryType:
		return parquet.Leaf(parquet.FixedLenByteArrayType(t.ByteWidth))
	case *arrow.Decimal128Type:
		return parquet.Decimal(int(t.Scale), int(t.Precision), parquet.FixedLenByteArrayType(t.Bytes()))
	}
	return leafNodes[t.ID()]
}

// valuesOf returns a function that gives each value of a leaf that is not null.
func valuesOf(a arrow.Array) func(i int) parquet.Value {
	switch a := a.(type) {
	case *array.Null:
		return nil
	case *array.Boolean:
		return func(i int) parquet.Value { return parquet.BooleanValue(a.Value(i)) }
	case *array.Int8:
		return as32(a.Values())
	case *array.Int16:
		return as32(a.Values())
	case *array.Uint8:
		return as32(a.Values())
	case *array.Uint16:
		return as32(a.Values())
	case *array.Int32, *array.Uint32, *array.Date32, *array.Time32:
		return as32(arrow.GetValues[int32](a.Data(), 1))
	case *array.Int64, *array.Uint64, *array.Timestamp, *array.Time64:
		values := arrow.GetValues[int64](a.Data(), 1)
		return func(i int) parquet.Value { return parquet.Int64Value(values[i]) }
	case *array.Float16:
		return func(i int) parquet.Value { return parquet.FloatValue(a.Value(i).Float32()) }
	case *array.Float32:
		return func(i int) parquet.Value { return parquet.FloatValue(a.Value(i)) }
	case *array.Float64:
		return func(i int) parquet.Value { return parquet.DoubleValue(a.Value(i)) }
	case *array.String:
		return func(i int) parquet.Value { return parquet.ByteArrayValue([]byte(a.Value(i))) }
	case *array.Binary:
		return func(i int) parquet.Value { return parquet.ByteArrayValue(a.Value(i)) }
	case *array.FixedSizeBinary:
		return func(i int) parquet.Value { return parquet.FixedLenByteArrayValue(a.Value(i)) }
	case *array.Decimal128:
		return func(i int) parquet.Value {
			high := binary.BigEndian.AppendUint64(nil, uint64(a.Value(i).HighBits()))
			return parquet.FixedLenByteArrayValue(binary.BigEndian.AppendUint64(high, a.Value(i).LowBits()))
		}
	}
	panic(fmt.Sprintf("no reader gives a column of %v", a.DataType()))
}

func as32[T int8 | int16 | int32 | uint8 | uint16](values []T) func(int) parquet.Value {
	return func(i int) parquet.Value { return parquet.Int32Value(int32(values[i])) }
}
