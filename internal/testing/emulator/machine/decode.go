package machine

import (
	"fmt"
	"math"
	"slices"

	"github.com/kn/kn/internal/testing/emulator/alu"
	"github.com/kn/kn/internal/testing/emulator/syntax"
)

// decoder turns a kernel's instructions into steps. It keeps its first error, and its methods take the operands of
// the current instruction in order.
type decoder struct {
	module    *Module
	source    *syntax.Kernel
	kernel    *Kernel
	addresses map[*syntax.Variable]uint64
	sink      int

	step      *step
	opcode    string
	modifiers alu.Modifiers
	operands  []syntax.Operand
	wider     bool // ld, st and cvt accept registers wider than their type
	err       error
}

var decoders = map[string]func(*decoder) action{
	"mov": (*decoder).move, "selp": (*decoder).choose, "setp": (*decoder).compare, "set": (*decoder).compare,
	"testp": (*decoder).classify, "lop3": (*decoder).fourSources, "bfi": (*decoder).fourSources,
	"ld": (*decoder).load, "st": (*decoder).store, "cvta": (*decoder).convertAddress,
	"atom": (*decoder).atomic, "red": (*decoder).atomic, "cp": (*decoder).copyAsync,
	"bra": (*decoder).branch, "ret": (*decoder).exit, "exit": (*decoder).exit, "trap": (*decoder).trap,
	"bar": (*decoder).barrier, "barrier": (*decoder).barrier, "membar": (*decoder).fence, "fence": (*decoder).fence,
	"shfl": (*decoder).shuffle, "vote": (*decoder).vote, "redux": (*decoder).reduce,
	"activemask": (*decoder).activeMask, "ldmatrix": (*decoder).loadMatrix, "mma": (*decoder).multiplyMatrices,
	"wgmma": (*decoder).warpgroup,
}

var (
	b32 = syntax.Types["b32"]
	b64 = syntax.Types["b64"]
)

