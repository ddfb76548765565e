package array

import (
	"context"
	"slices"

	"github.com/kn/kn/dtype"
)

// What is here does large work on memory in slabs, and stops between two of them when its context is done.

// Slab is the elements that are copied between two looks at the context: a few milliseconds at worst.
const Slab = 1 << 17

// Slabs visits matching parts of arrays that have the same sizes, in row-major order. No part has more than limit
// elements, and each part of a dense array is dense.
func Slabs(ctx context.Context, limit int, arrays []Array, visit func(parts []Array)) error {
	whole := arrays[0]
	if whole.Len() <= limit {
		visit(arrays)
		return nil
	}
	axis := slices.IndexFunc(whole.Dims, func(n int) bool { return n > 1 })
	step, parts := max(1, limit/(whole.Len()/whole.Dims[axis])), make([]Array, len(arrays))
	for start := 0; start < whole.Dims[axis]; start += step {
		if err := ctx.Err(); err != nil {
			return err
		}
		for i, a := range arrays {
			parts[i] = a.Slice(axis, start, min(step, whole.Dims[axis]-start), 1)
		}
		if err := Slabs(ctx, limit, parts, visit); err != nil {
			return err
		}
	}
	return nil
}

// CopyContext is [Copy].
func CopyContext(ctx context.Context, dst, src Array) error {
	if dst.Len() <= Slab {
		Copy(dst, src)
		return nil
	}
	return Slabs(ctx, Slab, []Array{dst, src}, func(parts []Array) { Copy(parts[0], parts[1]) })
}

// CopyBytesContext copies all of src to the start of dst. It allocates nothing.
func CopyBytesContext(ctx context.Context, dst, src []byte) error {
	const slabBytes = 8 * Slab
	for ; len(src) > slabBytes; dst, src = dst[slabBytes:], src[slabBytes:] {
		copy(dst, src[:slabBytes])
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	copy(dst, src)
	return nil
}

// AllocateContext is [Allocate]. Go may have to clear a large block, or collect garbage first, and nothing can stop
// that; so it is left to finish by itself.
func AllocateContext(ctx context.Context, size int) ([]byte, error) {
	const large = 8 << 20
	if size < large || ctx.Done() == nil {
		return Allocate(size)
	}
	var memory []byte
	done := make(chan error, 1)
	go func() {
		var err error
		memory, err = Allocate(size)
		done <- err
	}()
	select {
	case err := <-done:
		return memory, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// NewContext is [New], by way of [AllocateContext].
func NewContext(ctx context.Context, t dtype.Type, dims ...int) (Array, error) {
	size, err := ByteSize(t, dims)
	if err != nil {
		return Array{}, err
	}
	data, err := AllocateContext(ctx, size)
	if err != nil {
		return Array{}, err
	}
	return Over(t, data, dims...), nil
}
