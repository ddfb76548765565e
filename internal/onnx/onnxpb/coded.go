package onnxpb

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
)

// codings are ONNX's small element types, which kn does not compute in.
var codings = map[DataType]elem.Coding{
	17: elem.E4M3FN, 18: elem.E4M3FNUZ, 19: elem.E5M2, 20: elem.E5M2FNUZ, 21: elem.Uint4, 22: elem.Int4,
	23: elem.E2M1, 24: elem.E8M0, 25: elem.Uint2, 26: elem.Int2,
}

// Coding returns the coding of a small element type, or 0 for any other.
func (t DataType) Coding() elem.Coding { return codings[t] }

// DataTypeOfCoding is the reverse of [DataType.Coding].
func DataTypeOfCoding(c elem.Coding) DataType {
	for t, coding := range codings {
		if coding == c {
			return t
		}
	}
	return 0
}

// Carrier is like [DataType.DType], but for a small type it returns one that holds all its numbers.
func (t DataType) Carrier() (dtype.Type, error) {
	if c := t.Coding(); c != 0 {
		return c.Carrier(), nil
	}
	return t.DType()
}

// Decode returns the numbers that are packed in dense bytes, in the coding's carrier.
func Decode(c elem.Coding, packed []byte, dims []int) (array.Array, error) {
	a, err := array.New(c.Carrier(), dims...)
	if err != nil {
		return a, err
	}
	var numbers [256]float32
	for code := range 1 << c.Bits() {
		numbers[code] = c.Value(byte(code))
	}
	if c.IsFloat() {
		for i, floats := 0, elem.As[float32](a.Data); i < len(floats); i++ {
			floats[i] = numbers[c.At(packed, i)]
		}
		return a, nil
	}
	for i := range a.Data {
		a.Data[i] = byte(int(numbers[c.At(packed, i)]))
	}
	return a, nil
}