func (d *decoder) decode(in syntax.Instruction, s *step) error {
	*s = step{when: always, line: in.Line, mnemonic: in.Mnemonic}
	d.step, d.operands = s, in.Operands
	d.opcode, d.modifiers = alu.Split(in.Mnemonic)
	d.wider = d.opcode == "ld" || d.opcode == "st" || d.opcode == "cvt"
	if in.Predicate != nil {
		s.when = d.predicate(*in.Predicate)
	}
	if decode, ok := decoders[d.opcode]; d.modifiers.Has("pred") {
		s.run = d.onPredicates()
	} else if ok {
		s.run = decode(d)
	} else {
		s.run = d.arithmetic(alu.Decode(d.opcode, &d.modifiers))
	}
	if len(d.modifiers) > 0 {
		d.fail("unknown modifier .%s", d.modifiers[0])
	}
	if len(d.operands) > 0 {
		d.fail("too many operands")
	}
	return d.err
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

// require makes the instruction unknown unless ok, and returns ok.
func (d *decoder) require(ok bool) bool {
	if !ok {
		d.fail("unknown instruction")
	}
	return ok
}

// valueType takes a type that is at least so many bits wide.
func (d *decoder) valueType(least int) syntax.Type {
	if t := d.modifiers.Type(); d.require(t.Width >= least) {
		return t
	}
	return b32
}

func (d *decoder) next() syntax.Operand {
	if len(d.operands) == 0 {
		d.fail("too few operands")
		return syntax.Operand{}
	}
	o := d.operands[0]
	d.operands = d.operands[1:]
	return o
}

// vector takes n operands in braces. One may stand bare.
func (d *decoder) vector(n int) []syntax.Operand {
	o := d.next()
	if o.Kind != syntax.Vector {
		o.Parts = []syntax.Operand{o}
	}
	if len(o.Parts) != n {
		d.fail("expected %d registers, found %d", n, len(o.Parts))
		return make([]syntax.Operand, n)
	}
	return o.Parts
}

// both takes "a|b", or "a" with the sink for b.
func (d *decoder) both() (a, b syntax.Operand) {
	o := d.next()
	if o.Kind == syntax.Both {
		return o.Parts[0], o.Parts[1]
	}
	return o, syntax.Operand{Kind: syntax.Name, Name: "_"}
}

func (d *decoder) immediate() int {
	o := d.next()
	if o.Kind != syntax.Integer || o.Value > math.MaxInt32 {
		d.fail("expected a small constant")
		return 0
	}
	return int(o.Value)
}

func (d *decoder) newRow() int {
	d.kernel.rows++
	return d.kernel.rows - 1
}

func (d *decoder) constant(value uint64) int {
	row, ok := d.kernel.constants[value]
	if !ok {
		row = d.newRow()
		d.kernel.constants[value] = row
	}
	return row
}

func (d *decoder) register(o syntax.Operand, t syntax.Type) int {
	sized := o.Type.Size() == t.Size() || d.wider && o.Type.Size() > t.Size()
	untyped := o.Type.Class == syntax.Bits || t.Class == syntax.Bits
	switch {
	case o.Kind != syntax.Register || o.Negated:
		d.fail("expected a declared register, found %q", o.Name)
	case !sized || !untyped && o.Type.IsFloat() != t.IsFloat():
		d.fail("register %s has the wrong type", o.Name)
	}
	return o.Index
}

// result returns the row that an operand writes.
func (d *decoder) result(o syntax.Operand, t syntax.Type) int {
	if o.Name == "_" {
		return d.sink
	}
	return d.register(o, t)
}

// value returns the row that an operand reads.
func (d *decoder) value(o syntax.Operand, t syntax.Type) int {
	switch o.Kind {
	case syntax.Integer:
		if t.IsFloat() {
			d.fail("an integer constant stands for a float")
		}
		return d.constant(o.Value)
	case syntax.Single, syntax.Double:
		return d.floatConstant(o, t)
	case syntax.Symbol:
		return d.constant(d.addressOf(o.Variable) + o.Value)
	case syntax.Name:
		if value, ok := specialRegisters[o.Name]; ok {
			k := d.kernel
			i := slices.IndexFunc(k.specials, func(s special) bool { return s.name == o.Name })
			if i < 0 {
				i, k.specials = len(k.specials), append(k.specials, special{o.Name, d.newRow(), value})
			}
			return k.specials[i].row
		}
	}
	return d.register(o, t)
}

func (d *decoder) floatConstant(o syntax.Operand, t syntax.Type) int {
	written := syntax.Types["f32"]
	if o.Kind == syntax.Double {
		written = syntax.Types["f64"]
	}
	switch {
	case t.Width == written.Width && (t.IsFloat() || t.Class == syntax.Bits):
		return d.constant(o.Value)
	case !t.IsFloat() || t.Width < 32:
		d.fail("a float constant does not fit the instruction's type")
	}
	return d.constant(alu.Nearest(alu.Value(o.Value, written), t))
}

func (d *decoder) addressOf(v *syntax.Variable) uint64 {
	address, ok := d.addresses[v]
	if !ok {
		if address, ok = d.module.globals[v]; !ok {
			d.fail("the address of %s cannot be taken", v.Name)
		}
	}
	return address
}

// each decodes the operands of a vector.
func each(operands []syntax.Operand, t syntax.Type, decode func(syntax.Operand, syntax.Type) int) []int {
	rows := make([]int, len(operands))
	for i, o := range operands {
		rows[i] = decode(o, t)
	}
	return rows
}

func (d *decoder) predicate(o syntax.Operand) predicate {
	if o.Kind == syntax.Integer {
		if o.Value != 0 {
			return always
		}
		return predicate{}
	}
	if o.Type.Class != syntax.Predicate {
		d.fail("expected a declared predicate, found %q", o.Name)
	}
	p := predicate{index: o.Index + reservedPredicates}
	if o.Negated {
		p.invert = allLanes
	}
	return p
}

func (d *decoder) predicateResult(o syntax.Operand) int {
	if o.Name == "_" {
		return sinkPredicate
	}
	if o.Kind != syntax.Register || o.Negated {
		d.fail("expected a declared predicate, found %q", o.Name)
	}
	return d.predicate(o).index
}

// address is a decoded [base+offset].
type address struct {
	space  space
	base   int
	offset uint64
	width  uint64 // a mask: shared and local addresses may be held in 32 bits
}

func (a *address) of(w *warp, lane int) uint64 { return (w.rows[a.base][lane] + a.offset) & a.width }

var spaces = map[string]space{"global": global, "const": global, "shared": shared, "shared::cta": shared, "local": local}

func (d *decoder) space() space {
	return spaces[d.modifiers.Take("global", "const", "shared", "shared::cta", "local")]
}

// address takes the operand of an access of the given size.
func (d *decoder) address(s space, size int) address {
	o := d.next()
	if o.Kind != syntax.Address {
		d.fail("expected an address")
		return address{}
	}
	d.noteAccess(s, size)
	a, base, t := address{space: s, offset: o.Value, width: math.MaxUint64}, o.Parts[0], b64
	if int64(o.Value) != int64(int32(o.Value)) {
		d.fail("the offset %d does not fit in 32 bits", int64(o.Value))
	}
	if base.Kind == syntax.Symbol && s == generic {
		a.space = spaces[base.Variable.Space]
	}
	if base.Type.Width == 32 && (s == shared || s == local) {
		a.width, t = math.MaxUint32, b32
	}
	a.base = d.value(base, t)
	return a
}
