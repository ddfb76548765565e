package main

import "fmt"

var avx2 = &target{
	name: "avx2", arch: "amd64", lanes: lanes, registerCount: 16, registerPrefix: "Y",
	beforeReturn: []string{"VZEROUPPER"}, lowering: avx2Lowering{},
}

type avx2Lowering struct{}

const unordered predicate = 0x03

var avx2Instructions = map[operation]string{
	opAdd: "VADDPS", opSubtract: "VSUBPS", opMultiply: "VMULPS", opDivide: "VDIVPS", opSqrt: "VSQRTPS",
	opRound: "VROUNDPS $8,", opFloor: "VROUNDPS $9,", opCeil: "VROUNDPS $10,",
	opAnd: "VANDPS", opOr: "VORPS", opXor: "VXORPS",
	opAddIntegers: "VPADDD", opSubtractIntegers: "VPSUBD", opGreaterInteger: "VPCMPGTD", opLargerUnsigned: "VPMAXUD",
	opFromInteger: "VCVTDQ2PS", opRoundToInteger: "VCVTPS2DQ", opTruncateToInteger: "VCVTTPS2DQ",
}

func (avx2Lowering) apply(b *block, op operation, args ...vec) vec {
	switch op {
	case opAtLeast, opRoughlyLarger:
		return b.binary("VMAXPS", args[1], args[0])
	case opAtMost:
		return b.binary("VMINPS", args[1], args[0])
	case opLarger: // a true comparison is all ones, which is a NaN
		return b.or(b.atLeast(args[0], args[1]), b.compare(args[1], unordered, args[1]))
	case opLesser:
		return b.or(b.atMost(args[0], args[1]), b.compare(args[1], unordered, args[1]))
	case opChoose, opChooseBySign:
		return b.add(&step{result: &value{}, args: args, inMemory: 1, write: func(f *file, result string, args []string) {
			f.op("VBLENDVPS %s, %s, %s, %s", args[0], args[1], args[2], result)
		}})
	case opMultiplyAdd:
		return b.add(&step{result: &value{}, args: args, overwrite: avx2MultiplyAdd("ADD")})
	case opMultiplySubtract:
		return b.add(&step{result: &value{}, args: args, overwrite: avx2MultiplyAdd("SUB")})
	}
	if len(args) == 1 {
		return b.unary(avx2Instructions[op], args[0])
	}
	return b.binary(avx2Instructions[op], args[0], args[1])
}

func (avx2Lowering) compare(b *block, x vec, p predicate, y vec) vec {
	return b.binary(fmt.Sprintf("VCMPPS $%d,", p), x, y)
}

func (avx2Lowering) shift(b *block, x vec, count int) vec {
	if count < 0 {
		return b.unary(fmt.Sprintf("VPSRLD $%d,", -count), x)
	}
	return b.unary(fmt.Sprintf("VPSLLD $%d,", count), x)
}

func (avx2Lowering) across(b *block, x vec, combine func(b *block, x, y vec) vec) vec {
	for _, swap := range []string{"VPERMPD $0x4e,", "VPERMILPS $0x4e,", "VPERMILPS $0xb1,"} {
		x = combine(b, x, b.unary(swap, x))
	}
	return x
}

func (avx2Lowering) assign(f *file, register string, v vec) {
	if v.pinned {
		f.op("VMOVAPS %s, %s", f.place(v), register)
	} else {
		f.op("VMOVUPS %s, %s", f.place(v), register)
	}
}

// avx2MultiplyAdd picks the form of the instruction that overwrites an operand which is not needed again.
func avx2MultiplyAdd(sign string) func(*allocator, *step) {
	return func(a *allocator, s *step) {
		f, x, y, z := a.f, s.args[0], s.args[1], s.args[2]
		if x.isConstant || dies(y, s) && !dies(x, s) {
			x, y = y, x
		}
		result := x.register
		switch {
		case dies(x, s) && !y.isConstant:
			f.op("VFM%s213PS %s, %s, %s", sign, f.place(z), f.place(y), result)
		case dies(x, s) && !z.isConstant:
			f.op("VFM%s132PS %s, %s, %s", sign, f.place(y), f.place(z), result)
		default:
			if result = z.register; !dies(z, s) {
				result = a.copyOf(z)
			}
			f.op("VFM%s231PS %s, %s, %s", sign, f.place(y), f.place(x), result)
		}
		s.result.register = result
		for _, arg := range s.args {
			if dies(arg, s) && arg.register != result {
				a.release(arg.register)
			}
		}
	}
}

// The steps below are for x86 alone.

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
