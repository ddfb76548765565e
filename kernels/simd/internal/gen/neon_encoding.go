package main

import (
	"fmt"
	"strconv"
	"strings"
)

// An encoding is an A64 instruction whose operands are all vector registers. Go's assembler lacks most of them.
type encoding struct {
	bits uint32
	text string // in Arm's syntax, where the destination comes first
}

func onWords(bits uint32, name string) encoding {
	return encoding{bits, name + " v%d.4s, v%d.4s, v%d.4s"}
}

func onBits(bits uint32, name string) encoding {
	return encoding{bits, name + " v%d.16b, v%d.16b, v%d.16b"}
}

func onOneWord(bits uint32, name string) encoding { return encoding{bits, name + " v%d.4s, v%d.4s"} }

var (
	fadd = onWords(0x4e20d400, "fadd")
	fsub = onWords(0x4ea0d400, "fsub")
	fmul = onWords(0x6e20dc00, "fmul")
	fdiv = onWords(0x6e20fc00, "fdiv")
	fmla = onWords(0x4e20cc00, "fmla")
	fneg = onOneWord(0x6ea0f800, "fneg")
	iadd = onWords(0x4ea08400, "add")

	faddp = onWords(0x6e20d400, "faddp") // adds neighbours: those of n, then those of m

	// These pass NaN on, but rank -0 below 0.
	fmax = onWords(0x4e20f400, "fmax")
	fmin = onWords(0x4ea0f400, "fmin")

	fcmeq    = onWords(0x4e20e400, "fcmeq")
	fcmge    = onWords(0x6e20e400, "fcmge")
	fcmgt    = onWords(0x6ea0e400, "fcmgt")
	signMask = encoding{0x4ea0a800, "cmlt v%d.4s, v%d.4s, #0"}
	invert   = encoding{0x6e205800, "mvn v%d.16b, v%d.16b"}
	zero     = encoding{0x6f00e400, "movi v%d.2d, #0"}

	bsl = onBits(0x6e601c00, "bsl") // d = d ? n : m
	bit = onBits(0x6ea01c00, "bit") // d = m ? n : d
	bif = onBits(0x6ee01c00, "bif") // d = m ? d : n

	widenHalfs          = encoding{0x0e217800, "fcvtl v%d.4s, v%d.4h"}
	widenUnsignedBytes  = encoding{0x2f08a400, "uxtl v%d.8h, v%d.8b"}
	widenUnsignedShorts = encoding{0x2f10a400, "uxtl v%d.4s, v%d.4h"}
	widenSignedBytes    = encoding{0x0f08a400, "sxtl v%d.8h, v%d.8b"}
	widenSignedShorts   = encoding{0x0f10a400, "sxtl v%d.4s, v%d.4h"}
	narrowToHalfs       = encoding{0x0e216800, "fcvtn v%d.4h, v%d.4s"}
	narrowToShorts      = encoding{0x0e612800, "xtn v%d.4h, v%d.4s"}
	narrowToBytes       = encoding{0x0e212800, "xtn v%d.8b, v%d.8h"}

	swapNeighbours = onOneWord(0x4ea00800, "rev64")
	joinHalves     = encoding{0x6e004000, "ext v%d.16b, v%d.16b, v%d.16b, #8"}
	evenWords      = onWords(0x4e802800, "trn1")
	oddWords       = onWords(0x4e806800, "trn2")
	lowHalves      = encoding{0x4ec02800, "trn1 v%d.2d, v%d.2d, v%d.2d"}
	highHalves     = encoding{0x4ec06800, "trn2 v%d.2d, v%d.2d, v%d.2d"}
)

// These are for products of bytes.
var (
	smmla  = encoding{0x4e80a400, "smmla v%d.4s, v%d.16b, v%d.16b"}
	usmmla = encoding{0x4e80ac00, "usmmla v%d.4s, v%d.16b, v%d.16b"}

	multiplyLowBytes     = encoding{0x0e20c000, "smull v%d.8h, v%d.8b, v%d.8b"}
	multiplyHighBytes    = encoding{0x4e20c000, "smull2 v%d.8h, v%d.16b, v%d.16b"}
	addShortPairs        = encoding{0x4e60bc00, "addp v%d.8h, v%d.8h, v%d.8h"}
	accumulateShortPairs = encoding{0x4e606800, "sadalp v%d.4s, v%d.8h"}

	highNibbles  = encoding{0x6f0c0400, "ushr v%d.16b, v%d.16b, #4"}
	zipLowWords  = onWords(0x4e803800, "zip1")
	zipHighWords = onWords(0x4e807800, "zip2")
	lowShorts    = encoding{0x4e401800, "uzp1 v%d.8h, v%d.8h, v%d.8h"}

	saturateToShorts = encoding{0x0e614800, "sqxtn v%d.4h, v%d.4s"}
	saturateToBytes  = encoding{0x2e212800, "sqxtun v%d.8b, v%d.8h"}
)

func sdotByLane(lane int) encoding {
	return encoding{0x4f80e000 | uint32(lane&1<<21|lane>>1<<11), fmt.Sprintf("sdot v%%d.4s, v%%d.16b, v%%d.4b[%d]", lane)}
}

