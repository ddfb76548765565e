// Package cudatest gives tests the CUDA backend. It runs on the emulator, or with the build tag "gpu" on device 0.
package cudatest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/cuda/emulator"
	"github.com/kn/kn/internal/cuda/engine"
	"github.com/kn/kn/runtime"
)

// ModulesVariable names a directory in which every module that a test loads is kept, for ptxas to check afterwards.
const ModulesVariable = "KN_PTX_DIR"

// openHardware is set under the build tag.
var openHardware func() (driver.Driver, error)

// OnHardware reports whether [Open] gives a real GPU.
func OnHardware() bool { return openHardware != nil }

// Options change the backend that a test gets.
type Options struct {
	// Multiprocessors, if set, is how many the device claims to have. That decides which kernels a shape gets.
	Multiprocessors int
	TF32            bool
	// OnLaunch, if set, sees the name of each kernel that is launched or captured. It may be called concurrently.
	OnLaunch func(kernel string)
}

// Open returns a backend that is closed when the test ends.
func Open(t testing.TB) *runtime.Backend { return OpenWith(t, Options{}) }

// OpenWith is like [Open]. On the emulator, the test fails if closing the backend leaves anything on the device.
func OpenWith(t testing.TB, options Options) *runtime.Backend {
	t.Helper()
	emulated := emulator.New(emulator.Config{})
	var d driver.Driver = emulated
	if OnHardware() {
		var err error
		if d, err = openHardware(); err != nil {
			t.Fatal(err)
		}
	}
	b, err := engine.Open(watchedDriver{d, options}, 0, options.TF32)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Errorf("closing the CUDA backend: %v", err)
		}
		if live := emulated.Stats().Live; live != (emulator.Live{}) {
			t.Errorf("the CUDA backend left %+v", live)
		}
	})
	return b
}

// keep writes a module to the directory that ModulesVariable names, if it is set.
func keep(ptx string) error {
	dir := os.Getenv(ModulesVariable)
	if dir == "" {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, fmt.Sprintf("%x.ptx", sha256.Sum256([]byte(ptx)))), []byte(ptx), 0o600)
}
