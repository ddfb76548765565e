// Package onnxpb reads and writes the protobuf messages of ONNX: models, and single tensors.
//
// It reads through a small window, and steps over large tensors, so that a file is never in memory as a whole.
package onnxpb

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/quota"
)

var (
	errTruncated = errors.New("it is truncated")
	errMalformed = errors.New("the protobuf is malformed")
)

const windowBytes = 16 << 10

// A span is a range of bytes of the file.
type span struct{ start, end int64 }

func (s span) len() int64 { return s.end - s.start }

// A field is one entry of a message. A number is in value; anything longer stays in the file.
type field struct {
	number protowire.Number
	kind   protowire.Type
	value  uint64
	span
}

// A decoder keeps its first error, after which every message seems to have ended.
type decoder struct {
	file   io.ReaderAt
	size   int64
	window []byte
	at     int64 // where the window starts
	err    error

	limits       quota.Limits
	depth, nodes int
	spent        int64 // the bytes that what was decoded takes in memory
}

// spend is called before an allocation, because two bytes of a file can stand for a struct of hundreds.
func (d *decoder) spend(bytes int64) {
	d.spent += bytes
	d.fail(d.limits.CheckMemory("the decoded file", d.spent))
}

// add appends to a list that is kept. A list that grows by doubling may have as much room again.
func add[T any](d *decoder, list *[]T, item T) {
	d.spend(2 * int64(unsafe.Sizeof(item)))
	*list = append(*list, item)
}

// create allocates a message that is kept.
func create[T any](d *decoder) *T {
	message := new(T)
	d.spend(int64(unsafe.Sizeof(*message)))
	return message
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) malformed(at int64) { d.fail(fmt.Errorf("%w at byte %d", errMalformed, at)) }

// ReadFull fills data from a position in a file.
func ReadFull(file io.ReaderAt, data []byte, at int64) error {
	n, err := file.ReadAt(data, at)
	switch {
	case n == len(data):
		return nil
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	}
	return err
}

// peek returns the bytes of s, which are valid until the next call.
func (d *decoder) peek(s span) []byte {
	if d.err == nil && (s.start < d.at || s.end > d.at+int64(len(d.window))) {
		n := int(min(max(s.len(), windowBytes), d.size-s.start, math.MaxInt))
		if d.fail(array.CheckMemory(n)); d.err != nil {
			return nil
		}
		if n > cap(d.window) {
			d.window = make([]byte, n)
		}
		d.window, d.at = d.window[:n], s.start
		d.fail(ReadFull(d.file, d.window, d.at))
	}
	if d.err != nil {
		return nil
	}
	return d.window[s.start-d.at : s.end-d.at]
}

// number reads a value of the given wire type from the start of s, and moves that start past it.
func (d *decoder) number(s *span, kind protowire.Type) uint64 {
	const longestVarint = 10
	data := d.peek(span{s.start, min(s.start+longestVarint, s.end)})
	var value uint64
	var n int
	switch kind {
	case protowire.VarintType, protowire.BytesType:
		value, n = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		value, n = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var narrow uint32
		narrow, n = protowire.ConsumeFixed32(data)
		value = uint64(narrow)
	default:
		d.malformed(s.start)
	}
	if n < 0 && len(data) < longestVarint && s.end == d.size {
		d.fail(fmt.Errorf("%w: it ends within a field, after %d bytes", errTruncated, d.size))
	} else if n < 0 {
		d.malformed(s.start)
	}
	s.start += int64(max(n, 0))
	return value
}

// fields iterates over the message in s.
func (d *decoder) fields(s span) iter.Seq[field] {
	return func(yield func(field) bool) {
		for s := s; s.start < s.end && d.err == nil; {
			var f field
			if f.number, f.kind = protowire.DecodeTag(d.number(&s, protowire.VarintType)); f.number < 1 {
				d.malformed(s.start)
			}
			f.start = s.start
			if f.value = d.number(&s, f.kind); f.kind == protowire.BytesType {
				f.start = s.start
				d.skip(&s, f.value)
			}
			if f.end = s.start; d.err != nil || !yield(f) {
				return
			}
		}
	}
}

func (d *decoder) skip(s *span, n uint64) {
	switch {
	case n <= uint64(s.len()):
		s.start += int64(n)
	case s.end == d.size:
		d.fail(fmt.Errorf("%w: a field of %d bytes starts at byte %d of %d", errTruncated, n, s.start, d.size))
	default:
		d.malformed(s.start)
	}
}

func (d *decoder) expect(f field, kind protowire.Type) field {
	if f.kind != kind {
		d.malformed(f.start)
	}
	return f
}

func (d *decoder) message(f field) iter.Seq[field] {
	return d.fields(d.expect(f, protowire.BytesType).span)
}

// nested is message for the messages that can contain their own kind.
func (d *decoder) nested(f field) iter.Seq[field] {
	return func(yield func(field) bool) {
		d.fail(d.limits.CheckNesting(max(d.depth-1, 0))) // the types in the innermost graph are no level of their own
		d.depth++
		d.message(f)(yield)
		d.depth--
	}
}

func (d *decoder) string(f field) string {
	d.spend(f.len())
	return string(d.peek(d.expect(f, protowire.BytesType).span))
}

func (d *decoder) int(f field) int64 { return int64(d.expect(f, protowire.VarintType).value) }

// repeated iterates over the numbers of one entry of a repeated field, packed or not.
func (d *decoder) repeated(f field, kind protowire.Type) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if f.kind != protowire.BytesType {
			yield(d.expect(f, kind).value)
			return
		}
		for s := f.span; s.start < s.end; {
			if value := d.number(&s, kind); d.err != nil || !yield(value) {
				return
			}
		}
	}
}

func (d *decoder) appendInts(list []int64, f field) []int64 {
	for value := range d.repeated(f, protowire.VarintType) {
		add(d, &list, int64(value))
	}
	return list
}
