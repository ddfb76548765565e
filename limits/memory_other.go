//go:build !linux

package limits

// availableMemory returns a bound that real machines rarely reach and absurd requests pass.
func availableMemory() int64 { return 256 << 30 }
