package oip

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/serve/internal/budget"
	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/tensor"
)

// The raw form of a tensor is its elements in row-major order, little-endian. Each string follows its length, in 4 bytes.

// stringBytes is the memory for a string besides its text: its place in a tensor, and in the copies of that list.
const stringBytes = 64

// Bytes returns the memory of a tensor of numbers or bools, which is its raw form: kn's processors are little-endian.
// If t is not contiguous, it is that of a copy.
func Bytes(t *tensor.Tensor) []byte { return views[t.DType()](t) }

var views = [...]func(*tensor.Tensor) []byte{
	dtype.Bool: view[bool],
	dtype.I8:   view[int8], dtype.I16: view[int16], dtype.I32: view[int32], dtype.I64: view[int64],
	dtype.U8: view[uint8], dtype.U16: view[uint16], dtype.U32: view[uint32], dtype.U64: view[uint64],
	dtype.F16: view[dtype.Float16], dtype.BF16: view[dtype.BFloat16], dtype.F32: view[float32], dtype.F64: view[float64],
}

func view[T dtype.Element](t *tensor.Tensor) []byte {
	data, _ := tensor.Data[T](t) // T was chosen by the tensor's type
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*t.DType().Size())
}

// Size returns the length of the raw form of t.
func Size(t *tensor.Tensor) int64 {
	if t.DType() != dtype.String {
		return int64(t.Len()) * int64(t.DType().Size())
	}
	var size int64
	for _, s := range stringsOf(t) {
		size += 4 + int64(len(s))
	}
	return size
}

func stringsOf(t *tensor.Tensor) []string {
	values, _ := tensor.Strings(t) // the callers have looked at the type
	return values
}

// rawOf may return the tensor's own memory.
func rawOf(t *tensor.Tensor) []byte {
	if t.DType() != dtype.String {
		return Bytes(t)
	}
	raw := make([]byte, 0, Size(t))
	for _, s := range stringsOf(t) {
		raw = append(binary.LittleEndian.AppendUint32(raw, uint32(len(s))), s...)
	}
	return raw
}

// zeros returns a tensor of numbers or bools, to be filled.
func (l layout) zeros(memory *budget.Account) (*tensor.Tensor, error) {
	if err := memory.Take(int64(l.count) * int64(l.dtype.Size())); err != nil {
		return nil, err
	}
	t := tensor.Zeros(l.dtype, l.dims...)
	if t.Err() != nil {
		return nil, refusal.Bad("%v", t.Err())
	}
	return t, nil
}

// roomForStrings returns an empty list for the elements, whose text is at most so long.
func (l layout) roomForStrings(textBytes int, memory *budget.Account) ([]string, error) {
	if err := memory.Take(int64(l.count)*stringBytes + int64(textBytes)); err != nil {
		return nil, err
	}
	return make([]string, 0, l.count), nil
}

func (l layout) ofStrings(values []string) *tensor.Tensor {
	return tensor.OfStrings(values).Reshape(l.dims...)
}

func (l layout) fromRaw(raw []byte, memory *budget.Account) (*tensor.Tensor, error) {
	if l.dtype == dtype.String {
		return l.stringsFromRaw(raw, memory)
	}
	if size := l.count * l.dtype.Size(); len(raw) != size {
		return nil, refusal.Bad("%s of shape %v takes %d bytes, but there are %d", TypeName(l.dtype), l.dims, size, len(raw))
	}
	if l.dtype == dtype.Bool && slices.ContainsFunc(raw, func(b byte) bool { return b > 1 }) {
		return nil, refusal.Bad("each byte of a BOOL must be 0 or 1")
	}
	t, err := l.zeros(memory)
	if err == nil {
		copy(Bytes(t), raw)
	}
	return t, err
}

func (l layout) stringsFromRaw(raw []byte, memory *budget.Account) (*tensor.Tensor, error) {
	if l.count > len(raw)/4 {
		return nil, l.wrongCount("fewer")
	}
	values, err := l.roomForStrings(len(raw), memory)
	if err != nil {
		return nil, err
	}
	for len(values) < l.count {
		if len(raw) < 4 || int64(binary.LittleEndian.Uint32(raw)) > int64(len(raw)-4) {
			return nil, refusal.Bad("the data ends within string %d, each of which must follow its length in 4 bytes", len(values))
		}
		end := 4 + int(binary.LittleEndian.Uint32(raw))
		values, raw = append(values, string(raw[4:end])), raw[end:]
	}
	if len(raw) > 0 {
		return nil, l.wrongCount("more")
	}
	return l.ofStrings(values), nil
}
