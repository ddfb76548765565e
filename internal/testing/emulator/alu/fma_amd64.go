package alu

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		fmaSingle = fmaAVX2
	}
}

//go:noescape
func fmaAVX2(d, a, b, c *Row)
