package measure

import "fmt"

// PeakMegabytes returns the most resident memory that this process has had, in units of 2^20 bytes.
func PeakMegabytes() (float64, error) {
	peak, err := peakResidentBytes()
	if err != nil {
		return 0, fmt.Errorf("reading the peak memory: %w", err)
	}
	return float64(peak) / (1 << 20), nil
}
