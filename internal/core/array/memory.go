package array

import (
	"fmt"
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/limits"
)

// MaxRank is the most axes that a tensor can have, whatever the limits.
const MaxRank = quota.MaxRank

// CacheLine is the alignment, in bytes, of large allocations.
const CacheLine = 64

// ByteSize returns the bytes in a dense array, or an error if there can be no such array.
func ByteSize(t dtype.Type, dims []int) (int, error) {
	if !t.Valid() {
		return 0, fmt.Errorf("%v is not an element type", t)
	}
	if len(dims) > MaxRank {
		return 0, fmt.Errorf("rank %d is %w: it cannot be over %d", len(dims), limits.ErrExceeded, MaxRank)
	}
	// Zeros are left out of the test, because the strides of an empty array must not overflow either.
	span := 1
	for _, n := range dims {
		switch {
		case n < 0:
			return 0, fmt.Errorf("shape %v has a negative size", dims)
		case n > quota.MaxElements/span:
			return 0, fmt.Errorf("shape %v is %w: its size overflows", dims, limits.ErrExceeded)
		}
		span *= max(n, 1)
	}
	return Count(dims) * t.Size(), nil
}

// CheckMemory refuses a size that the machine cannot allocate, whatever the limits.
func CheckMemory(size int) error { return quota.Limits{}.CheckMemory("the memory needed", int64(size)) }

// Allocate returns size zeroed bytes, aligned for any element, and to a cache line if they fill several.
func Allocate(size int) ([]byte, error) {
	if err := CheckMemory(size); err != nil {
		return nil, err
	}
	if size < 4*CacheLine {
		return elem.Bytes(make([]uint64, (size+7)/8))[:size:size], nil
	}
	data := make([]byte, size+CacheLine)
	adviseHugePages(data)
	skip := int(-uintptr(unsafe.Pointer(&data[0])) % CacheLine)
	return data[skip : skip+size : skip+size], nil
}
