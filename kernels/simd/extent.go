package simd

import (
	"math/bits"
	"unsafe"
)

// Each term of an extent goes through near or times, which keep it so small that no sum of them overflows.
const far = 1 << 56

const outside = "simd: a kernel would reach outside its memory"

// near returns an offset, which may be negative.
func near(offset int) int {
	if offset <= -far || offset >= far {
		panic(outside)
	}
	return offset
}

// times returns count * step. Neither may be negative.
func times(count, step int) int {
	high, low := bits.Mul64(uint64(count), uint64(step))
	if count|step < 0 || high != 0 || low >= far {
		panic(outside)
	}
	return int(low)
}

// spread returns the lowest and the highest of 0, step, ... (count-1)*step.
func spread(count, step int) (lo, hi int) {
	if step < 0 {
		return -times(count-1, -step), 0
	}
	return 0, times(count-1, step)
}

// within returns the address of data, which must hold the float32s from lo up to hi.
func within(data []byte, lo, hi int) unsafe.Pointer {
	if lo < 0 || hi > len(data)/4 {
		panic(outside)
	}
	return unsafe.Pointer(unsafe.SliceData(data))
}
