package main

import (
	"fmt"
	"math"
	"slices"
)

// Vector arithmetic is written as expressions. A block records them, and emit gives each value a register.

// A vec is a vector value: a constant, a fixed register, or the result of a step.
type vec *value

type value struct {
	isConstant bool
	bits       uint32
	register   string
	pinned     bool
	lastUse    *step
}

func bits(b uint32) vec          { return &value{isConstant: true, bits: b} }
func number(x float32) vec       { return bits(math.Float32bits(x)) }
func pinned(register string) vec { return &value{register: register, pinned: true} }

// A step writes its instructions once its operands have places. Only operand inMemory may be a constant's address.
type step struct {
	result   vec
	args     []vec
	inMemory int
	fused    string // "ADD" or "SUB" for a multiply-add, whose result replaces an operand
	write    func(f *file, result string, args []string)
}

// A block is straight-line code.
type block struct{ steps []*step }

func (b *block) add(s *step) vec {
	b.steps = append(b.steps, s)
	return s.result
}

// custom records a step that makes a value from registers.
func (b *block) custom(write func(f *file, result string, args []string), args ...vec) vec {
	return b.add(&step{result: &value{}, args: args, inMemory: -1, write: write})
}

// effect records a step that makes no value.
func (b *block) effect(x vec, write func(f *file, register string)) {
	b.add(&step{args: []vec{x}, inMemory: -1, write: func(f *file, _ string, args []string) { write(f, args[0]) }})
}

func (b *block) load(address string) vec {
	return b.custom(func(f *file, result string, _ []string) { f.load(address, result, "") })
}

func (b *block) store(x vec, address string) {
	b.effect(x, func(f *file, register string) { f.store(register, address, "") })
}

// unary and binary take an instruction with any immediate, such as "VROUNDPS $1,", and operands in Intel's order.
func (b *block) unary(instruction string, x vec) vec {
	return b.custom(func(f *file, result string, args []string) { f.op("%s %s, %s", instruction, args[0], result) }, x)
}

func (b *block) binary(instruction string, x, y vec) vec {
	return b.add(&step{result: &value{}, args: []vec{x, y}, inMemory: 1, write: func(f *file, result string, args []string) {
		f.op("%s %s, %s, %s", instruction, args[1], args[0], result)
	}})
}

func (b *block) plus(x, y vec) vec  { return b.binary("VADDPS", x, y) }
func (b *block) minus(x, y vec) vec { return b.binary("VSUBPS", x, y) }
func (b *block) times(x, y vec) vec { return b.binary("VMULPS", x, y) }
func (b *block) over(x, y vec) vec  { return b.binary("VDIVPS", x, y) }
func (b *block) and(x, y vec) vec   { return b.binary("VANDPS", x, y) }
func (b *block) or(x, y vec) vec    { return b.binary("VORPS", x, y) }

// atLeast and atMost bound x, and keep it if it is NaN or equal to the bound.
func (b *block) atLeast(x, bound vec) vec { return b.binary("VMAXPS", bound, x) }
func (b *block) atMost(x, bound vec) vec  { return b.binary("VMINPS", bound, x) }

// A predicate is the immediate of VCMPPS. All but notEqual and unordered are false for NaN.
type predicate int

const (
	equal        predicate = 0x00
	unordered    predicate = 0x03
	notEqual     predicate = 0x04
	less         predicate = 0x11
	lessEqual    predicate = 0x12
	greaterEqual predicate = 0x1d
	greater      predicate = 0x1e
)

func (b *block) compare(x vec, p predicate, y vec) vec {
	return b.binary(fmt.Sprintf("VCMPPS $%d,", p), x, y)
}

// choose takes x in the lanes where the sign bit of condition is set, and y elsewhere.
func (b *block) choose(condition, x, y vec) vec {
	return b.add(&step{result: &value{}, args: []vec{condition, x, y}, inMemory: 1, write: func(f *file, result string, args []string) {
		f.op("VBLENDVPS %s, %s, %s, %s", args[0], args[1], args[2], result)
	}})
}

