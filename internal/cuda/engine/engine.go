// Package engine runs plans on a CUDA device, through the driver interface alone.
//
// Package runtime/cuda opens it on the real driver. For a backend over the emulator, which needs no GPU and does not
// import purego, a test calls cudatest.Open(t); other code calls Open(emulator.New(emulator.Config{}), 0, Options{}).
package engine

import (
	"errors"
	"fmt"
	"sync"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/kernels/ptx"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/runtime"
)

// oldestMajor is the compute capability that the generated PTX asks for.
const oldestMajor = 8

// ErrOldDevice means that a GPU cannot run the generated kernels.
var ErrOldDevice = errors.New("the GPU is too old")

var errClosed = fmt.Errorf("the CUDA backend is %w", backend.ErrClosed)

// CheckDevice returns [ErrOldDevice] for a GPU that kn cannot use.
func CheckDevice(d driver.Device) error {
	if d.Major < oldestMajor {
		return fmt.Errorf("%w: the %s has compute capability %d.%d, and kn needs %d.0",
			ErrOldDevice, d.Name, d.Major, d.Minor, oldestMajor)
	}
	return nil
}

// Options are those of ptx.Options that do not come from the device.
type Options struct {
	TF32 bool
	// Pin is read whenever a model is compiled.
	Pin *ptx.Choice
}

// Open returns a backend on a device.
func Open(d driver.Driver, ordinal int, options Options) (*runtime.Backend, error) {
	if err := driver.CheckVersion(d.Version()); err != nil {
		return nil, err
	}
	devices, err := d.Devices()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= len(devices) {
		return nil, fmt.Errorf("%w has the number %d: the driver lists %d", driver.ErrNoDevice, ordinal, len(devices))
	}
	if err := CheckDevice(devices[ordinal]); err != nil {
		return nil, err
	}
	context, err := d.Open(ordinal)
	if err != nil {
		return nil, err
	}
	e := &engine{device: context, programs: map[*program]bool{}, queues: map[*queue]bool{}, buffers: map[driver.Ptr]bool{}}
	e.options = ptx.Options{
		Multiprocessors: devices[ordinal].Multiprocessors, SharedBytes: driver.DefaultSharedMemory,
		Hopper: devices[ordinal].IsHopper() && d.Version() >= asm.HopperVersion, TF32: options.TF32, Pin: options.Pin,
	}
	if e.largeShared, _ = context.(driver.LargeSharedMemory); e.largeShared != nil {
		e.options.SharedBytes = devices[ordinal].SharedPerBlock
	}
	e.pinned, _ = context.(driver.PinnedMemory)
	e.graphs, _ = context.(driver.Graphs)
	return backend.New[runtime.Backend](e), nil
}

type engine struct {
	device      driver.Context
	pinned      driver.PinnedMemory      // nil if the binding has none
	graphs      driver.Graphs            // likewise
	largeShared driver.LargeSharedMemory // likewise
	options     ptx.Options

	// Programs share the modules and weights that they have in common.
	modules backend.Shared[string, driver.Module]
	weights backend.Shared[weightKey, driver.Ptr]

	inUse  sync.RWMutex // held for reading by whatever calls the driver, so that Close waits for it
	closed bool

	mutex    sync.Mutex
	programs map[*program]bool
	queues   map[*queue]bool
	buffers  map[driver.Ptr]bool
	steps    int // how many have been numbered
}

func (*engine) Name() string { return "cuda" }

func (*engine) Target() backend.Target { return ptx.Target() }

func (e *engine) Device() backend.Device { return e }

// hold keeps the engine open until e.inUse is released.
func (e *engine) hold() error {
	e.inUse.RLock()
	if e.closed {
		e.inUse.RUnlock()
		return errClosed
	}
	return nil
}

// Close waits for the work that is queued, and frees even the programs that are still open, whose runs then fail.
func (e *engine) Close() error {
	e.inUse.Lock()
	defer e.inUse.Unlock()
	if e.closed {
		return nil
	}
	e.closed = true
	var errs []error
	for q := range e.queues {
		errs = append(errs, q.free())
	}
	for p := range e.buffers {
		errs = append(errs, e.freeBuffer(p))
	}
	for p := range e.programs {
		errs = append(errs, p.held.Release())
	}
	e.programs = nil
	return errors.Join(append(errs, e.device.Close())...)
}
