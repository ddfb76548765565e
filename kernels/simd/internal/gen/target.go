package main

import "fmt"

// A target is an instruction set.
type target struct {
	name, arch     string
	lanes          int // floats in a vector
	registerCount  int
	registerPrefix string
	beforeReturn   []string
	lowering
	addressing
}

// A lowering is what the shared formulas and the shared loop need from an instruction set.
type lowering interface {
	apply(b *block, op operation, args ...vec) vec
	compare(b *block, x vec, p predicate, y vec) vec
	// shift moves the bits of each lane left, or for a negative count right, and brings in zeros.
	shift(b *block, x vec, count int) vec
	// widen makes a pair of a vector of words, and narrow is the reverse.
	widen(b *block, x vec, how resizing) vec
	narrow(b *block, x vec, how resizing) vec
	// assign writes the instruction that puts a constant or a register's value in a register.
	assign(f *file, register string, v vec)

	// across combines all lanes of x, and leaves the result in the first.
	across(b *block, x vec, combine func(b *block, x, y vec) vec) vec

	writeLoop(f *file, k vectorKernel)
	// loadOperand and storeResult reach the given vector from the loop's position, or with tail what is left of it.
	loadOperand(b *block, operand int, s storage, vector int, tail bool) vec
	storeResult(b *block, x vec, s storage, vector int, tail bool)
}

func (t *target) register(i int) string { return fmt.Sprint(t.registerPrefix, i) }

// An operation is a primitive of the formulas. The methods of block that use them say what the less plain ones mean.
type operation int

const (
	opAdd operation = iota
	opSubtract
	opMultiply
	opDivide
	opMultiplyAdd
	opMultiplySubtract
	opSqrt
	opRound // to even
	opFloor
	opCeil

	opAtLeast
	opAtMost
	opLarger
	opLesser
	opRoughlyLarger
	opRoughlyLesser

	opAnd
	opOr
	opXor
	opChoose
	opChooseBySign

	opAddIntegers
	opSubtractIntegers
	opMultiplyIntegers // not for wide lanes
	opAddShorts
	opSubtractShorts
	opLesserUnsignedBytes
	opLargerUnsignedBytes
	opLesserSignedBytes
	opLargerSignedBytes
	opEqualInteger
	opGreaterInteger
	opLargerUnsigned
	opFromInteger
	opRoundToInteger    // for a value in range
	opTruncateToInteger // likewise
)

// A predicate is a comparison, numbered as VCMPPS has it. All but notEqual are false for NaN.
type predicate int

const (
	equal        predicate = 0x00
	notEqual     predicate = 0x04
	less         predicate = 0x11
	lessEqual    predicate = 0x12
	greaterEqual predicate = 0x1d
	greater      predicate = 0x1e
)
