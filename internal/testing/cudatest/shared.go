package cudatest

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/testing/emulator"
	"github.com/kn/kn/internal/testing/packs"
)

// packsVariable names a folder of packs that hold the kernels of the tests. gpucheck sets it, in a rehearsal too.
const packsVariable = "KN_PTX_PACKS"

// A sharedDriver gives every test of the process one context, since a real one takes up to a second to make.
type sharedDriver struct {
	driver.Driver
	context sharedContext
}

// fullContext is a context with all of the optional interfaces.
type fullContext interface {
	driver.Context
	driver.PinnedMemory
	driver.LargeSharedMemory
	driver.Graphs
}

var openShared = sync.OnceValues(func() (d driver.Driver, err error) {
	if d = emulator.New(emulator.Hopper); openHardware != nil {
		if d, err = openHardware(); err != nil {
			return nil, err
		}
	}
	var modules []string
	if dir := os.Getenv(packsVariable); dir != "" {
		if modules, err = packs.Read(dir); err != nil {
			return nil, err
		}
	}
	c, err := d.Open(0)
	if err != nil {
		return nil, err
	}
	library := packs.NewLibrary(c, modules, func() { fmt.Println("cudatest: loaded a module") }) // gpucheck counts these
	return sharedDriver{d, sharedContext{c, library}}, nil
})

func (d sharedDriver) Open(int) (driver.Context, error) {
	return withOptionals(d.context, d.context.Context), nil
}

// withOptionals gives a wrapper the optional interfaces of the context that it wraps.
func withOptionals(wrapper, inner driver.Context) driver.Context {
	full, ok := inner.(fullContext)
	if !ok {
		return wrapper
	}
	return struct {
		driver.Context
		driver.PinnedMemory
		driver.LargeSharedMemory
		driver.Graphs
	}{wrapper, full, full, full}
}

type sharedContext struct {
	driver.Context
	library *packs.Library
}

func (c sharedContext) LoadModule(ptx string) (driver.Module, error) {
	return c.library.LoadModule(ptx)
}

func (c sharedContext) Function(m driver.Module, name string) (driver.Function, error) {
	return c.library.Function(m, name)
}

func (sharedContext) UnloadModule(driver.Module) error { return nil }

// Close ends the process after a fault, from which no context recovers. Otherwise every later test would fail too;
// this way gpucheck starts them again.
func (c sharedContext) Close() error {
	s, err := c.NewStream()
	if err == nil {
		err = errors.Join(c.Synchronize(s), c.DestroyStream(s))
	}
	if errors.Is(err, driver.ErrFault) {
		panic(err)
	}
	return err
}
