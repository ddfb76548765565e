//go:build unix && !linux

package measure

import (
	"runtime"
	"syscall"
)

func peakResidentBytes() (int64, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	if runtime.GOOS == "darwin" || runtime.GOOS == "ios" {
		return int64(usage.Maxrss), err
	}
	return int64(usage.Maxrss) << 10, err
}
