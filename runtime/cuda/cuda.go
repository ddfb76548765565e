// Package cuda runs models on an NVIDIA GPU of compute capability 8.0 or newer. It generates its own kernels, and
// needs nothing of CUDA but the driver, which it loads when it is first used.
//
// Importing this package makes a Linux binary dynamically linked, even without cgo.
package cuda

import (
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/cuda/engine"
	"github.com/kn/kn/internal/cuda/libcuda"
	"github.com/kn/kn/runtime"
)

// The kinds of error to test for with [errors.Is]. After none of them does a model run on the CPU instead.
var (
	// ErrNoDriver means that the NVIDIA driver is not installed, or that kn cannot load it on this system.
	ErrNoDriver = driver.ErrNoDriver
	// ErrOldDriver means that the driver is older than that of CUDA 11.4.
	ErrOldDriver = driver.ErrOldDriver
	// ErrNoDevice means that the driver sees no GPU, or none with the given number.
	ErrNoDevice = driver.ErrNoDevice
	// ErrOldDevice means that the GPU's compute capability is below 8.0.
	ErrOldDevice = engine.ErrOldDevice
	// ErrOutOfMemory means that the GPU has no room for a model's weights or for a run.
	ErrOutOfMemory = driver.ErrOutOfMemory
	// ErrJIT means that the driver could not compile a kernel. The error's text has the compiler's log.
	ErrJIT = driver.ErrJIT
)

// Device describes a GPU.
type Device struct {
	Name            string
	Major, Minor    int   // the compute capability
	Memory          int64 // in bytes
	Multiprocessors int
	// Err says why [Open] refuses the device, and is nil for one that kn can use.
	Err error
}

// Devices lists the GPUs, in the order of their numbers.
func Devices() ([]Device, error) {
	d, err := libcuda.Open()
	if err != nil {
		return nil, err
	}
	found, err := d.Devices()
	if err != nil {
		return nil, err
	}
	devices := make([]Device, len(found))
	for i, f := range found {
		devices[i] = Device{f.Name, f.Major, f.Minor, f.Memory, f.Multiprocessors, engine.CheckDevice(f)}
	}
	return devices, nil
}

// An Option changes how a device computes.
type Option func(*settings)

type settings struct{ tf32 bool }

// WithTF32 lets matmuls and convolutions round their f32 operands to 11 significant bits, to use the tensor cores.
// Sums stay in f32. Check your model's results before you rely on it.
func WithTF32() Option { return func(s *settings) { s.tf32 = true } }

// Open returns a backend on the GPU with the given number, for kn.WithBackend. It may serve any number of models.
// Closing it frees all that they hold on the device.
func Open(device int, options ...Option) (*runtime.Backend, error) {
	var s settings
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	d, err := libcuda.Open()
	if err != nil {
		return nil, err
	}
	return engine.Open(d, device, engine.Options{TF32: s.tf32})
}
