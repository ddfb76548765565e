package array

import (
	"unsafe"

	"github.com/kn/kn/internal/elem"
)

// Copy copies src into dst. They must have the same type and sizes, and must not overlap.
func Copy(dst, src Array) {
	switch {
	case dst.Len() == 0:
	case dst.IsDense() && src.IsDense():
		copy(dst.Bytes(), src.Bytes())
	case len(dst.Dims) == 1:
		elem.CopyGrid(dst.DType.Size(), elem.Grid{Data: dst.Data, Offset: dst.Offset, Col: dst.Strides[0]},
			elem.Grid{Data: src.Data, Offset: src.Offset, Col: src.Strides[0]}, 1, dst.Dims[0])
	case len(dst.Dims) == 2:
		elem.CopyGrid(dst.DType.Size(), dst.grid(), src.grid(), dst.Dims[0], dst.Dims[1])
	default:
		for i := range dst.Dims[0] {
			Copy(dst.Index(i), src.Index(i))
		}
	}
}

func (a Array) grid() elem.Grid {
	return elem.Grid{Data: a.Data, Offset: a.Offset, Row: a.Strides[0], Col: a.Strides[1]}
}

// Index returns the view at position i of the first axis.
func (a Array) Index(i int) Array {
	return Array{DType: a.DType, Data: a.Data, Offset: a.Offset + i*a.Strides[0], Dims: a.Dims[1:], Strides: a.Strides[1:]}
}

// Reach returns the lowest and the highest offset of an element. There must be one.
func (a Array) Reach() (lo, hi int) {
	lo, hi = a.Offset, a.Offset
	for i, n := range a.Dims {
		reach := (n - 1) * a.Strides[i]
		lo, hi = lo+min(reach, 0), hi+max(reach, 0)
	}
	return lo, hi
}

// addresses returns where the lowest element starts and the highest ends.
func (a Array) addresses() (start, end uintptr) {
	lo, hi := a.Reach()
	base, width := uintptr(unsafe.Pointer(unsafe.SliceData(a.Data))), a.DType.Size()
	return base + uintptr(lo*width), base + uintptr((hi+1)*width)
}

// MayOverlap reports whether the ranges of memory that a and b span meet.
func MayOverlap(a, b Array) bool {
	if a.Len() == 0 || b.Len() == 0 {
		return false
	}
	aStart, aEnd := a.addresses()
	bStart, bEnd := b.addresses()
	return aStart < bEnd && bStart < aEnd
}

// Overlap reports whether some byte belongs to both a and b. Interleaved views, such as two columns, do not overlap.
func Overlap(a, b Array) bool {
	if !MayOverlap(a, b) {
		return false
	}
	if a.IsDense() && b.IsDense() {
		return true
	}
	start, end := a.addresses()
	taken := make([]bool, end-start)
	a.eachByte(func(address uintptr) { taken[address-start] = true })
	found := false
	b.eachByte(func(address uintptr) { found = found || address >= start && address < end && taken[address-start] })
	return found
}

func (a Array) eachByte(visit func(address uintptr)) {
	if len(a.Dims) == 0 {
		for address, end := a.addresses(); address < end; address++ {
			visit(address)
		}
		return
	}
	for i := range a.Dims[0] {
		a.Index(i).eachByte(visit)
	}
}

// Repeats reports whether an element of a stands at several positions. Among views, only a broadcast does that.
func (a Array) Repeats() bool {
	for i, n := range a.Dims {
		if n > 1 && a.Strides[i] == 0 {
			return a.Len() > 0
		}
	}
	return false
}
