// Package asm is a small typed builder of PTX text. It is not API, and changes freely.
//
// Instructions are methods of [Value] and take their types from their operands, so a mismatch fails (with ir.Failf)
// when a kernel is generated. Float arithmetic always names its rounding, which stops the driver from fusing it.
package asm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kn/kn/internal/core/ir"
)

// A module asks for no more than the oldest driver and GPU that kn accepts have, unless it uses wgmma.
const (
	portableTarget = ".version 7.1\n.target sm_80\n"
	hopperTarget   = ".version 8.0\n.target sm_90a\n"
)

// HopperVersion is the oldest driver that compiles a module with wgmma.
const HopperVersion = 12000

// WarpSize is the number of threads that shuffle with each other.
const WarpSize = 32

// A Module is a file of kernels. The zero Module is empty.
type Module struct {
	tables, kernels []string
	needsHopper     bool
}

// String returns the text for the driver.
func (m *Module) String() string {
	target := portableTarget
	if m.needsHopper {
		target = hopperTarget
	}
	header := fmt.Sprintf("%s.address_size 64\n.extern .shared .align %d .b8 memory[];\n", target, SharedAlignment)
	return header + strings.Join(slices.Concat(m.tables, m.kernels), "")
}

// A Builder writes one kernel, whose blocks and grid have one dimension.
type Builder struct {
	// MinBlocks, if set, limits the registers so that this many blocks fit on a multiprocessor.
	MinBlocks int

	module         *Module
	threads        int
	params         []string
	registers      [len(classes)]int
	labels         int
	sharedBytes    int
	prologue, body []byte
}

// Kernel adds an entry point for blocks of the given number of threads.
// It returns how much shared memory a launch must ask for.
func (m *Module) Kernel(name string, threads int, write func(b *Builder)) (sharedBytes int) {
	if threads < WarpSize || threads%WarpSize != 0 {
		internalErrorf("a block of %d threads is not whole warps", threads)
	}
	b := &Builder{module: m, threads: threads}
	write(b)
	var text strings.Builder
	fmt.Fprintf(&text, "\n.visible .entry %s(%s)\n.maxntid %d, 1, 1\n", name, strings.Join(b.params, ", "), threads)
	if b.MinBlocks > 0 {
		fmt.Fprintf(&text, ".minnctapersm %d\n", b.MinBlocks)
	}
	text.WriteString("{\n")
	for i, class := range classes {
		if b.registers[i] > 0 {
			fmt.Fprintf(&text, "\t.reg .%s %s<%d>;\n", class.declared, class.prefix, b.registers[i]+1)
		}
	}
	fmt.Fprintf(&text, "%s%s\tret;\n}\n", b.prologue, b.body)
	m.kernels = append(m.kernels, text.String())
	return b.sharedBytes
}

// Threads returns the size of a block.
func (b *Builder) Threads() int { return b.threads }

// Reg returns a new register.
func (b *Builder) Reg(t Type) Value {
	b.registers[t.class()]++
	return Value{Type: t, b: b, register: b.registers[t.class()]}
}

// Emit writes an instruction as it is given. An operand is a Value, a Vector, an Address, an int or a string.
func (b *Builder) Emit(opcode string, operands ...any) {
	b.body = appendLine(b.body, opcode, operands...)
}

// appendLine avoids package fmt, with which it was most of the time that generating takes.
func appendLine(text []byte, opcode string, operands ...any) []byte {
	text = append(append(text, '\t'), opcode...)
	separator := " "
	for _, operand := range operands {
		text, separator = append(text, separator...), ", "
		switch x := operand.(type) {
		case Value:
			text = x.appendTo(text)
		case Vector:
			text = x.appendTo(text)
		case Address:
			text = x.appendTo(text)
		case int:
			text = strconv.AppendInt(text, int64(x), 10)
		case string:
			text = append(text, x...)
		default:
			internalErrorf("an operand of %s is of no known kind", opcode)
		}
	}
	return append(text, ";\n"...)
}