func repeatLane(lane int) encoding {
	return encoding{0x4e040400 | uint32(lane<<19), fmt.Sprintf("dup v%%d.4s, v%%d.s[%d]", lane)}
}

var neonInstructions = map[operation]encoding{
	opAdd: fadd, opSubtract: fsub, opMultiply: fmul, opDivide: fdiv, opRoughlyLarger: fmax, opRoughlyLesser: fmin,

	opSqrt:                onOneWord(0x6ea1f800, "fsqrt"),
	opRound:               onOneWord(0x4e218800, "frintn"),
	opFloor:               onOneWord(0x4e219800, "frintm"),
	opCeil:                onOneWord(0x4ea18800, "frintp"),
	opAnd:                 onBits(0x4e201c00, "and"),
	opOr:                  onBits(0x4ea01c00, "orr"),
	opXor:                 onBits(0x6e201c00, "eor"),
	opAddIntegers:         iadd,
	opAddShorts:           {0x4e608400, "add v%d.8h, v%d.8h, v%d.8h"},
	opSubtractShorts:      {0x6e608400, "sub v%d.8h, v%d.8h, v%d.8h"},
	opSubtractIntegers:    onWords(0x6ea08400, "sub"),
	opMultiplyIntegers:    onWords(0x4ea09c00, "mul"),
	opLesserUnsignedBytes: onBits(0x6e206c00, "umin"),
	opLargerUnsignedBytes: onBits(0x6e206400, "umax"),
	opLesserSignedBytes:   onBits(0x4e206c00, "smin"),
	opLargerSignedBytes:   onBits(0x4e206400, "smax"),
	opEqualInteger:        onWords(0x6ea08c00, "cmeq"),
	opGreaterInteger:      onWords(0x4ea03400, "cmgt"),
	opLargerUnsigned:      onWords(0x6ea06400, "umax"),
	opFromInteger:         onOneWord(0x4e21d800, "scvtf"),
	opRoundToInteger:      onOneWord(0x4e21a800, "fcvtns"),
	opTruncateToInteger:   onOneWord(0x4ea1b800, "fcvtzs"),
}

// fmlaByLane multiplies by one lane of its last operand.
func fmlaByLane(lane int) encoding {
	return encoding{0x4f801000 | uint32(lane&1<<21|lane>>1<<11), fmt.Sprintf("fmla v%%d.4s, v%%d.4s, v%%d.s[%d]", lane)}
}

// smlalByLane multiplies the lower or the upper four i16 of an operand by one i16 of the last, which must be below V16.
func smlalByLane(upper bool, lane int) encoding {
	e := encoding{0x0f402000, fmt.Sprintf("smlal v%%d.4s, v%%d.4h, v%%d.h[%d]", lane)}
	if upper {
		e = encoding{0x4f402000, fmt.Sprintf("smlal2 v%%d.4s, v%%d.8h, v%%d.h[%d]", lane)}
	}
	e.bits |= uint32(lane&3<<20 | lane>>2<<11)
	return e
}

func shiftBy(count int, isWide bool) encoding {
	width, operands := 32, "v%d.4s, v%d.4s"
	if isWide {
		width, operands = 64, "v%d.2d, v%d.2d"
	}
	if count < 0 {
		return encoding{0x6f000400 | uint32(2*width+count)<<16, fmt.Sprintf("ushr %s, #%d", operands, -count)}
	}
	return encoding{0x4f005400 | uint32(width+count)<<16, fmt.Sprintf("shl %s, #%d", operands, count)}
}

// inLanesOf returns the form of an instruction on words for a block's lanes. One on bits has only the one.
func (e encoding) inLanesOf(b *block) encoding {
	const sizeBit = 1 << 22
	if b.isWide && strings.Contains(e.text, ".4s") {
		return encoding{e.bits | sizeBit, strings.ReplaceAll(e.text, ".4s", ".2d")}
	}
	return e
}

// neonWiden has, for each resizing, the instructions for the lower and the upper half.
var neonWiden = [...][2]encoding{
	asIntegers: {{0x0f20a400, "sxtl v%d.2d, v%d.2s"}, {0x4f20a400, "sxtl2 v%d.2d, v%d.4s"}},
	asFloats:   {{0x0e617800, "fcvtl v%d.2d, v%d.2s"}, {0x4e617800, "fcvtl2 v%d.2d, v%d.4s"}},
}

var lowWords, narrowToFloats = onWords(0x4e801800, "uzp1"), encoding{0x0e616800, "fcvtn v%d.2s, v%d.2d"}

// word writes an instruction, with its operands in Arm's order.
func (f *file) word(e encoding, registers ...string) {
	numbers := make([]any, len(registers))
	for i, register := range registers {
		n, err := strconv.ParseUint(register[1:], 10, 5)
		if err != nil || e.bits == 0 {
			panic(fmt.Sprintf("cannot encode %q with %s", e.text, registers))
		}
		numbers[i] = n
		e.bits |= uint32(n) << []int{0, 5, 16}[i]
	}
	f.op("WORD $0x%08x // %s", e.bits, fmt.Sprintf(e.text, numbers...))
}
