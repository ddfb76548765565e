package main

import (
	"slices"
	"strings"
)

func (neonLowering) generalRegisters() []string {
	return []string{neonArgs, "R1", "R2", "R3", "R4", "R5", "R6", "R7", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}
}

func (neonLowering) copyWord(f *file, from, to string) { f.op("MOVD %s, %s", from, to) }

func (neonLowering) addWord(f *file, amount, to string) {
	if strings.HasSuffix(amount, ")") {
		f.op("MOVD %s, %s", amount, scratch)
		amount = scratch
	}
	f.op("ADD %s, %s", amount, to)
}

func (neonLowering) prefetch(f *file, address string) { f.op("PRFM %s, PLDL1KEEP", address) }

func (neonLowering) jumpIf(f *file, register, condition string, n int, label string) {
	f.op("CMP $%d, %s", n, register)
	f.op("B%s %s", condition, label)
}

func (neonLowering) countAndJump(f *file, register, label string) {
	f.op("SUBS $1, %s", register)
	f.op("BNE %s", label)
}

func (neonLowering) jumpUnlessAt(f *file, register, address, label string) {
	f.op("MOVD %s, %s", address, scratch)
	f.op("CMP %s, %s", scratch, register)
	f.op("BNE %s", label)
}

func (neonLowering) clear(f *file, vector string) { f.word(zero, vector) }

func (neonLowering) loadInto(f *file, address, vector string) {
	f.op("FMOVQ %s, %s", address, scalar(vector))
}

func (neonLowering) withConstants(f *file, limit int, code func(f *file, emit func(*block))) {
	neonFile{f}.withConstants(limit, func(f neonFile, emit func(*block)) { code(f.file, emit) })
}

// neonMoves has the instruction that moves a vector's worth of elements, by their width.
var neonMoves = map[int]string{1: "FMOVS", 2: "FMOVD", 4: "FMOVQ"}

func (neonLowering) loadAt(b *block, s storage, address string) vec {
	x := b.custom(func(f *file, result string, _ []string) {
		f.op("%s %s, %s", neonMoves[s.bytes()], address, scalar(result))
	})
	for _, widen := range neonWidening[s] {
		x = b.instruction(widen, x)
	}
	return x
}

func (neonLowering) splat(b *block, address string) vec {
	return b.custom(func(f *file, result string, _ []string) { neonFile{f}.broadcast(address, result) })
}

func storeBy(b *block, instruction string, x vec, address string) {
	b.effect(x, func(f *file, register string) { f.op("%s %s, %s", instruction, scalar(register), address) })
}

func (neonLowering) storeAt(b *block, x vec, address string)    { storeBy(b, "FMOVQ", x, address) }
func (neonLowering) storeFirst(b *block, x vec, address string) { storeBy(b, "FMOVS", x, address) }

func (neonLowering) storeBytes(b *block, x []vec, zero vec, address string) {
	var eights []vec
	for four := range slices.Chunk(x, 2) {
		if zero == nil {
			eights = append(eights, b.instruction(narrowToBytes, b.instruction(lowShorts, four[0], four[1])))
			continue
		}
		shorts := b.instruction(lowHalves, b.instruction(saturateToShorts, four[0]), b.instruction(saturateToShorts, four[1]))
		eights = append(eights, b.instruction(saturateToBytes, b.apply(opAddShorts, shorts, zero)))
	}
	if len(eights) == 1 {
		storeBy(b, "FMOVD", eights[0], address)
	} else {
		storeBy(b, "FMOVQ", b.instruction(lowHalves, eights[0], eights[1]), address)
	}
}

func (neonLowering) accumulate(b *block, sum, x, y vec) {
	b.add(&step{args: []vec{x, y}, inMemory: -1, write: func(f *file, _ string, args []string) { f.word(fmla, f.place(sum), args[0], args[1]) }})
}
