//go:build cu

package libcuda

import (
	"errors"
	"reflect"
	"runtime"
	"time"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/kn/kn/internal/cuda/driver"
)

// gorgonia needs no loading: the package cu calls cuInit as the program starts, and exits if that fails.
type gorgonia struct{}

func open() (driver.Driver, error) {
	if err := driver.CheckVersion(cu.Version()); err != nil {
		return nil, err
	}
	return system{gorgonia{}}, nil
}

// translate recovers the CUresult, whose type cu does not export.
func translate(call string, err error) error {
	if code := reflect.ValueOf(err); err != nil && code.CanInt() {
		return &driver.Error{Call: call, Code: driver.Code(code.Int()), Detail: err.Error()}
	}
	return err
}

// as converts between a handle and cu's wrapper for it, which is a struct of one pointer.
func as[To, From any](from From) To { return *(*To)(unsafe.Pointer(&from)) }

// These compile only while the wrappers stay that small.
var (
	_ [8]byte = [unsafe.Sizeof(cu.Stream{})]byte{}
	_ [8]byte = [unsafe.Sizeof(cu.Module{})]byte{}
	_ [8]byte = [unsafe.Sizeof(cu.Function{})]byte{}
	_ [8]byte = [unsafe.Sizeof(cu.Event{})]byte{}
)

func (gorgonia) Version() int { return cu.Version() }

func (gorgonia) deviceCount() (int, error) {
	count, err := cu.NumDevices()
	return count, translate("cuDeviceGetCount", err)
}

func (gorgonia) device(ordinal int) (int, error) {
	device, err := cu.GetDevice(ordinal)
	return int(device), translate("cuDeviceGet", err)
}

func (gorgonia) attribute(device, attribute int) (int, error) {
	value, err := cu.Device(device).Attribute(cu.DeviceAttribute(attribute))
	return value, translate("cuDeviceGetAttribute", err)
}

func (gorgonia) nameAndMemory(device int) (string, int64, error) {
	name, err := cu.Device(device).Name()
	if err != nil {
		return "", 0, translate("cuDeviceGetName", err)
	}
	memory, err := cu.Device(device).TotalMem()
	return name, memory, translate("cuDeviceTotalMem", err)
}

func (gorgonia) retain(device int) (driver.Context, error) {
	handle, err := cu.Device(device).RetainPrimaryCtx()
	if err != nil {
		return nil, translate("cuDevicePrimaryCtxRetain", err)
	}
	return &context{primary{
		makeCurrent: func() error { return translate("cuCtxSetCurrent", cu.SetCurrentContext(handle)) },
		release:     func() error { return translate("cuDevicePrimaryCtxRelease", cu.Device(device).ReleasePrimaryCtx()) },
	}}, nil
}

type context struct{ primary }

func (c *context) call(name string, f func() error) error { return translate(name, c.current(f)) }

func create[H, Wrapper any](c *context, name string, f func() (Wrapper, error)) (H, error) {
	var made Wrapper
	err := c.call(name, func() (err error) {
		made, err = f()
		return err
	})
	return as[H](made), err
}

func (c *context) Alloc(bytes int) (driver.Ptr, error) {
	return create[driver.Ptr](c, "cuMemAlloc", func() (cu.DevicePtr, error) { return cu.MemAlloc(int64(bytes)) })
}

func (c *context) Free(p driver.Ptr) error {
	return c.call("cuMemFree", func() error { return cu.MemFree(cu.DevicePtr(p)) })
}

func (c *context) NewStream() (driver.Stream, error) {
	return create[driver.Stream](c, "cuStreamCreate", func() (cu.Stream, error) { return cu.MakeStream(cu.NonBlocking) })
}

func (c *context) isBusy(s driver.Stream) (bool, error) {
	err := c.call("cuStreamQuery", as[cu.Stream](s).Query)
	if failure, ok := errors.AsType[*driver.Error](err); ok && failure.Code == driver.NotReady {
		return true, nil
	}
	return false, err
}

func (c *context) DestroyStream(s driver.Stream) error {
	return c.call("cuStreamDestroy", new(as[cu.Stream](s)).Destroy)
}

