package main

import (
	"fmt"
	"strings"
)

// x86 returns a target with so many floats in a vector, and so many vector registers.
func x86(name string, lanes, registerCount int) *target {
	return &target{
		name: name, arch: "amd64", lanes: lanes, registerCount: registerCount, registerPrefix: map[int]string{8: "Y", 16: "Z"}[lanes],
		beforeReturn: []string{"VZEROUPPER"}, lowering: x86Lowering{}, addressing: x86Lowering{},
	}
}

var avx2, avx512, avx512vnni = x86("avx2", 8, 16), x86("avx512", 16, 32), x86("avx512vnni", 16, 32)

type x86Lowering struct{}

const unordered predicate = 0x03

var x86Instructions = map[operation]string{
	opAdd: "VADDPS", opSubtract: "VSUBPS", opMultiply: "VMULPS", opDivide: "VDIVPS", opSqrt: "VSQRTPS",
	opRound: "VROUNDPS $8,", opFloor: "VROUNDPS $9,", opCeil: "VROUNDPS $10,",
	opAnd: "VANDPS", opOr: "VORPS", opXor: "VXORPS",
	opAddIntegers: "VPADDD", opSubtractIntegers: "VPSUBD", opMultiplyIntegers: "VPMULLD", opLargerUnsigned: "VPMAXUD",
	opLesserUnsignedBytes: "VPMINUB", opLargerUnsignedBytes: "VPMAXUB", opLesserSignedBytes: "VPMINSB", opLargerSignedBytes: "VPMAXSB",
	opAddShorts: "VPADDW", opSubtractShorts: "VPSUBW",
	opFromInteger: "VCVTDQ2PS", opRoundToInteger: "VCVTPS2DQ", opTruncateToInteger: "VCVTTPS2DQ",
}

func (x86Lowering) apply(b *block, op operation, args ...vec) vec {
	switch op {
	case opAtLeast, opRoughlyLarger:
		return b.binary("VMAXPS", args[1], args[0])
	case opAtMost, opRoughlyLesser:
		return b.binary("VMINPS", args[1], args[0])
	case opLarger: // a true comparison is all ones, which is a NaN
		return b.or(b.atLeast(args[0], args[1]), b.compare(args[1], unordered, args[1]))
	case opLesser:
		return b.or(b.atMost(args[0], args[1]), b.compare(args[1], unordered, args[1]))
	case opChoose, opChooseBySign:
		toMask, blend, blendByVector := b.sized("VPMOVD2M"), b.sized("VBLENDMPS"), b.sized("VBLENDVPS")
		return b.add(&step{result: &value{}, args: args, inMemory: 1, write: func(f *file, result string, args []string) {
			if f.target.isEVEX() {
				f.op("%s %s, %s", toMask, args[0], stepMask)
				f.compute(blend, args[1], args[2], stepMask, result)
			} else {
				f.compute(blendByVector, args[0], args[1], args[2], result)
			}
		}})
	case opEqualInteger:
		return b.comparison("VPCMPEQD", args[0], args[1])
	case opGreaterInteger:
		return b.comparison("VPCMPGTD", args[0], args[1])
	case opMultiplyAdd:
		return b.add(&step{result: &value{}, args: args, overwrite: x86MultiplyAdd("ADD", b.sized("PS"))})
	case opMultiplySubtract:
		return b.add(&step{result: &value{}, args: args, overwrite: x86MultiplyAdd("SUB", b.sized("PS"))})
	}
	instruction := x86Instructions[op]
	if b.target.isEVEX() {
		instruction = strings.Replace(instruction, "VROUNDPS", "VRNDSCALEPS", 1)
	}
	if len(args) == 1 {
		return b.unary(instruction, args[0])
	}
	return b.binary(instruction, args[0], args[1])
}

func (x86Lowering) compare(b *block, x vec, p predicate, y vec) vec {
	return b.comparison(fmt.Sprintf("VCMPPS $%d,", p), x, y)
}

func (x86Lowering) shift(b *block, x vec, count int) vec {
	if count < 0 {
		return b.unary(fmt.Sprintf("VPSRLD $%d,", -count), x)
	}
	return b.unary(fmt.Sprintf("VPSLLD $%d,", count), x)
}

func (x86Lowering) across(b *block, x vec, combine func(b *block, x, y vec) vec) vec {
	if b.target.isEVEX() {
		x = combine(b, x, b.binary("VSHUFF64X2 $0x4e,", x, x))
	}
	for _, swap := range []string{"VPERMPD $0x4e,", "VPERMILPS $0x4e,", "VPERMILPS $0xb1,"} {
		x = combine(b, x, b.unary(swap, x))
	}
	return x
}

func (x86Lowering) assign(f *file, register string, v vec) {
	switch {
	case !v.isConstant:
		f.op("VMOVAPS %s, %s", f.place(v), register)
	case f.target.isEVEX():
		f.op("VBROADCASTSD %s, %s", f.place(v), register)
	default:
		f.load(f.place(v), register, "")
	}
}

