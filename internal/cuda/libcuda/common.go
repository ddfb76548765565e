//go:build cu || (((linux && !android) || windows) && (amd64 || arm64))

package libcuda

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kn/kn/internal/cuda/driver"
)

// Values of CUdevice_attribute.
const (
	multiprocessorCount     = 16
	capabilityMajor         = 75
	capabilityMinor         = 76
	sharedPerMultiprocessor = 81
	sharedPerBlockOptIn     = 97
)

const jitLogSize = 16 << 10

// binding is what differs between the two bindings, outside a context. A device is a CUdevice.
type binding interface {
	Version() int
	deviceCount() (int, error)
	device(ordinal int) (int, error)
	nameAndMemory(device int) (string, int64, error)
	attribute(device, attribute int) (int, error)
	retain(device int) (driver.Context, error)
}

// system implements driver.Driver on a binding.
type system struct{ binding }

func (s system) Devices() ([]driver.Device, error) {
	count, err := s.deviceCount()
	if err != nil {
		return nil, err
	}
	devices := make([]driver.Device, count)
	for i := range devices {
		if err := s.describe(i, &devices[i]); err != nil {
			return nil, err
		}
	}
	return devices, nil
}

func (s system) describe(ordinal int, d *driver.Device) error {
	device, err := s.device(ordinal)
	if err != nil {
		return err
	}
	for attribute, field := range map[int]*int{
		capabilityMajor: &d.Major, capabilityMinor: &d.Minor, multiprocessorCount: &d.Multiprocessors,
		sharedPerBlockOptIn: &d.SharedPerBlock, sharedPerMultiprocessor: &d.SharedPerMultiprocessor,
	} {
		if *field, err = s.attribute(device, attribute); err != nil {
			return err
		}
	}
	d.Name, d.Memory, err = s.nameAndMemory(device)
	return err
}

func (s system) Open(ordinal int) (driver.Context, error) {
	count, err := s.deviceCount()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= count {
		return nil, fmt.Errorf("%w with ordinal %d: there are %d", driver.ErrNoDevice, ordinal, count)
	}
	device, err := s.device(ordinal)
	if err != nil {
		return nil, err
	}
	return s.retain(device)
}

// primary is a device's primary context, as far as both bindings treat it alike.
type primary struct {
	makeCurrent, release func() error
	closed               atomic.Bool
}

// current runs call with the context current. That is a property of the thread, so the goroutine must stay on it.
func (p *primary) current(call func() error) error {
	if p.closed.Load() {
		return driver.ErrClosed
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := p.makeCurrent(); err != nil {
		return err
	}
	return call()
}

func (p *primary) Close() error {
	if p.closed.Swap(true) {
		return driver.ErrClosed
	}
	return p.release()
}

func checkArgs(args []uint64) error {
	if len(args) > driver.MaxArgs {
		return fmt.Errorf("a kernel has %d parameters, and %d are allowed", len(args), driver.MaxArgs)
	}
	return nil
}

// text returns a C string.
func text(buffer []byte) string {
	before, _, _ := bytes.Cut(buffer, []byte{0})
	return strings.TrimSpace(string(before))
}

// withLog adds the compiler's log to a failed call's error.
func withLog(err error, log []byte) error {
	if failure, ok := err.(*driver.Error); ok { //nolint:errorlint // it comes straight from the call
		failure.Log = text(log)
	}
	return err
}

func fromMilliseconds(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }
