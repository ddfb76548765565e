package measure

import (
	"fmt"
	"os"
	"strings"
)

// peakResidentBytes avoids getrusage, whose figure survives exec and so may be that of the parent process.
func peakResidentBytes() (int64, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	_, field, _ := strings.Cut(string(status), "\nVmHWM:")
	var kibibytes int64
	_, err = fmt.Sscanf(field, "%d kB", &kibibytes)
	return kibibytes << 10, err
}
