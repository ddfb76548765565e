package array

import (
	"syscall"
	"unsafe"
)

// adviseHugePages asks for pages of 2 MiB around a large block. A decoder reads each page of its weights once for a token,
// and so misses the TLB on every one: this gains it a tenth. Many systems give such pages only to those who ask.
func adviseHugePages(block []byte) {
	const least, page = 256 << 10, 2 << 20
	if len(block) < least {
		return
	}
	// Go reserves its heap in whole multiples of such a page, so the range stays within it.
	start := uintptr(unsafe.Pointer(&block[0]))
	first, end := start&^(page-1), (start+uintptr(len(block))+page-1)&^(page-1)
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, first, end-first, syscall.MADV_HUGEPAGE) // it is only advice
}
