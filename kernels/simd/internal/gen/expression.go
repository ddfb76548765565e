package main

import (
	"math"
	"slices"
)

// Vector arithmetic is written as expressions, which serve every target. A block records the target's instructions
// for them, and emit gives each value a register.

// A vec is a vector value: a constant, a fixed register, or the result of a step.
type vec *value

type value struct {
	isConstant bool
	bits       uint64 // of two lanes, or of a wide one
	halves     [2]vec // instead of a register, for a pair
	register   string
	fromTop    int // instead of register: 1 is the target's last
	pinned     bool
	lastUse    *step
}

func bits(b uint32) vec          { return &value{isConstant: true, bits: uint64(b)<<32 | uint64(b)} }
func number(x float32) vec       { return bits(math.Float32bits(x)) }
func pinned(register string) vec { return &value{register: register, pinned: true} }
func reserved(fromTop int) vec   { return &value{fromTop: fromTop, pinned: true} }

// A step writes its instructions once its operands have places. Only operand inMemory may be a constant's address.
type step struct {
	result   vec
	args     []vec
	inMemory int
	write    func(f *file, result string, args []string)
	// overwrite stands in for write where the result replaces an operand, and so chooses the registers too.
	overwrite func(a *allocator, s *step)
}

// A block is straight-line code.
type block struct {
	target *target
	steps  []*step
	isWide bool // whether the steps that are being recorded have lanes of 8 bytes
}

func (f *file) newBlock() *block { return &block{target: f.target} }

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

// update records a step that puts x in a fixed register.
func (b *block) update(fixed, x vec) {
	b.effect(x, func(f *file, register string) { f.target.assign(f, f.place(fixed), pinned(register)) })
}

func (b *block) apply(op operation, args ...vec) vec { return b.target.apply(b, op, args...) }

func (b *block) plus(x, y vec) vec  { return b.apply(opAdd, x, y) }
func (b *block) minus(x, y vec) vec { return b.apply(opSubtract, x, y) }
func (b *block) times(x, y vec) vec { return b.apply(opMultiply, x, y) }
func (b *block) over(x, y vec) vec  { return b.apply(opDivide, x, y) }
func (b *block) and(x, y vec) vec   { return b.apply(opAnd, x, y) }
func (b *block) or(x, y vec) vec    { return b.apply(opOr, x, y) }

func (b *block) not(x vec) vec { return b.apply(opXor, x, bits(math.MaxUint32)) }

func (b *block) shiftLeft(x vec, count int) vec  { return b.target.shift(b, x, count) }
func (b *block) shiftRight(x vec, count int) vec { return b.target.shift(b, x, -count) }

// atLeast and atMost bound x, and keep it if it is NaN or equal to the bound. A bound that is NaN gives either operand.
func (b *block) atLeast(x, bound vec) vec { return b.apply(opAtLeast, x, bound) }
func (b *block) atMost(x, bound vec) vec  { return b.apply(opAtMost, x, bound) }

// larger and lesser give NaN if either operand is NaN, and x if they are equal.
func (b *block) larger(x, y vec) vec { return b.apply(opLarger, x, y) }
func (b *block) lesser(x, y vec) vec { return b.apply(opLesser, x, y) }

// roughlyLarger may give either operand if one is NaN or both are zeros, which is cheaper.
func (b *block) roughlyLarger(x, y vec) vec { return b.apply(opRoughlyLarger, x, y) }

// compare returns a mask: all ones in the lanes where the predicate holds, and zeros elsewhere.
func (b *block) compare(x vec, p predicate, y vec) vec { return b.target.compare(b, x, p, y) }

// choose takes x in the lanes that a mask has set, and y elsewhere.
func (b *block) choose(mask, x, y vec) vec { return b.apply(opChoose, mask, x, y) }

// chooseBySign takes x in the lanes where the sign bit of signed is set, and y elsewhere.
func (b *block) chooseBySign(signed, x, y vec) vec { return b.apply(opChooseBySign, signed, x, y) }

// fma returns x*y + z, and fms x*y - z, with one rounding.
func (b *block) fma(x, y, z vec) vec { return b.apply(opMultiplyAdd, x, y, z) }
func (b *block) fms(x, y, z vec) vec { return b.apply(opMultiplySubtract, x, y, z) }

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
	all := &block{target: blocks[0].target}
	for i := range blocks[0].steps {
		for _, b := range blocks {
			all.add(b.steps[i])
		}
	}
	return all
}