// Op writes an instruction whose result is a new register of type t.
func (b *Builder) Op(t Type, opcode string, operands ...any) Value {
	result := b.Reg(t)
	b.Emit(opcode, append(append(make([]any, 0, 5), result), operands...)...)
	return result
}

// Param declares the next parameter. Its value is valid throughout the kernel, wherever this is called.
func (b *Builder) Param(t Type) Value {
	name, v := fmt.Sprint("arg", len(b.params)), b.Reg(t)
	b.params = append(b.params, fmt.Sprintf(".param .%v %s", t, name))
	b.prologue = appendLine(b.prologue, "ld.param."+t.String(), v, "["+name+"]")
	return v
}

// Thread returns the thread's position in its block.
func (b *Builder) Thread() Value { return b.Op(U32, "mov.u32", "%tid.x").As(S32) }

// Block returns the block's position in the grid.
func (b *Builder) Block() Value { return b.Op(U32, "mov.u32", "%ctaid.x").As(S32) }

// Barrier waits for the whole block. Every thread of the block must reach it.
func (b *Builder) Barrier() { b.Emit("bar.sync", 0) }

// Var returns a register that starts as x, for [Value.Set] to change.
func (b *Builder) Var(x Value) Value { return b.Op(x.Type, "mov."+x.Type.moved(), x) }

func (b *Builder) newLabel() string {
	b.labels++
	return fmt.Sprint("L", b.labels)
}

func (b *Builder) mark(label string) { b.body = append(append(b.body, label...), ":\n"...) }

func (b *Builder) branchUnless(p Value, label string) {
	p.mustBe(Pred)
	b.Emit("@!"+p.InRegister().String()+" bra", label)
}

// If runs then where p holds.
func (b *Builder) If(p Value, then func()) { b.IfElse(p, then, nil) }

// IfElse runs then where p holds, and otherwise, which may be nil, elsewhere.
func (b *Builder) IfElse(p Value, then, otherwise func()) {
	switch {
	case p.is(1):
		then()
	case p.is(0):
		if otherwise != nil {
			otherwise()
		}
	case otherwise == nil:
		end := b.newLabel()
		b.branchUnless(p, end)
		then()
		b.mark(end)
	default:
		second, end := b.newLabel(), b.newLabel()
		b.branchUnless(p, second)
		then()
		b.Emit("bra", end)
		b.mark(second)
		otherwise()
		b.mark(end)
	}
}

// While repeats body as long as condition holds. The driver is told not to unroll it, which would cost registers.
func (b *Builder) While(condition func() Value, body func()) {
	top, end := b.newLabel(), b.newLabel()
	b.mark(top)
	b.Emit(`.pragma "nounroll"`)
	b.branchUnless(condition(), end)
	body()
	b.Emit("bra", top)
	b.mark(end)
}

// For runs body for start, start+step, and so on below end. All are S32, or Go ints.
func (b *Builder) For(start, end, step any, body func(i Value)) {
	i := b.Var(b.Const(S32, start))
	b.While(func() Value { return i.Lt(end) }, func() {
		body(i)
		i.Set(i.Add(step))
	})
}

// ForUnrolled is like For, but while so many rounds remain it does them without a branch between.
// The driver then starts all their loads at once, and otherwise would wait for each.
func (b *Builder) ForUnrolled(rounds int, start, end any, step int, body func(i Value)) {
	i := b.Var(b.Const(S32, start))
	for _, n := range slices.Compact([]int{rounds, 1}) {
		b.While(func() Value { return i.Add((n - 1) * step).Lt(end) }, func() {
			for round := range n {
				body(i.Add(round * step))
			}
			i.Set(i.Add(n * step))
		})
	}
}

func internalErrorf(format string, args ...any) {
	ir.Failf("internal error in generating PTX: "+format, args...)
}
