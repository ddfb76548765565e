package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/parquet-go/parquet-go"

	"github.com/kn/kn/bulk/internal/table"
)

func (n *node) startsAt(e *entries, i int) bool {
	return (e.repetitions == nil || e.repetitions[i] <= n.repetition) && (e.definition == nil || e.definition[i] >= n.exists)
}

// validity counts a node's values, and returns a bit for each unless none is null.
func (n *node) validity(e *entries) (length int, valid []byte) {
	isDeepest := e.repetitions == nil || len(n.children) == 0
	if isDeepest && bytes.Count(e.definition, []byte{n.present}) == len(e.definition) {
		return e.count, nil
	}
	valid, hasNull := make([]byte, (e.count+7)/8), false
	for i := range e.count {
		if !n.startsAt(e, i) {
			continue
		}
		if e.definition[i] >= n.present {
			bitutil.SetBit(valid, length)
		} else {
			hasNull = true
		}
		length++
	}
	if !hasNull {
		return length, nil
	}
	return length, valid
}

// assemble makes a node's array from the entries of the leaves below it.
func (n *node) assemble(leaves map[int]*entries) (_ arrow.Array, err error) {
	e := leaves[n.leaf]
	length, valid := n.validity(e)
	if len(n.children) == 0 {
		return leafArray(n.field.Type, e, length, valid)
	}
	children := make([]arrow.Array, len(n.children))
	for i, child := range n.children {
		if children[i], err = child.assemble(leaves); err != nil {
			return nil, err
		}
	}
	if n.field.Type.ID() == arrow.STRUCT {
		return table.NewNullable(n.field.Type, length, valid, nil, children...), nil
	}
	offsets, items, item := make([]int32, 0, length+1), int32(0), n.children[0]
	for i := range e.count {
		if n.startsAt(e, i) {
			offsets = append(offsets, items)
		}
		if item.startsAt(e, i) {
			items++
		}
	}
	return table.NewNullable(n.field.Type, length, valid, [][]byte{arrow.GetBytes(append(offsets, items))}, children...), nil
}

// leafArray spreads the stored values over the places that are not null.
func leafArray(t arrow.DataType, e *entries, length int, valid []byte) (arrow.Array, error) {
	isValid := func(i int) bool { return valid == nil || bitutil.BitIsSet(valid, i) }
	switch t.ID() {
	case arrow.NULL:
		return array.NewNull(length), nil
	case arrow.STRING, arrow.BINARY:
		offsets, ends := make([]int32, length+1), e.ends
		for i := range length {
			if offsets[i+1] = offsets[i]; isValid(i) {
				offsets[i+1], ends = ends[0], ends[1:]
			}
		}
		return table.NewNullable(t, length, valid, [][]byte{arrow.GetBytes(offsets), e.data}), nil
	}
	bits := t.(arrow.FixedWidthDataType).BitWidth()
	if valid == nil && bits == 8*e.width && t.ID() != arrow.DECIMAL128 {
		return table.NewArray(t, length, [][]byte{e.data}), nil
	}
	data, next := make([]byte, (length*bits+7)/8), 0
	for i := range length {
		if !isValid(i) {
			continue
		}
		stored, place := e.bytesAt(next), data[i*bits/8:][:bits/8]
		switch next++; {
		case t.ID() == arrow.BOOL:
			bitutil.SetBitTo(data, i, stored[0] != 0)
		case t.ID() == arrow.DECIMAL128:
			widenDecimal(place, stored, e.kind)
		case e.kind == parquet.Int96:
			const julianDayOf1970, microsecondsInADay = 2440588, 86400e6
			nanoseconds, day := int64(binary.LittleEndian.Uint64(stored)), int32(binary.LittleEndian.Uint32(stored[8:]))
			if nanoseconds%1000 != 0 {
				return nil, errors.New("it has INT96 timestamps that are finer than microseconds: write them as INT64")
			}
			binary.LittleEndian.PutUint64(place, uint64(int64(day-julianDayOf1970)*microsecondsInADay+nanoseconds/1000))
		default:
			copy(place, stored) // of a narrow integer, the low bytes
		}
	}
	return table.NewNullable(t, length, valid, [][]byte{data}), nil
}

// widenDecimal extends the sign. Parquet stores a decimal as an integer, or as bytes with the highest first.
func widenDecimal(wide, stored []byte, kind parquet.Kind) {
	n := copy(wide, stored[max(len(stored)-len(wide), 0):])
	if kind != parquet.Int32 && kind != parquet.Int64 {
		slices.Reverse(wide[:n])
	}
	for i := n; n > 0 && i < len(wide); i++ {
		wide[i] = byte(int8(wide[n-1]) >> 7)
	}
}
