package onnxpb

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/quota"
)

// The fields of TensorProto.
const (
	tensorDims, tensorType, tensorSegment, tensorName         = 1, 2, 3, 8
	tensorFloats, tensorInt32s, tensorInt64s, tensorRaw       = 4, 5, 7, 9
	tensorDoubles, tensorUint64s, tensorExternal, tensorWhere = 10, 11, 13, 14
	tensorStrings                                             = 6
)

// ONNX stores elements little-endian.
const bigEndian = false

// SmallBytes is the size up to which a tensor is worth holding in memory, rather than reading each time.
const SmallBytes = 4 << 10

// Tensor is a TensorProto. Its elements are in Held, in another file, or left in its own for [Tensor.Read].
type Tensor struct {
	Name  string
	DType dtype.Type
	Dims  []int
	// Coding is 0 unless the element type is a small one. The tensor is then a vector of the bytes in which elements
	// of the sizes CodedDims are packed.
	Coding    elem.Coding
	CodedDims []int
	// Err says why the tensor cannot be used. It does not stop the decoding, because nothing may need the tensor.
	Err error
	// Held has the elements if its DType is valid.
	Held array.Array
	// External, unless nil, has the location, offset and length of the elements in another file.
	External map[string]string

	message span
	raw     *span // the elements as they lie in memory, if they are stored that way
}

// Hold returns a tensor with the elements of a.
func Hold(name string, a array.Array) *Tensor {
	return &Tensor{Name: name, DType: a.DType, Dims: a.Dims, Held: a}
}

// Bytes returns the size of the elements of a tensor without an Err.
func (t *Tensor) Bytes() int { return array.Count(t.Dims) * t.DType.Size() }

// ReadTensor returns the name and the elements of the TensorProto in a file of the given size.
func ReadTensor(file io.ReaderAt, size int64, bounds quota.Limits) (name string, a array.Array, err error) {
	d := &decoder{file: file, size: size, limits: bounds}
	t := d.tensor(field{kind: protowire.BytesType, span: span{0, size}})
	switch {
	case size == 0:
		return "", a, errors.New("not an ONNX tensor: the file is empty")
	case d.err != nil:
		return "", a, fmt.Errorf("not a valid ONNX tensor: %w", d.err)
	case t.External != nil:
		return "", a, fmt.Errorf("tensor %q keeps its elements in another file", t.Name)
	}
	if err = t.Err; err == nil {
		err = cmp.Or(bounds.CheckRank(len(t.Dims)), bounds.CheckMemory("the decoded file", int64(t.Bytes())))
	}
	if err == nil {
		a, err = t.Read(file, nil)
	}
	if err == nil && t.Coding != 0 {
		size := int64(array.Count(t.CodedDims)) * int64(t.Coding.Carrier().Size())
		if err = cmp.Or(bounds.CheckRank(len(t.CodedDims)), bounds.CheckMemory("the decoded file", size)); err == nil {
			a, err = Decode(t.Coding, a.Bytes(), t.CodedDims)
		}
	}
	if err != nil {
		return "", a, fmt.Errorf("tensor %q: %w", t.Name, err)
	}
	return t.Name, a, nil
}

func (d *decoder) tensor(message field) *Tensor {
	t := create[Tensor](d)
	t.message = message.span
	var dims []int64
	var kind DataType
	var isExternal bool
	var texts []string
	entries := map[string]string{}
	for f := range d.message(message) {
		switch f.number {
		case tensorDims:
			dims = d.appendInts(dims, f)
		case tensorType:
			kind = DataType(d.int(f))
		case tensorSegment:
			t.Err = errors.New("tensors in segments are unsupported")
		case tensorName:
			t.Name = d.string(f)
		case tensorStrings:
			d.spend(2 * array.StringBytes) // the list grows by copying
			texts = append(texts, d.string(f))
		case tensorRaw:
			raw := d.expect(f, protowire.BytesType).span
			t.raw = &raw
		case tensorExternal:
			key, value := d.entry(f)
			if key == "location" || key == "offset" || key == "length" {
				entries[key] = value
			}
		case tensorWhere:
			isExternal = d.int(f) == 1
		}
	}
	if isExternal {
		const mapBytes = 400
		d.spend(mapBytes)
		t.External = entries
	}
	switch t.Err = cmp.Or(t.Err, t.setType(kind, dims)); {
	case t.Err != nil:
	case t.DType == dtype.String && (isExternal || len(texts) != array.Count(t.Dims)):
		t.Err = fmt.Errorf("it holds %d strings, but its sizes are %v", len(texts), t.Dims)
	case t.DType == dtype.String:
		t.Held = array.OfStrings(texts, t.Dims...)
	case !isExternal && t.Bytes() <= SmallBytes:
		d.spend(int64(t.Bytes()))
		t.Held, t.Err = t.read(d, nil)
	}
	return t
}

