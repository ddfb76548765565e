package array

import "syscall"

// physicalMemory returns the bytes of RAM and swap, beyond which Linux refuses a mapping.
func physicalMemory() uint64 {
	var info syscall.Sysinfo_t
	if err := syscall.Sysinfo(&info); err != nil {
		return 1 << 40
	}
	return (uint64(info.Totalram) + uint64(info.Totalswap)) * uint64(info.Unit) //nolint:unconvert // 32 bits wide on some machines
}
