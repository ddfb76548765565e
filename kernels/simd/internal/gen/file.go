package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// A file is assembly text under construction, with its table of constants.
type file struct {
	target       *target
	declarations *bytes.Buffer
	text         bytes.Buffer
	constants    []uint64
	hasMasks     bool
	labels       int

	resident map[uint64]string // constants that are being kept in registers
	reloaded []uint64          // constants that blocks have had to load in order to read them
}

// draft returns a file in which to try something out.
func (f *file) draft() *file { return &file{target: f.target} }

func (f *file) vectorBytes() int { return 4 * f.target.lanes }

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
	if localBytes > 64 {
		flags = ""
	}
	fmt.Fprintf(&f.text, "\n// func %s%s\nTEXT ·%s(SB), %s$%d-%d\n", name, signature, name, flags, localBytes, argBytes)
	f.labels = 0
	body()
	for _, instruction := range f.target.beforeReturn {
		f.op("%s", instruction)
	}
	f.op("RET")
}

// constantBytes is a vector, unless instructions can broadcast a word. The tables are written two words at a time.
func (f *file) constantBytes() int {
	if f.target.isEVEX() {
		return 8
	}
	return f.vectorBytes()
}

func isConstantAddress(operand string) bool { return strings.HasPrefix(operand, "constants<>") }

// constant returns the address of an operand with the same bits in every lane.
func (f *file) constant(bits uint64) string {
	return fmt.Sprintf("constants<>+%d(SB)", f.constantOffset(bits))
}

func (f *file) constantOffset(bits uint64) int {
	i := slices.Index(f.constants, bits)
	if i < 0 {
		i, f.constants = len(f.constants), append(f.constants, bits)
	}
	return i * f.constantBytes()
}

// unless skips body if the preceding comparison makes the given jump.
func (f *file) unless(jump string, body func()) {
	skip := f.newLabel("skip")
	f.op("%s %s", jump, skip)
	body()
	f.label(skip)
}

func (f *file) contents() []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s#include \"go_asm.h\"\n#include \"textflag.h\"\n", header)
	table := func(name string, vectors []uint64) {
		fmt.Fprintln(&out)
		for i, bits := range vectors {
			for at := 0; at < f.constantBytes(); at += 8 {
				fmt.Fprintf(&out, "DATA %s<>+%d(SB)/8, $0x%016x\n", name, i*f.constantBytes()+at, bits)
			}
		}
		fmt.Fprintf(&out, "GLOBL %s<>(SB), RODATA|NOPTR, $%d\n", name, len(vectors)*f.constantBytes())
	}
	if len(f.constants) > 0 {
		table("constants", f.constants)
	}
	if f.hasMasks {
		table("masks", []uint64{1<<64 - 1, 0})
	}
	out.Write(f.text.Bytes())
	return out.Bytes()
}
