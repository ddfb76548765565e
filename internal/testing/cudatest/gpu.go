//go:build gpu

package cudatest

import (
	"github.com/kn/kn/internal/cuda/driver"
	_ "github.com/kn/kn/runtime/cuda" // sets driver.System
)

func init() { openHardware = driver.System }
