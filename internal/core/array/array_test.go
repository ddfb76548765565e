package array

import (
	"errors"
	"maps"
	"math"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/property"
	"github.com/kn/kn/limits"
)

const memorySize = 2500

func newMemory(t *rapid.T, dt dtype.Type) Array {
	a, err := New(dt, memorySize)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// drawView returns a view of memory with the given sizes, and any order, steps and directions.
func drawView(t *rapid.T, memory Array, dims []int) Array {
	a := memory
	a.Dims, a.Strides, a.Offset = dims, make([]int, len(dims)), rapid.IntRange(0, 9).Draw(t, "offset")
	extent := 1
	for _, axis := range slices.Backward(rapid.Permutation(Axes(len(dims))).Draw(t, "order")) {
		a.Strides[axis] = extent * rapid.IntRange(1, 2).Draw(t, "step")
		extent = a.Strides[axis] * max(dims[axis], 1)
		if dims[axis] > 0 && rapid.Bool().Draw(t, "flip") {
			a = a.Slice(axis, dims[axis]-1, dims[axis], -1)
		}
	}
	return a
}

func drawDims(t *rapid.T) []int {
	dims := rapid.SliceOfN(rapid.IntRange(0, 3), 0, 2).Draw(t, "dims")
	return append(dims, rapid.SliceOfN(rapid.IntRange(0, 33), 0, 1).Draw(t, "last")...)
}

func offsets(a Array) (list []int) {
	for index, more := make([]int, len(a.Dims)), a.Len() > 0; more; more = Next(index, a.Dims) {
		offset := a.Offset
		for axis, i := range index {
			offset += i * a.Strides[axis]
		}
		list = append(list, offset)
	}
	return list
}

func TestCopyMovesExactlyTheElementsOfAView(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		dt, dims := rapid.SampledFrom([]dtype.Type{dtype.U8, dtype.I16, dtype.U32, dtype.I64}).Draw(t, "type"), drawDims(t)
		src, dst, width := drawView(t, newMemory(t, dt), dims), drawView(t, newMemory(t, dt), dims), dt.Size()
		for i := range src.Data {
			src.Data[i] = byte(1 + i%251)
		}
		want, to := make([]byte, len(dst.Data)), offsets(dst)
		for i, from := range offsets(src) {
			copy(want[to[i]*width:], src.Data[from*width:][:width])
		}
		if Copy(dst, src); !slices.Equal(dst.Data, want) {
			t.Fatalf("copying %v from strides %v to %v went wrong", dims, src.Strides, dst.Strides)
		}
		for i := range src.Len() {
			if got := src.At(i).Bytes(); !slices.Equal(got, want[to[i]*width:][:width]) {
				t.Fatalf("element %d is %v", i, got)
			}
		}
	})
}

func TestOverlapAndDensityFollowFromTheOffsets(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		memory := newMemory(t, dtype.I16)
		a, b := drawView(t, memory, drawDims(t)), drawView(t, memory, drawDims(t))
		taken, dense := map[int]bool{}, true
		for i, offset := range offsets(a) {
			taken[offset], dense = true, dense && offset == a.Offset+i
		}
		shared := slices.ContainsFunc(offsets(b), func(offset int) bool { return taken[offset] })
		if Overlap(a, b) != shared || shared && !MayOverlap(a, b) || a.IsDense() != dense || a.Repeats() {
			t.Fatalf("wrong for %v and %v", slices.Sorted(maps.Keys(taken)), offsets(b))
		}
		if a.Broadcast(append([]int{2}, a.Dims...)).Repeats() != (a.Len() > 0) {
			t.Fatal("a broadcast repeats its elements, if it has any")
		}
	})
}

func TestAllocate(t *testing.T) {
	for size, alignment := range map[int]uintptr{1: 8, 17: 8, 255: 8, 256: CacheLine, 5001: CacheLine} {
		data, err := Allocate(size)
		if err != nil || len(data) != size || cap(data) != size || uintptr(unsafe.Pointer(&data[0]))%alignment != 0 {
			t.Errorf("%d bytes: got %d at %p, %v", size, len(data), data, err)
		}
	}
	for _, size := range []int{-1, math.MaxInt} {
		if _, err := Allocate(size); !errors.Is(err, limits.ErrExceeded) {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}