func (d *decoder) entry(message field) (key, value string) {
	for f := range d.message(message) {
		switch f.number {
		case 1:
			key = d.string(f)
		case 2:
			value = d.string(f)
		}
	}
	return key, value
}

// setType also checks that the message is long enough, so that nothing is allocated on the word of its sizes alone.
func (t *Tensor) setType(kind DataType, dims []int64) (err error) {
	if t.DType, err = kind.Carrier(); err != nil {
		return err
	}
	for _, n := range dims {
		t.Dims = append(t.Dims, int(max(min(n, math.MaxInt), math.MinInt)))
	}
	size, err := array.ByteSize(t.DType, t.Dims)
	if t.Coding = kind.Coding(); t.Coding != 0 && err == nil {
		size = t.Coding.Bytes(array.Count(t.Dims))
		t.DType, t.Dims, t.CodedDims = dtype.U8, []int{size}, t.Dims
	}
	switch {
	case err != nil || t.External != nil:
		return err
	case t.raw != nil && t.raw.len() == 0 && size > 0:
		t.raw = nil // the elements may still be in a typed field
	case t.raw != nil && t.raw.len() != int64(size):
		return fmt.Errorf("it has %d bytes, but %v%v takes %d", t.raw.len(), t.DType, t.Dims, size)
	}
	if int64(array.Count(t.Dims)) > t.message.len() {
		return fmt.Errorf("it has too few elements for %v%v", t.DType, t.Dims)
	}
	return nil
}

// Read returns the elements of a tensor that is not external, given the file from which it was decoded.
// They may lie in spare.
func (t *Tensor) Read(file io.ReaderAt, spare []byte) (array.Array, error) {
	if t.Err != nil || t.Held.DType.Valid() {
		return t.Held, t.Err
	}
	return t.read(&decoder{file: file, size: t.message.end}, spare)
}

func (t *Tensor) read(d *decoder, spare []byte) (array.Array, error) {
	if t.raw != nil && t.raw.len() > SmallBytes {
		return t.ReadRaw(d.file, t.raw.start, spare)
	}
	a, err := array.New(t.DType, t.Dims...)
	if err != nil {
		return array.Array{}, err
	}
	if t.raw != nil {
		copy(a.Data, d.peek(*t.raw))
	} else if count := t.readTyped(d, a.Data); d.err == nil && count != a.Len() {
		return array.Array{}, fmt.Errorf("it has %d elements, but %s takes %d", count, a.Describe(), a.Len())
	}
	return array.FromFile(a, bigEndian), d.err
}

// ReadRaw returns the elements that lie one after another, little-endian, at a position in a file.
func (t *Tensor) ReadRaw(file io.ReaderAt, at int64, spare []byte) (a array.Array, err error) {
	if size := t.Bytes(); 0 < size && size <= len(spare) {
		a = array.Over(t.DType, spare[:size], t.Dims...)
	} else {
		a, err = array.New(t.DType, t.Dims...)
	}
	if err == nil {
		err = ReadFull(file, a.Data, at)
	}
	return array.FromFile(a, bigEndian), err
}

// readTyped stores the entries of the typed data field in data, little-endian, and returns their number.
func (t *Tensor) readTyped(d *decoder, data []byte) (count int) {
	number, kind := typedField(t.DType)
	width := t.DType.Size()
	for f := range d.fields(t.message) {
		if f.number != number {
			continue
		}
		rest := data[min(count*width, len(data)):]
		if kind != protowire.VarintType && f.kind == protowire.BytesType && f.len() == int64(len(rest)) {
			d.fail(ReadFull(d.file, rest, f.start))
			count += len(rest) / width
			continue
		}
		for value := range d.repeated(f, kind) {
			if t.DType == dtype.Bool {
				value = min(value, 1)
			}
			if count++; count*width <= len(data) {
				var little [8]byte
				binary.LittleEndian.PutUint64(little[:], value)
				copy(data[(count-1)*width:], little[:width])
			}
		}
	}
	return count
}

// typedField says where elements are kept when they are not raw. Those of 16-bit floats are their bits.
func typedField(t dtype.Type) (protowire.Number, protowire.Type) {
	switch t {
	case dtype.F32:
		return tensorFloats, protowire.Fixed32Type
	case dtype.F64:
		return tensorDoubles, protowire.Fixed64Type
	case dtype.I64:
		return tensorInt64s, protowire.VarintType
	case dtype.U32, dtype.U64:
		return tensorUint64s, protowire.VarintType
	}
	return tensorInt32s, protowire.VarintType
}
