package cudatest

import (
	"cmp"
	"os"
	"slices"
	"sync"

	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/testing/packs"
)

// A watchedDriver applies Options to another driver.
type watchedDriver struct {
	driver.Driver
	claimed  driver.Driver
	onLaunch func(kernel string)
}

func (d watchedDriver) Devices() ([]driver.Device, error) { return d.claimed.Devices() }

func (d watchedDriver) Open(ordinal int) (driver.Context, error) {
	inner, err := d.Driver.Open(ordinal)
	if err != nil {
		return nil, err
	}
	return withOptionals(&watchedContext{Context: inner, onLaunch: d.onLaunch, texts: map[driver.Module]string{}}, inner), nil
}

type watchedContext struct {
	driver.Context
	onLaunch func(kernel string)
	names    sync.Map // by driver.Function

	// Tests compile each graph several times, so the modules that were unloaded last are really kept.
	mutex sync.Mutex
	texts map[driver.Module]string
	spare []driver.Module
}

const mostSpare = 256

func (c *watchedContext) LoadModule(ptx string) (driver.Module, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if i := slices.IndexFunc(c.spare, func(m driver.Module) bool { return c.texts[m] == ptx }); i >= 0 {
		m := c.spare[i]
		c.spare = slices.Delete(c.spare, i, i+1)
		return m, nil
	}
	if dir := os.Getenv(ModulesVariable); dir != "" {
		if err := packs.Keep(dir, ptx); err != nil {
			return 0, err
		}
	}
	m, err := c.Context.LoadModule(ptx)
	c.texts[m] = ptx
	return m, err
}

func (c *watchedContext) UnloadModule(m driver.Module) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.spare = append(c.spare, m)
	return c.trim(mostSpare)
}

func (c *watchedContext) trim(most int) (err error) {
	for ; len(c.spare) > most; c.spare = c.spare[1:] {
		delete(c.texts, c.spare[0])
		err = cmp.Or(err, c.Context.UnloadModule(c.spare[0]))
	}
	return err
}

func (c *watchedContext) Close() error { return cmp.Or(c.trim(0), c.Context.Close()) }

func (c *watchedContext) Function(m driver.Module, name string) (driver.Function, error) {
	f, err := c.Context.Function(m, name)
	if c.onLaunch != nil {
		c.names.Store(f, name)
	}
	return f, err
}

func (c *watchedContext) Launch(s driver.Stream, f driver.Function, shape driver.Launch, args []uint64) error {
	if name, watched := c.names.Load(f); watched {
		c.onLaunch(name.(string))
	}
	return c.Context.Launch(s, f, shape, args)
}
