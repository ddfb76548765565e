// Package oneshot runs one kernel on host data, for checks that bypass the runtime.
package oneshot

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/kn/kn/internal/cuda/driver"
)

// Call is a launch. The kernel's parameters are the addresses of In, then those of Out, then Scalars.
type Call struct {
	Shape   driver.Launch
	In      [][]byte // copied to the device, and back
	Out     [][]byte // only copied back
	Scalars []uint64
}

// Linear is the shape of a one-dimensional launch.
func Linear(blocks, threads int) driver.Launch {
	return driver.Launch{Grid: driver.Dim{X: uint32(blocks), Y: 1, Z: 1}, Block: driver.Dim{X: uint32(threads), Y: 1, Z: 1}}
}

// Bytes returns the memory of a slice of numbers.
func Bytes[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}

// Run launches a module's kernel, waits for it, and frees what it allocated.
func Run(c driver.Context, m driver.Module, kernel string, call Call) (err error) {
	f, err := c.Function(m, kernel)
	if err != nil {
		return err
	}
	s, err := c.NewStream()
	if err != nil {
		return err
	}
	var addresses []uint64
	defer func() {
		if waited := c.Synchronize(s); err == nil {
			err = waited
		}
		freeing := c.DestroyStream(s)
		for _, p := range addresses {
			freeing = errors.Join(freeing, c.Free(driver.Ptr(p)))
		}
		if err == nil {
			err = freeing
		}
	}()
	buffers := slices.Concat(call.In, call.Out)
	for i, buffer := range buffers {
		p, err := c.Alloc(len(buffer))
		if err != nil {
			return err
		}
		if addresses = append(addresses, uint64(p)); i < len(call.In) {
			if err := c.CopyToDevice(s, p, buffer); err != nil {
				return err
			}
		}
	}
	if err := c.Launch(s, f, call.Shape, slices.Concat(addresses, call.Scalars)); err != nil {
		return err
	}
	for i, buffer := range buffers {
		if err := c.CopyToHost(s, buffer, driver.Ptr(addresses[i])); err != nil {
			return err
		}
	}
	return nil
}
