package array

import (
	"unsafe"

	"github.com/kn/kn/internal/core/elem"
)

// Copy copies src into dst. They must have the same type and sizes, and must not overlap.
func Copy(dst, src Array) {
	if dst.Len() == 0 {
		return
	}
	// Two leading axes of size 1 make sure that there is always a grid to copy.
	var storage [3][MaxRank + 2]int
	dims, to, from := append(storage[0][:0], 1, 1), storage[1][:2], storage[2][:2]
	for i, n := range dst.Dims {
		switch last := len(dims) - 1; {
		case n == 1:
		case to[last] == n*dst.Strides[i] && from[last] == n*src.Strides[i]:
			dims[last], to[last], from[last] = dims[last]*n, dst.Strides[i], src.Strides[i]
		default:
			dims, to, from = append(dims, n), append(to, dst.Strides[i]), append(from, src.Strides[i])
		}
	}
	var position [MaxRank]int
	outer := len(dims) - 2
	for index, more := position[:outer], true; more; more = Next(index, dims[:outer]) {
		d := elem.Grid{Data: dst.Data, Offset: dst.Offset, Row: to[outer], Col: to[outer+1]}
		s := elem.Grid{Data: src.Data, Offset: src.Offset, Row: from[outer], Col: from[outer+1]}
		for axis, i := range index {
			d.Offset, s.Offset = d.Offset+i*to[axis], s.Offset+i*from[axis]
		}
		elem.CopyGrid(dst.DType.Size(), d, s, dims[outer], dims[outer+1])
	}
}

// Index returns the view at position i of the first axis.
func (a Array) Index(i int) Array {
	a.Offset, a.Dims, a.Strides = a.Offset+i*a.Strides[0], a.Dims[1:], a.Strides[1:]
	return a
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

// Addresses returns where the lowest element starts and the highest ends.
func (a Array) Addresses() (start, end uintptr) {
	lo, hi := a.Reach()
	base, width := uintptr(unsafe.Pointer(unsafe.SliceData(a.Data))), a.DType.Size()
	return base + uintptr(lo*width), base + uintptr((hi+1)*width)
}

// MayOverlap reports whether the ranges of memory that a and b span meet.
func MayOverlap(a, b Array) bool {
	if a.Len() == 0 || b.Len() == 0 {
		return false
	}
	aStart, aEnd := a.Addresses()
	bStart, bEnd := b.Addresses()
	return aStart < bEnd && bStart < aEnd
}

// SameMemory reports whether a and b are dense, not empty, and cover the same bytes.
func SameMemory(a, b Array) bool {
	if !a.IsDense() || !b.IsDense() {
		return false
	}
	x, y := a.Bytes(), b.Bytes()
	return len(x) == len(y) && len(x) > 0 && &x[0] == &y[0]
}

// Overlap reports whether some byte belongs to both a and b. Interleaved views, such as two columns, do not overlap.
func Overlap(a, b Array) bool {
	if !MayOverlap(a, b) {
		return false
	}
	if a.IsDense() && b.IsDense() {
		return true
	}
	start, end := a.Addresses()
	taken := make([]bool, end-start)
	a.eachByte(func(address uintptr) { taken[address-start] = true })
	found := false
	b.eachByte(func(address uintptr) { found = found || address >= start && address < end && taken[address-start] })
	return found
}

func (a Array) eachByte(visit func(address uintptr)) {
	if len(a.Dims) == 0 {
		for address, end := a.Addresses(); address < end; address++ {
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
