// Package pace does large work on memory in slabs, and stops between two of them when its context is done.
package pace

import (
	"context"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
)

// Slab is the elements that are copied between two looks at the context: a few milliseconds at worst.
const Slab = 1 << 17

// Slabs visits matching parts of arrays that have the same sizes, in row-major order. No part has more than limit
// elements, and each part of a dense array is dense.
func Slabs(ctx context.Context, limit int, arrays []array.Array, visit func(parts []array.Array)) error {
	whole := arrays[0]
	if whole.Len() <= limit {
		visit(arrays)
		return nil
	}
	axis := slices.IndexFunc(whole.Dims, func(n int) bool { return n > 1 })
	step, parts := max(1, limit/(whole.Len()/whole.Dims[axis])), make([]array.Array, len(arrays))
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

// Copy is [array.Copy].
func Copy(ctx context.Context, dst, src array.Array) error {
	if dst.Len() <= Slab {
		array.Copy(dst, src)
		return nil
	}
	return Slabs(ctx, Slab, []array.Array{dst, src}, func(parts []array.Array) { array.Copy(parts[0], parts[1]) })
}

// CopyBytes copies all of src to the start of dst. It allocates nothing.
func CopyBytes(ctx context.Context, dst, src []byte) error {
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

// Allocate is [array.Allocate]. Go may have to clear a large block, or collect garbage first, and nothing can stop
// that; so it is left to finish by itself.
func Allocate(ctx context.Context, size int) ([]byte, error) {
	const large = 8 << 20
	if size < large || ctx.Done() == nil {
		return array.Allocate(size)
	}
	var memory []byte
	done := make(chan error, 1)
	go func() {
		var err error
		memory, err = array.Allocate(size)
		done <- err
	}()
	select {
	case err := <-done:
		return memory, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// New is [array.New], by way of [Allocate].
func New(ctx context.Context, t dtype.Type, dims ...int) (array.Array, error) {
	size, err := array.ByteSize(t, dims)
	if err != nil {
		return array.Array{}, err
	}
	data, err := Allocate(ctx, size)
	if err != nil {
		return array.Array{}, err
	}
	return array.Over(t, data, dims...), nil
}

// Clone is [array.Array.Clone].
func Clone(ctx context.Context, a array.Array) (array.Array, error) {
	clone, err := New(ctx, a.DType, a.Dims...)
	if err == nil {
		err = Copy(ctx, clone, a)
	}
	return clone, err
}
