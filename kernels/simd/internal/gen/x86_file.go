package main

import (
	"fmt"
	"slices"
	"strings"
)

// This file has the idioms of the x86 kernels, at either width.

// The mask registers of AVX-512: one says which lanes of a last vector exist, and the other lives for a step.
const laneMask, stepMask = "K1", "K2"

// isEVEX reports whether the target has AVX-512's mask registers, and its operands that broadcast a word of memory.
func (t *target) isEVEX() bool { return t.lanes == 16 }

func (f *file) v(register int) string { return f.target.register(register) }

// top returns a vector register, counting from 1 for the last.
func (f *file) top(i int) string { return f.place(reserved(i)) }

// low returns the name of the first 16 bytes of a vector register.
func low(register string) string { return "X" + register[1:] }

func (f *file) clear(vector string) { f.op("VXORPS %[1]s, %[1]s, %[1]s", low(vector)) }

// compute writes an instruction, which may have an immediate as in "VROUNDPS $1,", and a constant among its operands.
func (f *file) compute(instruction string, operands ...string) {
	name, immediate, _ := strings.Cut(instruction, " ")
	if f.target.isEVEX() && slices.ContainsFunc(operands, isConstantAddress) {
		name += ".BCST"
	}
	f.op("%s %s", strings.TrimSpace(name+" "+immediate), strings.Join(operands, ", "))
}

// firstLanes returns a mask for load and store that has the first count lanes set, from none to all.
// It destroys count and scratch, and may take the given vector.
func (f *file) firstLanes(vector, count, scratch string) string {
	if f.target.isEVEX() {
		f.op("XORL %[1]s, %[1]s", scratch)
		f.op("BTSL %s, %s", count, scratch)
		f.op("DECL %s", scratch)
		f.op("KMOVW %s, %s", scratch, laneMask)
		return laneMask
	}
	f.hasMasks = true
	f.op("LEAQ masks<>+%d(SB), %s", f.vectorBytes(), scratch)
	f.op("NEGQ %s", count)
	f.op("VMOVUPS (%s)(%s*4), %s", scratch, count, vector)
	return vector
}

// load and store move a vector, or if mask names a register only the lanes that it has set.
func (f *file) load(address, vector, mask string) {
	switch {
	case mask == "":
		f.op("VMOVUPS %s, %s", address, vector)
	case f.target.isEVEX():
		f.op("VMOVUPS.Z %s, %s, %s", address, mask, vector)
	default:
		f.op("VMASKMOVPS %s, %s, %s", address, mask, vector)
	}
}

func (f *file) store(vector, address, mask string) {
	switch {
	case mask == "":
		f.op("VMOVUPS %s, %s", vector, address)
	case f.target.isEVEX():
		f.op("VMOVUPS %s, %s, %s", vector, mask, address)
	default:
		f.op("VMASKMOVPS %s, %s, %s", vector, mask, address)
	}
}

// clamp bounds a vector and keeps a NaN in it, which these instructions do for their first operand in Go's order.
func (f *file) clamp(vector, lo, hi string) {
	f.op("VMAXPS %s, %s, %s", vector, lo, vector)
	f.op("VMINPS %s, %s, %s", vector, hi, vector)
}

// raise makes largest the larger of itself and x, or NaN if either is. It may destroy x.
func (f *file) raise(largest, x string) {
	f.op("VMAXPS %s, %s, %s", largest, x, largest)
	if f.target.isEVEX() {
		f.op("VCMPPS $%d, %s, %s, %s", unordered, x, x, stepMask)
		f.op("VMOVAPS %s, %s, %s", x, stepMask, largest)
	} else {
		f.op("VCMPPS $%d, %s, %s, %s", unordered, x, x, x)
		f.op("VORPS %s, %s, %s", x, largest, largest)
	}
}

// eachVector runs body with AX at 0, step, and so on, up to the count in memory. That is a multiple of 8 floats and at
// least a vector, so a wider last vector steps back to be a whole one. It destroys CX.
func (f *file) eachVector(count string, step int, body func()) {
	f.op("XORL AX, AX")
	top := f.here("vector")
	body()
	f.op("ADDQ $%d, AX", step)
	if f.target.isEVEX() {
		f.op("MOVQ %s, CX", count)
		f.op("SUBQ $%d, CX", step)
		f.op("CMPQ AX, CX")
		f.op("JLE %s", top)
		f.op("CMPQ AX, %s", count)
		f.op("MOVQ CX, AX")
	} else {
		f.op("CMPQ AX, %s", count)
	}
	f.op("JLT %s", top)
}

// strided returns the address of item i, given registers with 1, 3 and 5 times the stride.
func strided(base string, i int, strides [3]string) string {
	index := []string{"", strides[0] + "*1", strides[0] + "*2", strides[1] + "*1", strides[0] + "*4", strides[2] + "*1"}[i]
	if i == 0 {
		return "(" + base + ")"
	}
	return fmt.Sprintf("(%s)(%s)", base, index)
}

func loadStrides(f *file, source string, strides [3]string) {
	f.op("MOVQ %s, %s", source, strides[0])
	f.op("LEAQ (%s)(%s*2), %s", strides[0], strides[0], strides[1])
	f.op("LEAQ (%s)(%s*4), %s", strides[0], strides[0], strides[2])
}

var pixelStrides, pointStrides = [3]string{"R8", "R9", "R10"}, [3]string{"R11", "R12", "R13"}
