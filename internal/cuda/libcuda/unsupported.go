//go:build !cu && !(((linux && !android) || windows) && (amd64 || arm64))

package libcuda

import (
	"fmt"
	"runtime"

	"github.com/kn/kn/internal/cuda/driver"
)

func open() (driver.Driver, error) {
	return nil, fmt.Errorf("%w: CUDA does not run on %s/%s", driver.ErrNoDriver, runtime.GOOS, runtime.GOARCH)
}
