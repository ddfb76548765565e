// Package parquetio reads Parquet into Arrow's arrays, and writes it from them, a column at a time.
package parquetio

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// A node is a column, or a part of a nested one. Parquet stores only leaves, each entry of which has two levels: how
// many of the lists around it go on from the entry before (repetition), and how much of its path is there (definition).
type node struct {
	field    arrow.Field
	children []*node
	// leaf is the first at or below this node. Its levels tell where the node has values.
	leaf int
	// A value starts at each entry that repeats no deeper than repetition, and is defined as far as exists.
	// It is null unless the entry is defined as far as present.
	repetition, exists, present byte
	// unsupported matters only if the column is chosen.
	unsupported error
}

// A schemaReader goes through the schema as a file lists it: each group, and then what is in it.
type schemaReader struct {
	elements []format.SchemaElement
	leaves   int
}

func readSchema(elements []format.SchemaElement) (columns []*node) {
	r := &schemaReader{elements: elements[1:]}
	for range elements[0].NumChildren.V {
		columns = append(columns, r.read(node{}, ""))
	}
	return columns
}

// read returns the next node, given the levels of its parent. Within a list, listName is that of the list.
func (r *schemaReader) read(parent node, listName string) *node {
	e := r.elements[0]
	r.elements = r.elements[1:]
	n := &node{leaf: r.leaves, repetition: parent.repetition, exists: parent.exists, present: parent.present}
	n.field = arrow.Field{Name: e.Name, Nullable: true}
	switch e.RepetitionType.V {
	case format.Optional:
		n.present++
	case format.Repeated:
		item := r.fill(e, &node{leaf: n.leaf, repetition: n.repetition + 1, exists: n.present + 1, present: n.present + 1})
		// The format's rules for old files say when the repeated group is the item, and when it only holds the item.
		if listName != "" && len(item.children) == 1 && item.field.Type.ID() == arrow.STRUCT &&
			e.Name != "array" && e.Name != listName+"_tuple" {
			item = item.children[0]
		}
		n.children, n.field.Type, n.unsupported = []*node{item}, arrow.ListOf(item.field.Type), item.unsupported
		return n
	}
	return r.fill(e, n)
}

// fill gives a node its type and its children.
func (r *schemaReader) fill(e format.SchemaElement, n *node) *node {
	if e.NumChildren.V == 0 {
		r.leaves++
		if n.field.Type = leafType(e); n.field.Type == nil {
			n.field.Type, n.unsupported = arrow.Null, fmt.Errorf("kn cannot read the type of %q", e.Name)
		}
		return n
	}
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	isList = isList || isConverted(e, deprecated.List)
	isMap = isMap || isConverted(e, deprecated.Map) || isConverted(e, deprecated.MapKeyValue)
	if (isList || isMap) && e.NumChildren.V == 1 && r.elements[0].RepetitionType.V == format.Repeated {
		listName := e.Name
		if isMap {
			listName = ""
		}
		list := r.read(*n, listName)
		n.children, n.field.Type, n.unsupported = list.children, list.field.Type, list.unsupported
		if entry := n.children[0]; isMap && len(entry.children) == 2 {
			n.field.Type = arrow.MapOf(entry.children[0].field.Type, entry.children[1].field.Type)
			entry.field.Type = n.field.Type.(*arrow.MapType).Elem()
		}
		return n
	}
	var fields []arrow.Field
	for range e.NumChildren.V {
		child := r.read(*n, "")
		n.children, fields = append(n.children, child), append(fields, child.field)
		if child.unsupported != nil {
			n.unsupported = child.unsupported
		}
	}
	n.field.Type = arrow.StructOf(fields...)
	return n
}

func isConverted(e format.SchemaElement, t deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && e.ConvertedType.V == t
}

