//go:build unix

package measure

import (
	"syscall"
	"time"
)

// ProcessorTime returns how long the threads of this process have run. Other programs disturb it less than a clock.
func ProcessorTime() (time.Duration, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
}