// x86MultiplyAdd picks the form of the instruction that overwrites an operand which is not needed again.
func x86MultiplyAdd(sign, suffix string) func(*allocator, *step) {
	return func(a *allocator, s *step) {
		f, x, y, z := a.f, s.args[0], s.args[1], s.args[2]
		if x.isConstant || dies(y, s) && !dies(x, s) {
			x, y = y, x
		}
		result := x.register
		switch {
		case dies(x, s) && !y.isConstant:
			f.compute("VFM"+sign+"213"+suffix, f.place(z), f.place(y), result)
		case dies(x, s) && !z.isConstant:
			f.compute("VFM"+sign+"132"+suffix, f.place(y), f.place(z), result)
		default:
			if result = z.register; !dies(z, s) {
				result = a.copyOf(z)
			}
			f.compute("VFM"+sign+"231"+suffix, f.place(y), f.place(x), result)
		}
		s.result.register = result
		for _, arg := range s.args {
			if dies(arg, s) && arg.register != result {
				a.release(arg.register)
			}
		}
	}
}

// lowerHalf returns the name of the first half of a vector register.
func lowerHalf(register string) string {
	return map[byte]string{'Y': "X", 'Z': "Y"}[register[0]] + register[1:]
}

func (x86Lowering) widen(b *block, x vec, how resizing) vec {
	convert := func(half vec) vec {
		return b.custom(func(f *file, result string, args []string) {
			f.op("%s %s, %s", []string{asIntegers: "VPMOVSXDQ", asFloats: "VCVTPS2PD"}[how], lowerHalf(args[0]), result)
		}, half)
	}
	return pair(convert(x), convert(b.custom(func(f *file, result string, args []string) {
		f.op("VEXTRACT%s $1, %s, %s", f.target.halfSuffix(), args[0], lowerHalf(result))
	}, x)))
}

func (x86Lowering) narrow(b *block, x vec, how resizing) vec {
	instruction := []string{asIntegers: "VPMOVQD", asFloats: "VCVTPD2PS"}[how]
	if !b.target.isEVEX() && how == asIntegers {
		return b.unary("VPERMPD $0xd8,", b.binary("VSHUFPS $0x88,", x.halves[0], x.halves[1]))
	} else if !b.target.isEVEX() {
		instruction += "Y"
	}
	convert := func(half vec) vec {
		return b.custom(func(f *file, result string, args []string) {
			f.op("%s %s, %s", instruction, args[0], lowerHalf(result))
		}, half)
	}
	return b.custom(func(f *file, result string, args []string) {
		f.op("VINSERT%s $1, %s, %s, %s", f.target.halfSuffix(), lowerHalf(args[1]), args[0], result)
	}, convert(x.halves[0]), convert(x.halves[1]))
}

func (t *target) halfSuffix() string { return map[int]string{8: "F128", 16: "F64X4"}[t.lanes] }

// The steps below are for x86 alone.

// sized returns the form of an instruction on words for the block's lanes.
func (b *block) sized(instruction string) string {
	switch name, _, _ := strings.Cut(instruction, " "); {
	case !b.isWide:
		return instruction
	case strings.HasSuffix(name, "PS"):
		return name[:len(name)-1] + "D" + instruction[len(name):]
	default:
		at := strings.LastIndex(name, "D")
		return instruction[:at] + "Q" + instruction[at+1:]
	}
}

func (b *block) load(address string) vec {
	return b.custom(func(f *file, result string, _ []string) { f.load(address, result, "") })
}

func (b *block) store(x vec, address string) {
	b.effect(x, func(f *file, register string) { f.store(register, address, "") })
}

// unary and binary take an instruction with any immediate, such as "VROUNDPS $1,", and operands in Intel's order.
func (b *block) unary(instruction string, x vec) vec {
	instruction = b.sized(instruction)
	return b.custom(func(f *file, result string, args []string) { f.op("%s %s, %s", instruction, args[0], result) }, x)
}

func (b *block) binary(instruction string, x, y vec) vec {
	instruction = b.sized(instruction)
	return b.add(&step{result: &value{}, args: []vec{x, y}, inMemory: 1, write: func(f *file, result string, args []string) {
		f.compute(instruction, args[1], args[0], result)
	}})
}

// comparison is binary for an instruction that AVX-512 directs to a mask register.
func (b *block) comparison(instruction string, x, y vec) vec {
	if !b.target.isEVEX() {
		return b.binary(instruction, x, y)
	}
	instruction, fromMask := b.sized(instruction), b.sized("VPMOVM2D")
	return b.add(&step{result: &value{}, args: []vec{x, y}, inMemory: 1, write: func(f *file, result string, args []string) {
		f.compute(instruction, args[1], args[0], stepMask)
		f.op("%s %s, %s", fromMask, stepMask, result)
	}})
}
