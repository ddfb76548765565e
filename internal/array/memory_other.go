//go:build !linux

package array

// physicalMemory returns a bound that real machines rarely reach and absurd requests pass.
func physicalMemory() uint64 { return 1 << 38 }
