//go:build !unix && !windows

package measure

import "errors"

func peakResidentBytes() (int64, error) { return 0, errors.ErrUnsupported }
