//go:build !unix

package measure

import (
	"errors"
	"time"
)

// ProcessorTime is only for Unix.
func ProcessorTime() (time.Duration, error) { return 0, errors.ErrUnsupported }
