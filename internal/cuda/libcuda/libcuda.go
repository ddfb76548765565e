// Package libcuda binds the driver interface to NVIDIA's library: through purego by default, which needs no cgo,
// and through gorgonia.org/cu with the build tag "cu".
package libcuda

import "github.com/kn/kn/internal/cuda/driver"

// Open loads and initialises the driver. Its error may be driver.ErrNoDriver, ErrOldDriver or ErrNoDevice.
func Open() (driver.Driver, error) { return open() }
