// Package alu gives the meaning of PTX's instructions that map registers to a register.
//
// A value sits in the low bits of a word. The bits above its type are arbitrary, so every reader narrows first.
// Operations are total and compute all 32 lanes; the caller keeps the active ones.
package alu

import (
	"slices"
	"strings"

	"github.com/kn/kn/internal/testing/emulator/syntax"
)

// Lanes is the width of a warp.
const Lanes = 32

// Row is one register across a warp.
type Row [Lanes]uint64

// Func computes d, which may be one of its operands. Operands that the instruction lacks are still valid rows.
type Func func(d, a, b, c *Row)

// scalar is an operation on one lane.
type scalar func(a, b, c uint64) uint64

func (f scalar) rows() Func {
	return func(d, a, b, c *Row) {
		for i := range d {
			d[i] = f(a[i], b[i], c[i])
		}
	}
}

// Op is a decoded operation. The zero Op means that there is no such instruction.
type Op struct {
	Run     Func
	Result  syntax.Type
	Sources []syntax.Type
}

// uniform is an operation whose operands and result have one type.
func uniform(t syntax.Type, sources int, run Func) Op {
	if run == nil {
		return Op{}
	}
	return Op{run, t, []syntax.Type{t, t, t}[:sources]}
}

// U32 is the type of shift counts and bit positions.
var U32 = syntax.Types["u32"]

// Modifiers are the parts of a mnemonic that are not yet understood. Any that remain make it unknown.
type Modifiers []string

// Split separates a mnemonic's opcode from its modifiers.
func Split(mnemonic string) (string, Modifiers) {
	parts := strings.Split(mnemonic, ".")
	return parts[0], parts[1:]
}

// Take removes and returns the first modifier that is among the choices, or "".
func (m *Modifiers) Take(choices ...string) string {
	for i, modifier := range *m {
		if slices.Contains(choices, modifier) {
			*m = slices.Delete(*m, i, i+1)
			return modifier
		}
	}
	return ""
}

// Has removes a modifier and reports whether it was there.
func (m *Modifiers) Has(modifier string) bool { return m.Take(modifier) != "" }

// Type removes and returns the first type, or the zero Type.
func (m *Modifiers) Type() syntax.Type {
	for i, modifier := range *m {
		if t, ok := syntax.Types[modifier]; ok {
			*m = slices.Delete(*m, i, i+1)
			return t
		}
	}
	return syntax.Type{}
}

// Decode returns the operation for an opcode, and removes the modifiers that it understood.
func Decode(opcode string, m *Modifiers) Op {
	t := m.Type()
	switch {
	case opcode == "cvt":
		return convert(t, m.Type(), m)
	case t.Width < 16 || t.Class == syntax.TensorFloat:
		return Op{}
	case t.IsFloat():
		return floatOp(opcode, t, m)
	case t.Class == syntax.Bits:
		return bitOp(opcode, t, m)
	}
	return integerOp(opcode, t, m)
}

// Extend widens the low bits of x as an integer of type t.
func Extend(x uint64, t syntax.Type) uint64 {
	unused := uint(64-t.Size()) & 63
	if t.Class == syntax.Signed {
		return uint64(int64(x<<unused) >> unused)
	}
	return x << unused >> unused
}

func ones(bits int) uint64 { return 1<<bits - 1 }
