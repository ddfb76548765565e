package array

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/elem"
)

// MaxRank is the most axes that a tensor may have. It is NumPy's limit.
const MaxRank = 64

// CacheLine is the alignment, in bytes, of large allocations.
const CacheLine = 64

// ErrTooLarge marks a request for more memory than the machine has.
var ErrTooLarge = errors.New("too large for memory")

// maxElements leaves room to multiply a count by an element's width, and to add several such products.
const maxElements = math.MaxInt >> 6

var memoryLimit = sync.OnceValue(func() int { return int(min(physicalMemory(), maxElements)) })

// ByteSize returns the bytes in a dense array, or an error if there can be no such array.
func ByteSize(t dtype.Type, dims []int) (int, error) {
	if !t.Valid() {
		return 0, fmt.Errorf("%v is not an element type", t)
	}
	if len(dims) > MaxRank {
		return 0, fmt.Errorf("rank %d is over the limit of %d", len(dims), MaxRank)
	}
	// Zeros are left out of the test, because the strides of an empty array must not overflow either.
	span := 1
	for _, n := range dims {
		switch {
		case n < 0:
			return 0, fmt.Errorf("shape %v has a negative size", dims)
		case n > maxElements/span:
			return 0, fmt.Errorf("shape %v is %w: its size overflows", dims, ErrTooLarge)
		}
		span *= max(n, 1)
	}
	return Count(dims) * t.Size(), nil
}

// CheckMemory refuses a size that cannot be allocated. It must be asked first: Go ends the process on failure.
func CheckMemory(size int) error {
	if size < 0 || size > memoryLimit() {
		return fmt.Errorf("%d bytes is %w (the limit is %d)", size, ErrTooLarge, memoryLimit())
	}
	return nil
}

// Allocate returns size zeroed bytes, aligned for any element, and to a cache line if they fill several.
func Allocate(size int) ([]byte, error) {
	if err := CheckMemory(size); err != nil {
		return nil, err
	}
	if size < 4*CacheLine {
		return elem.Bytes(make([]uint64, (size+7)/8))[:size:size], nil
	}
	data := make([]byte, size+CacheLine)
	skip := int(-uintptr(unsafe.Pointer(&data[0])) % CacheLine)
	return data[skip : skip+size : skip+size], nil
}
