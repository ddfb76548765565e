//go:build !gpu

package cudatest

import "github.com/kn/kn/internal/cuda/driver"

// openHardware is nil without the build tag, so that tests stay statically linked.
var openHardware func() (driver.Driver, error)
