package onnxpb

import (
	"errors"
	"fmt"

	"github.com/kn/kn/dtype"
)

// DataType is ONNX's number for an element type.
type DataType int64

var dataTypes = [...]struct {
	name string
	kn   dtype.Type
}{
	{"undefined", 0}, {"float", dtype.F32}, {"uint8", dtype.U8}, {"int8", dtype.I8}, {"uint16", dtype.U16},
	{"int16", dtype.I16}, {"int32", dtype.I32}, {"int64", dtype.I64}, {"string", dtype.String}, {"bool", dtype.Bool},
	{"float16", dtype.F16}, {"double", dtype.F64}, {"uint32", dtype.U32}, {"uint64", dtype.U64}, {"complex64", 0},
	{"complex128", 0}, {"bfloat16", dtype.BF16}, {"float8e4m3fn", 0}, {"float8e4m3fnuz", 0}, {"float8e5m2", 0},
	{"float8e5m2fnuz", 0}, {"uint4", 0}, {"int4", 0}, {"float4e2m1", 0}, {"float8e8m0", 0}, {"uint2", 0}, {"int2", 0},
}

// DataTypeOf returns the number of a valid element type.
func DataTypeOf(t dtype.Type) DataType {
	for i, entry := range dataTypes {
		if entry.kn == t {
			return DataType(i)
		}
	}
	return 0
}

func (t DataType) known() bool { return t >= 0 && t < DataType(len(dataTypes)) }

// DType returns the element type, or an error if kn has none for t.
func (t DataType) DType() (dtype.Type, error) {
	if !t.known() || dataTypes[t].kn == 0 {
		return 0, unsupportedType(t)
	}
	return dataTypes[t].kn, nil
}

func (t DataType) String() string {
	if !t.known() {
		return fmt.Sprint("number ", int64(t))
	}
	return dataTypes[t].name
}

// unsupportedType is an [errors.ErrUnsupported].
type unsupportedType DataType

func (t unsupportedType) Error() string {
	return fmt.Sprintf("the element type %v is unsupported", DataType(t))
}
func (unsupportedType) Unwrap() error { return errors.ErrUnsupported }