func (c *context) transfer(name string, bytes int, f func() error) error {
	if bytes == 0 {
		return nil
	}
	return c.call(name, f)
}

func (c *context) CopyToDevice(s driver.Stream, dst driver.Ptr, src []byte) error {
	return c.transfer("cuMemcpyHtoDAsync", len(src), func() error {
		return cu.MemcpyHtoDAsync(cu.DevicePtr(dst), unsafe.Pointer(&src[0]), int64(len(src)), as[cu.Stream](s))
	})
}

func (c *context) CopyToHost(s driver.Stream, dst []byte, src driver.Ptr) error {
	return c.transfer("cuMemcpyDtoHAsync", len(dst), func() error {
		return cu.MemcpyDtoHAsync(unsafe.Pointer(&dst[0]), cu.DevicePtr(src), int64(len(dst)), as[cu.Stream](s))
	})
}

func (c *context) CopyOnDevice(s driver.Stream, dst, src driver.Ptr, bytes int) error {
	return c.transfer("cuMemcpyDtoDAsync", bytes, func() error {
		return cu.MemcpyDtoDAsync(cu.DevicePtr(dst), cu.DevicePtr(src), int64(bytes), as[cu.Stream](s))
	})
}

func (c *context) Memset(s driver.Stream, dst driver.Ptr, value byte, bytes int) error {
	return c.transfer("cuMemsetD8Async", bytes, func() error {
		return cu.MemsetD8Async(cu.DevicePtr(dst), value, int64(bytes), as[cu.Stream](s))
	})
}

func (c *context) LoadModule(ptx string) (driver.Module, error) {
	log := make([]byte, jitLogSize)
	var pinner runtime.Pinner // cu passes the buffer as an integer
	defer pinner.Unpin()
	pinner.Pin(&log[0])
	m, err := create[driver.Module](c, "cuModuleLoadDataEx", func() (cu.Module, error) {
		return cu.LoadDataEx(ptx, &cu.JITErrorLogBuffer{Buffer: log})
	})
	return m, withLog(err, log)
}

func (c *context) Function(m driver.Module, name string) (driver.Function, error) {
	return create[driver.Function](c, "cuModuleGetFunction", func() (cu.Function, error) {
		return as[cu.Module](m).Function(name)
	})
}

func (c *context) UnloadModule(m driver.Module) error {
	return c.call("cuModuleUnload", as[cu.Module](m).Unload)
}

func (c *context) Launch(s driver.Stream, f driver.Function, shape driver.Launch, args []uint64) error {
	if err := checkArgs(args); err != nil {
		return err
	}
	pointers := make([]unsafe.Pointer, len(args))
	for i := range args {
		pointers[i] = unsafe.Pointer(&args[i])
	}
	grid, block := shape.Grid, shape.Block
	return c.call("cuLaunchKernel", func() error {
		return as[cu.Function](f).Launch(int(grid.X), int(grid.Y), int(grid.Z), int(block.X), int(block.Y), int(block.Z),
			shape.DynamicShared, as[cu.Stream](s), pointers)
	})
}

func (c *context) NewEvent() (driver.Event, error) {
	return create[driver.Event](c, "cuEventCreate", func() (cu.Event, error) { return cu.MakeEvent(cu.BlockingSyncEvent) })
}

func (c *context) sleepUntil(e driver.Event) error {
	return c.call("cuEventSynchronize", as[cu.Event](e).Synchronize)
}

func (c *context) RecordEvent(s driver.Stream, e driver.Event) error {
	return c.call("cuEventRecord", func() error { return as[cu.Event](e).Record(as[cu.Stream](s)) })
}

func (c *context) Elapsed(start, end driver.Event) (time.Duration, error) {
	if err := c.sleepUntil(end); err != nil {
		return 0, err
	}
	ms, err := create[float64](c, "cuEventElapsedTime", func() (float64, error) {
		return as[cu.Event](start).Elapsed(as[cu.Event](end))
	})
	return fromMilliseconds(ms), err
}

func (c *context) DestroyEvent(e driver.Event) error {
	return c.call("cuEventDestroy", func() error { return cu.DestroyEvent(new(as[cu.Event](e))) })
}
