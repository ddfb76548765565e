package main

import (
	"slices"
)

func arm(name string) *target {
	return &target{
		name: name, arch: "arm64", lanes: neonLanes, registerCount: 32, registerPrefix: "V",
		lowering: neonLowering{}, addressing: neonLowering{},
	}
}

var neon, neonDot, neonMatrix = arm("neon"), arm("neondot"), arm("neoni8mm")

type neonLowering struct{}

// instruction records one NEON instruction, which only writes its first operand.
func (b *block) instruction(e encoding, args ...vec) vec {
	e = e.inLanesOf(b)
	return b.custom(func(f *file, result string, args []string) { f.word(e, append([]string{result}, args...)...) }, args...)
}

func (neonLowering) apply(b *block, op operation, args ...vec) vec {
	// FMAX and FMIN are right but for a tie between zeros, which another constant rules out.
	cannotTie := slices.ContainsFunc(args, func(v vec) bool { return v.isConstant && v.bits&^(signBit<<32|signBit) != 0 })
	extreme := map[operation]encoding{opAtLeast: fmax, opLarger: fmax, opAtMost: fmin, opLesser: fmin}
	switch e, isExtreme := extreme[op]; {
	case isExtreme && cannotTie:
		return b.instruction(e, args...)
	case op == opAtLeast:
		return b.choose(b.compare(args[0], less, args[1]), args[1], args[0])
	case op == opAtMost:
		return b.choose(b.compare(args[0], greater, args[1]), args[1], args[0])
	case isExtreme:
		return b.choose(b.compare(args[0], equal, args[1]), args[0], b.instruction(e, args...))
	case op == opChoose:
		return b.overwriting(args, form{bsl, 0, 1, 2}, form{bif, 1, 2, 0}, form{bit, 2, 1, 0})
	case op == opChooseBySign:
		return b.choose(b.instruction(signMask, args[0]), args[1], args[2])
	case op == opMultiplyAdd:
		return b.overwriting(args, form{fmla.inLanesOf(b), 2, 0, 1})
	case op == opMultiplySubtract:
		return b.fma(args[0], args[1], b.instruction(fneg, args[2]))
	default:
		return b.instruction(neonInstructions[op], args...)
	}
}

func (neonLowering) compare(b *block, x vec, p predicate, y vec) vec {
	if p == notEqual {
		return b.instruction(invert, b.compare(x, equal, y))
	}
	if p == less || p == lessEqual {
		x, y = y, x
	}
	encodings := map[predicate]encoding{equal: fcmeq, less: fcmgt, greater: fcmgt, lessEqual: fcmge, greaterEqual: fcmge}
	return b.instruction(encodings[p], x, y)
}

func (neonLowering) shift(b *block, x vec, count int) vec {
	return b.instruction(shiftBy(count, b.isWide), x)
}

func (neonLowering) widen(b *block, x vec, how resizing) vec {
	return pair(b.instruction(neonWiden[how][0], x), b.instruction(neonWiden[how][1], x))
}

func (neonLowering) narrow(b *block, x vec, how resizing) vec {
	if how == asIntegers {
		return b.instruction(lowWords, x.halves[:]...)
	}
	return b.instruction(lowHalves, b.instruction(narrowToFloats, x.halves[0]), b.instruction(narrowToFloats, x.halves[1]))
}

func (neonLowering) across(b *block, x vec, combine func(b *block, x, y vec) vec) vec {
	x = combine(b, x, b.instruction(joinHalves, x, x))
	return combine(b, x, b.instruction(swapNeighbours, x))
}

func (neonLowering) assign(f *file, register string, v vec) {
	if v.isConstant {
		neonFile{f}.read(slot{register, constantTable, f.constantOffset(v.bits)})
	} else {
		f.op("VMOV %s.B16, %s.B16", f.place(v), register)
	}
}

// A form is an instruction that reads three operands and replaces the first, with the index of each in a step.
type form struct {
	encoding
	d, n, m int
}

// overwriting records the form that replaces an operand which is not needed again, or else the first, on a copy.
func (b *block) overwriting(args []vec, forms ...form) vec {
	return b.add(&step{result: &value{}, args: args, overwrite: func(a *allocator, s *step) {
		chosen := forms[max(0, slices.IndexFunc(forms, func(f form) bool { return dies(args[f.d], s) }))]
		result := args[chosen.d].register
		if !dies(args[chosen.d], s) {
			result = a.copyOf(args[chosen.d])
		}
		registers := []string{result}
		var done []string
		for _, arg := range []vec{args[chosen.n], args[chosen.m]} {
			register, isDone := a.read(arg, s)
			if registers = append(registers, register); isDone && register != result {
				done = append(done, register)
			}
		}
		a.f.word(chosen.encoding, registers...)
		a.release(done...)
		s.result.register = result
	}})
}
