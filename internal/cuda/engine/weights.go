package engine

import (
	"errors"
	"fmt"
	"runtime"
	"weak"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/limits"
)

// A weightKey is a constant in one layout. It does not keep the host's copy alive.
type weightKey struct {
	data   weak.Pointer[ir.Data]
	layout string
}

func keyOf(v kernels.View) weightKey {
	return weightKey{weak.Make(v.Buffer.Data), fmt.Sprint(v.Offset, v.Shape, v.Strides)}
}

// upload copies a weight, which is not empty, to new device memory.
func (e *engine) upload(v kernels.View, owner *backend.Owner) (_ driver.Ptr, err error) {
	defer bug.Catch(&err)
	a, err := v.Load()
	if err == nil { // a broadcast is written out on the host
		err = owner.CheckWeights(a.Len() * a.DType.Size())
	}
	if err == nil {
		a, err = a.Dense()
	}
	if err != nil {
		return 0, err
	}
	stream, err := e.device.NewStream()
	if err != nil {
		return 0, err
	}
	p, err := e.allocate(len(a.Bytes()), "a weight")
	if err == nil {
		err = errors.Join(e.device.CopyToDevice(stream, p, a.Bytes()), e.device.Synchronize(stream))
		runtime.KeepAlive(a.Data)
	}
	if err = errors.Join(err, e.device.DestroyStream(stream)); err != nil && p != 0 {
		err = errors.Join(err, e.device.Free(p))
	}
	return p, err
}

func (e *engine) allocate(bytes int, purpose string) (driver.Ptr, error) {
	p, err := e.device.Alloc(bytes)
	if errors.Is(err, driver.ErrOutOfMemory) {
		err = fmt.Errorf("%s of %d bytes is %w: %w", purpose, bytes, limits.ErrExceeded, err)
	}
	return p, err
}