var physicalTypes = map[format.Type]arrow.DataType{
	format.Boolean: arrow.FixedWidthTypes.Boolean, format.Int32: arrow.PrimitiveTypes.Int32,
	format.Int64: arrow.PrimitiveTypes.Int64, format.Float: arrow.PrimitiveTypes.Float32,
	format.Double: arrow.PrimitiveTypes.Float64, format.ByteArray: arrow.BinaryTypes.Binary,
	format.Int96: arrow.FixedWidthTypes.Timestamp_us, // as Spark, which still writes it, means it
}

// integerTypes has the signed type of each width, and then the unsigned one.
var integerTypes = map[int8][2]arrow.DataType{
	8:  {arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Uint8},
	16: {arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Uint16},
	32: {arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Uint32},
	64: {arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Uint64},
}

// convertedTypes are for files from before logical types.
var convertedTypes = map[deprecated.ConvertedType]arrow.DataType{
	deprecated.UTF8: arrow.BinaryTypes.String, deprecated.Enum: arrow.BinaryTypes.String,
	deprecated.Json: arrow.BinaryTypes.String, deprecated.Date: arrow.FixedWidthTypes.Date32,
	deprecated.TimeMillis: arrow.FixedWidthTypes.Time32ms, deprecated.TimeMicros: arrow.FixedWidthTypes.Time64us,
	deprecated.TimestampMillis: arrow.FixedWidthTypes.Timestamp_ms,
	deprecated.TimestampMicros: arrow.FixedWidthTypes.Timestamp_us,
	deprecated.Int8:            integerTypes[8][0], deprecated.Uint8: integerTypes[8][1],
	deprecated.Int16: integerTypes[16][0], deprecated.Uint16: integerTypes[16][1],
	deprecated.Uint32: integerTypes[32][1], deprecated.Uint64: integerTypes[64][1],
}

// leafType returns nil for a type that has no array here.
func leafType(e format.SchemaElement) arrow.DataType {
	switch t := e.LogicalType.Value.(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		return arrow.BinaryTypes.String
	case *format.NullType:
		return arrow.Null
	case *format.Float16Type:
		return arrow.FixedWidthTypes.Float16
	case *format.DateType:
		return arrow.FixedWidthTypes.Date32
	case *format.DecimalType:
		return decimalType(t.Precision, t.Scale)
	case *format.IntType:
		if t.IsSigned {
			return integerTypes[t.BitWidth][0]
		}
		return integerTypes[t.BitWidth][1]
	case *format.TimeType:
		if unitOf(t.Unit) == arrow.Millisecond {
			return arrow.FixedWidthTypes.Time32ms
		}
		return &arrow.Time64Type{Unit: unitOf(t.Unit)}
	case *format.TimestampType:
		if t.IsAdjustedToUTC {
			return &arrow.TimestampType{Unit: unitOf(t.Unit), TimeZone: "UTC"}
		}
		return &arrow.TimestampType{Unit: unitOf(t.Unit)}
	}
	switch {
	case isConverted(e, deprecated.Decimal):
		return decimalType(e.Precision.V, e.Scale.V)
	case e.ConvertedType.Valid && convertedTypes[e.ConvertedType.V] != nil:
		return convertedTypes[e.ConvertedType.V]
	case e.Type.V == format.FixedLenByteArray:
		return &arrow.FixedSizeBinaryType{ByteWidth: int(e.TypeLength.V)}
	}
	return physicalTypes[e.Type.V]
}

func decimalType(precision, scale int32) arrow.DataType {
	const mostDigits = 38
	if precision > mostDigits {
		return nil
	}
	return &arrow.Decimal128Type{Precision: precision, Scale: scale}
}

var timeUnits = map[arrow.TimeUnit]parquet.TimeUnit{
	arrow.Millisecond: parquet.Millisecond, arrow.Microsecond: parquet.Microsecond, arrow.Nanosecond: parquet.Nanosecond,
}

func unitOf(unit format.TimeUnit) arrow.TimeUnit {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return arrow.Millisecond
	case *format.MicroSeconds:
		return arrow.Microsecond
	}
	return arrow.Nanosecond
}
