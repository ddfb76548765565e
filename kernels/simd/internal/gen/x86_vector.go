package main

import "fmt"

var operandRegisters = []string{"SI", "DX", "BX"}

// writeLoop keeps the position in AX and the count in CX.
func (x86Lowering) writeLoop(f *file, k vectorKernel) {
	f.op("MOVQ dst+0(FP), DI")
	for i := range k.in {
		f.op("MOVQ %c+%d(FP), %s", 'a'+i, 8+8*i, operandRegisters[i])
	}
	f.op("MOVQ n+32(FP), CX")
	f.op("VBROADCASTSS p+40(FP), %s", f.place(p))
	f.op("VBROADCASTSS q+44(FP), %s", f.place(q))
	f.op("XORL AX, AX")
	unroll, registers := k.fit(f)
	k.startTotals(f, unroll)
	for _, vectors := range loopWidths(unroll) {
		top := f.here("loop")
		f.op("LEAQ %d(AX), R8", vectors*f.target.lanes)
		f.op("CMPQ R8, CX")
		f.unless("JGT", func() {
			k.body(f, vectors, false).mustEmit(f, registers)
			f.op("MOVQ R8, AX")
			f.op("JMP %s", top)
		})
	}
	if k.hasTail(f.target) {
		f.op("SUBQ AX, CX")
		f.unless("JEQ", func() {
			if f.firstLanes(f.place(tailMask), "CX", "R8") == laneMask && k.combine != nil {
				f.op("VPMOVM2D %s, %s", laneMask, f.place(tailMask))
			}
			k.body(f, 1, true).mustEmit(f, registers)
		})
	}
	if k.combine == nil {
		f.op("MOVL $0, ret+48(FP)")
		return
	}
	b := f.newBlock()
	all := f.target.across(b, k.combineTotals(b, unroll), k.combine)
	b.effect(all, func(f *file, register string) { f.op("VMOVSS %s, ret+48(FP)", low(register)) })
	b.mustEmit(f, registers)
}

func (b *block) element(base string, s storage, vector int) string {
	return fmt.Sprintf("%d(%s)(AX*%d)", vector*b.target.lanes*s.bytes(), base, s.bytes())
}

// upperElements is element for the second vector of a pair.
func (b *block) upperElements(base string, vector int) string {
	return fmt.Sprintf("%d(%s)(AX*8)", (2*vector+1)*b.target.lanes*4, base)
}

// maskFor returns what load and store need for the tail, or else for a whole vector.
func (f *file) maskFor(tail bool) string {
	switch {
	case !tail:
		return ""
	case f.target.isEVEX():
		return laneMask
	default:
		return f.place(tailMask)
	}
}

var x86Loads = map[storage]string{
	halfs: "VCVTPH2PS", shorts: "VPMOVZXWD", unsignedBytes: "VPMOVZXBD", signedBytes: "VPMOVSXBD",
	unsignedPairs: "VPMOVZXBW", signedPairs: "VPMOVSXBW",
}

func (x86Lowering) loadOperand(b *block, operand int, s storage, vector int, tail bool) vec {
	address := b.element(operandRegisters[operand], s, vector)
	if s == longs {
		return pair(b.load(address), b.load(b.upperElements(operandRegisters[operand], vector)))
	}
	return b.custom(func(f *file, result string, _ []string) {
		switch {
		case s == words:
			f.load(address, result, f.maskFor(tail))
		case tail: // only with mask registers
			narrow := map[int]string{1: "X", 2: "Y"}[s.bytes()] + result[1:]
			f.op("VMOVDQU%d.Z %s, %s, %s", 8*s.bytes(), address, laneMask, narrow)
			f.op("%s %s, %s", x86Loads[s], narrow, result)
		default:
			f.op("%s %s, %s", x86Loads[s], address, result)
		}
	})
}

func (x86Lowering) storeResult(b *block, x vec, s storage, vector int, tail bool) {
	address := b.element("DI", s, vector)
	storeBy := func(instruction string) {
		b.effect(x, func(f *file, register string) {
			if tail {
				f.compute(instruction, register, laneMask, address)
			} else {
				f.compute(instruction, register, address)
			}
		})
	}
	switch {
	case s == words:
		b.effect(x, func(f *file, register string) { f.store(register, address, f.maskFor(tail)) })
	case s == longs:
		b.store(x.halves[0], address)
		b.store(x.halves[1], b.upperElements("DI", vector))
	case s == halfs:
		storeBy("VCVTPS2PH $0,")
	case s.bytes() != 1:
		panic("no store for this kind of element")
	case b.target.isEVEX():
		storeBy("VPMOVDB")
	default:
		storeLowBytes(b, x, address)
	}
}

func storeLowBytes(b *block, x vec, address string) {
	x = b.binary("VPSHUFB", x, bits(0x0c080400)) // each half now repeats its four low bytes
	high := b.custom(func(f *file, result string, args []string) { f.op("VEXTRACTI128 $1, %s, %s", args[0], low(result)) }, x)
	b.effect(b.binary("VPUNPCKLDQ", x, high), func(f *file, register string) { f.op("VMOVQ %s, %s", low(register), address) })
}
