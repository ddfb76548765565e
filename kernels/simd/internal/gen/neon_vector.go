package main

// In a loop, R0 is the result, the first lineRegisters are the operands, and all of them advance.
const elementsLeft = "R7"

func (neonLowering) writeLoop(plain *file, k vectorKernel) {
	f := neonFile{plain}
	f.op("MOVD dst+0(FP), R0")
	for i := range k.in {
		f.op("MOVD %c+%d(FP), %s", 'a'+i, 8+8*i, lineRegisters[i])
	}
	f.op("MOVD n+32(FP), %s", elementsLeft)
	f.broadcast("p+40(FP)", f.place(p))
	f.broadcast("q+44(FP)", f.place(q))
	unroll, limit := k.fit(plain)
	f.withConstants(limit, func(f neonFile, emit func(*block)) {
		k.startTotals(f.file, unroll)
		for _, vectors := range loopWidths(unroll) {
			f.op("CMP $%d, %s", vectors*neonLanes, elementsLeft)
			f.unless("BLT", func() {
				top := f.here("loop")
				emit(k.body(f.file, vectors, false))
				f.advanceOperands(k, vectors*neonLanes)
				f.op("CMP $%d, %s", vectors*neonLanes, elementsLeft)
				f.op("BGE %s", top)
			})
		}
		if k.hasTail(f.target) {
			f.unless("CBZ "+elementsLeft+",", func() {
				if k.combine != nil {
					f.hasMasks = true
					f.op("MOVD $masks<>+%d(SB), %s", neonBytes, scratch)
					f.op("SUB %s<<2, %s", elementsLeft, scratch)
					f.read(slot{f.place(tailMask), scratch, 0})
				}
				emit(k.body(f.file, 1, true))
			})
		}
		if k.combine == nil {
			f.op("MOVW ZR, ret+48(FP)")
			return
		}
		b := f.newBlock()
		all := f.target.across(b, k.combineTotals(b, unroll), k.combine)
		b.effect(all, func(f *file, register string) { f.op("FMOVS %s, ret+48(FP)", scalar(register)) })
		emit(b)
	})
}

func (f neonFile) advanceOperands(k vectorKernel, elements int) {
	for i, in := range k.in {
		f.op("ADD $%d, %s", elements*in.bytes(), lineRegisters[i])
	}
	if k.out != nowhere {
		f.op("ADD $%d, R0", elements*k.out.bytes())
	}
	f.op("SUB $%d, %s", elements, elementsLeft)
}

var (
	neonWidening = map[storage][]encoding{
		halfs:         {widenHalfs},
		shorts:        {widenUnsignedShorts},
		unsignedBytes: {widenUnsignedBytes, widenUnsignedShorts},
		signedBytes:   {widenSignedBytes, widenSignedShorts},
		unsignedPairs: {widenUnsignedBytes},
		signedPairs:   {widenSignedBytes},
	}
	neonNarrowing = map[storage][]encoding{
		halfs:         {narrowToHalfs},
		shorts:        {narrowToShorts},
		unsignedBytes: {narrowToShorts, narrowToBytes},
		signedBytes:   {narrowToShorts, narrowToBytes},
	}
)

// moveElements loads or stores the given vector's worth of elements, as they lie in memory.
func (f neonFile) moveElements(store bool, register, base string, s storage, vector int, tail bool) {
	place := slot{register, base, vector * neonLanes * s.bytes()}
	if tail {
		f.move(store, elementsLeft, []slot{place})
	} else {
		f.transfer(store, neonMoves[s.bytes()], place.address(), scalar(register))
	}
}

func (neonLowering) loadOperand(b *block, operand int, s storage, vector int, tail bool) vec {
	if s == longs {
		return pair(neon.loadOperand(b, operand, words, 2*vector, false), neon.loadOperand(b, operand, words, 2*vector+1, false))
	}
	x := b.custom(func(f *file, result string, _ []string) {
		neonFile{f}.moveElements(false, result, lineRegisters[operand], s, vector, tail)
	})
	for _, widen := range neonWidening[s] {
		x = b.instruction(widen, x)
	}
	return x
}

func (neonLowering) storeResult(b *block, x vec, s storage, vector int, tail bool) {
	if s == longs {
		neon.storeResult(b, x.halves[0], words, 2*vector, false)
		neon.storeResult(b, x.halves[1], words, 2*vector+1, false)
		return
	}
	for _, narrow := range neonNarrowing[s] {
		x = b.instruction(narrow, x)
	}
	b.effect(x, func(f *file, register string) { neonFile{f}.moveElements(true, register, "R0", s, vector, tail) })
}
