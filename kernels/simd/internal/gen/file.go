package main

import (
	"bytes"
	"fmt"
	"slices"
)

const (
	lanes       = 8 // floats in a vector
	vectorBytes = 4 * lanes
)

// A file is assembly text under construction, with its table of constants.
type file struct {
	declarations *bytes.Buffer
	text         bytes.Buffer
	constants    []uint32
	hasMasks     bool
	labels       int
}

// op writes one instruction. Go's operand order is Intel's reversed: the destination comes last.
func (f *file) op(format string, args ...any) { fmt.Fprintf(&f.text, "\t"+format+"\n", args...) }

func (f *file) newLabel(name string) string {
	f.labels++
	return fmt.Sprintf("%s%d", name, f.labels)
}

func (f *file) label(name string) { fmt.Fprintf(&f.text, "%s:\n", name) }

// here places a new label.
func (f *file) here(name string) string {
	name = f.newLabel(name)
	f.label(name)
	return name
}

// function writes a whole function. Its arguments take argBytes, and it has localBytes of stack.
func (f *file) function(name, signature string, localBytes, argBytes int, body func()) {
	fmt.Fprintf(f.declarations, "\n//go:noescape\nfunc %s%s\n", name, signature)
	flags := "NOSPLIT, "
	if localBytes > 2*vectorBytes {
		flags = ""
	}
	fmt.Fprintf(&f.text, "\n// func %s%s\nTEXT ·%s(SB), %s$%d-%d\n", name, signature, name, flags, localBytes, argBytes)
	f.labels = 0
	body()
	f.op("VZEROUPPER")
	f.op("RET")
}

// constant returns the address of a vector with the same bits in every lane.
func (f *file) constant(bits uint32) string {
	i := slices.Index(f.constants, bits)
	if i < 0 {
		i, f.constants = len(f.constants), append(f.constants, bits)
	}
	return fmt.Sprintf("constants<>+%d(SB)", i*vectorBytes)
}

// mask sets the first count lanes of a vector, for count in [0, 8]. It destroys count and scratch.
func (f *file) mask(vector, count, scratch string) {
	f.hasMasks = true
	f.op("LEAQ masks<>+%d(SB), %s", vectorBytes, scratch)
	f.op("NEGQ %s", count)
	f.op("VMOVUPS (%s)(%s*4), %s", scratch, count, vector)
}

// unless skips body if the preceding comparison makes the given jump.
func (f *file) unless(jump string, body func()) {
	skip := f.newLabel("skip")
	f.op("%s %s", jump, skip)
	body()
	f.label(skip)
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

func (f *file) contents() []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s#include \"go_asm.h\"\n#include \"textflag.h\"\n", header)
	table := func(name string, vectors []uint32) {
		fmt.Fprintln(&out)
		for i, bits := range vectors {
			for at := 0; at < vectorBytes; at += 8 {
				fmt.Fprintf(&out, "DATA %s<>+%d(SB)/8, $0x%08x%08x\n", name, i*vectorBytes+at, bits, bits)
			}
		}
		fmt.Fprintf(&out, "GLOBL %s<>(SB), RODATA|NOPTR, $%d\n", name, len(vectors)*vectorBytes)
	}
	if len(f.constants) > 0 {
		table("constants", f.constants)
	}
	if f.hasMasks {
		table("masks", []uint32{0xffffffff, 0})
	}
	out.Write(f.text.Bytes())
	return out.Bytes()
}

func y(register int) string { return fmt.Sprintf("Y%d", register) }

// low returns the name of the lower half of a vector register.
func low(register string) string { return "X" + register[1:] }
