package cudatest

import (
	"cmp"
	"sync"

	"github.com/kn/kn/internal/cuda/driver"
)

// A watchedDriver applies Options to another driver.
type watchedDriver struct {
	driver.Driver
	options Options
}

func (d watchedDriver) Devices() ([]driver.Device, error) {
	devices, err := d.Driver.Devices()
	for i := range devices {
		devices[i].Multiprocessors = cmp.Or(d.options.Multiprocessors, devices[i].Multiprocessors)
	}
	return devices, err
}

func (d watchedDriver) Open(ordinal int) (driver.Context, error) {
	inner, err := d.Driver.Open(ordinal)
	if err != nil {
		return nil, err
	}
	c := &watchedContext{Context: inner, options: d.options}
	pinned, hasPinned := inner.(driver.PinnedMemory)
	if graphs, hasGraphs := inner.(driver.Graphs); hasPinned && hasGraphs {
		return struct {
			driver.Context
			driver.PinnedMemory
			driver.Graphs
		}{c, pinned, graphs}, nil
	}
	return c, nil
}

type watchedContext struct {
	driver.Context
	options Options
	names   sync.Map // by driver.Function
}

func (c *watchedContext) LoadModule(ptx string) (driver.Module, error) {
	if err := keep(ptx); err != nil {
		return 0, err
	}
	return c.Context.LoadModule(ptx)
}

func (c *watchedContext) Function(m driver.Module, name string) (driver.Function, error) {
	f, err := c.Context.Function(m, name)
	if c.options.OnLaunch != nil {
		c.names.Store(f, name)
	}
	return f, err
}

func (c *watchedContext) Launch(s driver.Stream, f driver.Function, shape driver.Launch, args []uint64) error {
	if name, watched := c.names.Load(f); watched {
		c.options.OnLaunch(name.(string))
	}
	return c.Context.Launch(s, f, shape, args)
}
