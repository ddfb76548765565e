package main

import "fmt"

var operandRegisters = []string{"SI", "DX", "BX"}

// writeLoop keeps the position in AX and the count in CX.
func (avx2Lowering) writeLoop(f *file, k vectorKernel) {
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
		f.op("LEAQ %d(AX), R8", vectors*lanes)
		f.op("CMPQ R8, CX")
		f.unless("JGT", func() {
			k.body(f, vectors, false).mustEmit(f, registers)
			f.op("MOVQ R8, AX")
			f.op("JMP %s", top)
		})
	}
	if k.hasTail() {
		f.op("SUBQ AX, CX")
		f.unless("JEQ", func() {
			f.mask(f.place(tailMask), "CX", "R8")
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

func avx2Element(base string, s storage, vector int) string {
	return fmt.Sprintf("%d(%s)(AX*%d)", vector*lanes*s.bytes(), base, s.bytes())
}

var avx2Loads = map[storage]string{
	words: "VMOVUPS", halfs: "VCVTPH2PS", shorts: "VPMOVZXWD", unsignedBytes: "VPMOVZXBD", signedBytes: "VPMOVSXBD",
	unsignedPairs: "VPMOVZXBW", signedPairs: "VPMOVSXBW",
}

func (avx2Lowering) loadOperand(b *block, operand int, s storage, vector int, tail bool) vec {
	address := avx2Element(operandRegisters[operand], s, vector)
	return b.custom(func(f *file, result string, _ []string) {
		if tail {
			f.load(address, result, f.place(tailMask))
		} else {
			f.op("%s %s, %s", avx2Loads[s], address, result)
		}
	})
}

func (avx2Lowering) storeResult(b *block, x vec, s storage, vector int, tail bool) {
	switch address := avx2Element("DI", s, vector); {
	case tail:
		b.effect(x, func(f *file, register string) { f.store(register, address, f.place(tailMask)) })
	case s == words:
		b.store(x, address)
	case s == halfs:
		b.effect(x, func(f *file, register string) { f.op("VCVTPS2PH $0, %s, %s", register, address) })
	case s.bytes() == 1:
		storeLowBytes(b, x, address)
	default:
		panic("no store for this kind of element")
	}
}

func storeLowBytes(b *block, x vec, address string) {
	x = b.binary("VPSHUFB", x, bits(0x0c080400)) // each half now repeats its four low bytes
	high := b.custom(func(f *file, result string, args []string) { f.op("VEXTRACTI128 $1, %s, %s", args[0], low(result)) }, x)
	b.effect(b.binary("VPUNPCKLDQ", x, high), func(f *file, register string) { f.op("VMOVQ %s, %s", low(register), address) })
}
