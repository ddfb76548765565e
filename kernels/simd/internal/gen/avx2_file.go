package main

import "fmt"

// This file has the idioms of the AVX2 kernels.

const (
	lanes       = 8 // floats in a vector
	vectorBytes = 4 * lanes
)

func y(register int) string { return fmt.Sprintf("Y%d", register) }

// low returns the name of the lower half of a vector register.
func low(register string) string { return "X" + register[1:] }

// mask sets the first count lanes of a vector, for count in [0, 8]. It destroys count and scratch.
func (f *file) mask(vector, count, scratch string) {
	f.hasMasks = true
	f.op("LEAQ masks<>+%d(SB), %s", vectorBytes, scratch)
	f.op("NEGQ %s", count)
	f.op("VMOVUPS (%s)(%s*4), %s", scratch, count, vector)
}

// load and store move a vector, or if mask names a register only the lanes that it has set.
func (f *file) load(address, vector, mask string) {
	if mask == "" {
		f.op("VMOVUPS %s, %s", address, vector)
	} else {
		f.op("VMASKMOVPS %s, %s, %s", address, mask, vector)
	}
}

func (f *file) store(vector, address, mask string) {
	if mask == "" {
		f.op("VMOVUPS %s, %s", vector, address)
	} else {
		f.op("VMASKMOVPS %s, %s, %s", vector, mask, address)
	}
}

// clamp bounds a vector and keeps a NaN in it, which these instructions do for their first operand in Go's order.
func (f *file) clamp(vector, lo, hi string) {
	f.op("VMAXPS %s, %s, %s", vector, lo, vector)
	f.op("VMINPS %s, %s, %s", vector, hi, vector)
}