// fma returns x*y + z, and fms x*y - z, with one rounding.
func (b *block) fma(x, y, z vec) vec {
	return b.add(&step{result: &value{}, args: []vec{x, y, z}, fused: "ADD"})
}

func (b *block) fms(x, y, z vec) vec {
	return b.add(&step{result: &value{}, args: []vec{x, y, z}, fused: "SUB"})
}

// polynomial evaluates coefficients, lowest power first, by Horner's rule.
func (b *block) polynomial(x vec, coefficients ...float32) vec {
	sum := number(coefficients[len(coefficients)-1])
	for _, c := range slices.Backward(coefficients[:len(coefficients)-1]) {
		sum = b.fma(sum, x, number(c))
	}
	return sum
}

// interleave returns the steps of equally long blocks in turn, so that their chains of latency overlap.
func interleave(blocks []*block) *block {
	all := &block{}
	for i := range blocks[0].steps {
		for _, b := range blocks {
			all.add(b.steps[i])
		}
	}
	return all
}

// An allocator hands out registers.
type allocator struct {
	f         *file
	free      []string
	exhausted bool
}

// emit writes the block with the registers below limit, and reports whether they were enough.
func (b *block) emit(f *file, limit int) bool {
	a := allocator{f: f}
	for r := limit - 1; r >= 0; r-- {
		a.free = append(a.free, y(r))
	}
	for _, s := range b.steps {
		for _, arg := range s.args {
			arg.lastUse = s
		}
	}
	for _, s := range b.steps {
		if s.fused != "" {
			a.multiplyAdd(s)
		} else {
			a.plain(s)
		}
	}
	return !a.exhausted
}

// mustEmit is emit for a block that has no smaller form to fall back on.
func (b *block) mustEmit(f *file, limit int) {
	if !b.emit(f, limit) {
		panic("out of vector registers")
	}
}

func (a *allocator) take() string {
	if len(a.free) == 0 {
		a.exhausted = true
		return y(0)
	}
	r := a.free[len(a.free)-1]
	a.free = a.free[:len(a.free)-1]
	return r
}

func (a *allocator) release(register string) {
	if !slices.Contains(a.free, register) {
		a.free = append(a.free, register)
	}
}

func (a *allocator) place(v vec) string {
	if v.isConstant {
		return a.f.constant(v.bits)
	}
	return v.register
}

// copyOf returns a new register that holds v.
func (a *allocator) copyOf(v vec) string {
	r := a.take()
	a.f.op("VMOVUPS %s, %s", a.place(v), r)
	return r
}

func dies(v vec, s *step) bool { return !v.isConstant && !v.pinned && v.lastUse == s }

func (a *allocator) plain(s *step) {
	places := make([]string, len(s.args))
	var done []string
	for i, arg := range s.args {
		places[i] = a.place(arg)
		if arg.isConstant && i != s.inMemory {
			places[i] = a.copyOf(arg)
			done = append(done, places[i])
		} else if dies(arg, s) {
			done = append(done, places[i])
		}
	}
	for _, r := range done {
		a.release(r)
	}
	result := ""
	if s.result != nil {
		result = a.take()
		s.result.register = result
	}
	s.write(a.f, result, places)
}

// multiplyAdd picks the form of the instruction that overwrites an operand which is not needed again.
func (a *allocator) multiplyAdd(s *step) {
	x, y, z := s.args[0], s.args[1], s.args[2]
	if x.isConstant || dies(y, s) && !dies(x, s) {
		x, y = y, x
	}
	result := x.register
	switch {
	case dies(x, s) && !y.isConstant:
		a.f.op("VFM%s213PS %s, %s, %s", s.fused, a.place(z), y.register, result)
	case dies(x, s) && !z.isConstant:
		a.f.op("VFM%s132PS %s, %s, %s", s.fused, a.place(y), z.register, result)
	default:
		if result = z.register; !dies(z, s) {
			result = a.copyOf(z)
		}
		a.f.op("VFM%s231PS %s, %s, %s", s.fused, a.place(y), x.register, result)
	}
	s.result.register = result
	for _, arg := range s.args {
		if dies(arg, s) && arg.register != result {
			a.release(arg.register)
		}
	}
}
