package packs_test

import (
	"sync/atomic"
	"testing"

	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/testing/emulator"
	"github.com/kn/kn/internal/testing/oneshot"
	"github.com/kn/kn/internal/testing/packs"
	"github.com/kn/kn/kernels/ptx/asm"
)

// storing returns a module whose kernel stores n. All such kernels have one name.
func storing(n int) string {
	var m asm.Module
	m.Kernel("store", asm.WarpSize, func(b *asm.Builder) { b.Pointer().Store(b.Int(n)) })
	return m.String()
}

type served struct {
	driver.Context
	library *packs.Library
}

func (s served) Function(m driver.Module, name string) (driver.Function, error) {
	return s.library.Function(m, name)
}

func TestALibraryLoadsItsPacksAndWhatTheyLack(t *testing.T) {
	const packed, count = 30, 3
	var modules []string
	for n := range packed {
		modules = append(modules, storing(100+n), storing(100+n))
	}
	c, err := emulator.New(emulator.Config{}).Open(0)
	if err != nil {
		t.Fatal(err)
	}
	var loads atomic.Int64
	library := packs.NewLibrary(c, packs.Join(modules, count), func() { loads.Add(1) })
	for range 2 {
		for n := range packed + 1 {
			got := []int32{0}
			m, err := library.LoadModule(storing(100 + n))
			if err == nil {
				call := oneshot.Call{Shape: oneshot.Linear(1, 1), Out: [][]byte{oneshot.Bytes(got)}}
				err = oneshot.Run(served{c, library}, m, "store", call)
			}
			if err != nil || int(got[0]) != 100+n {
				t.Errorf("kernel %d stored %d: %v", n, got[0], err)
			}
		}
	}
	if n := loads.Load(); n != count+1 {
		t.Errorf("%d modules were loaded", n)
	}
}
