package main

import "strings"

func (x86Lowering) generalRegisters() []string {
	return []string{"DI", "AX", "BX", "CX", "DX", "SI", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}
}

func (x86Lowering) copyWord(f *file, from, to string)  { f.op("MOVQ %s, %s", from, to) }
func (x86Lowering) addWord(f *file, amount, to string) { f.op("ADDQ %s, %s", amount, to) }
func (x86Lowering) prefetch(f *file, address string)   { f.op("PREFETCHT0 %s", address) }

func (x86Lowering) jumpIf(f *file, register, condition string, n int, label string) {
	f.op("CMPQ %s, $%d", register, n)
	f.op("J%s %s", condition, label)
}

func (x86Lowering) countAndJump(f *file, register, label string) {
	f.op("DECQ %s", register)
	f.op("JNE %s", label)
}

func (x86Lowering) jumpUnlessAt(f *file, register, address, label string) {
	f.op("CMPQ %s, %s", register, address)
	f.op("JNE %s", label)
}

func (x86Lowering) clear(f *file, vector string) { f.clear(vector) }

func (x86Lowering) loadInto(f *file, address, vector string) { f.load(address, vector, "") }

func (x86Lowering) withConstants(f *file, limit int, code func(f *file, emit func(*block))) {
	code(f, func(b *block) { b.mustEmit(f, limit) })
}

func (x86Lowering) loadAt(b *block, s storage, address string) vec {
	if s == words {
		return b.load(address)
	}
	return b.custom(func(f *file, result string, _ []string) { f.op("%s %s, %s", x86Loads[s], address, result) })
}

func (x86Lowering) splat(b *block, address string) vec {
	return b.custom(func(f *file, result string, _ []string) { f.op("VBROADCASTSS %s, %s", address, result) })
}

func (x86Lowering) storeAt(b *block, x vec, address string) { b.store(x, address) }

func (x86Lowering) storeFirst(b *block, x vec, address string) {
	b.effect(x, func(f *file, register string) { f.op("VMOVSS %s, %s", low(register), address) })
}

func (x86Lowering) storeBytes(b *block, x []vec, zero vec, address string) {
	storeBy := func(instruction string, x vec, name func(string) string) {
		b.effect(x, func(f *file, register string) { f.op("%s %s, %s", instruction, name(register), address) })
	}
	if b.target.isEVEX() {
		if zero != nil {
			x = []vec{b.binary("VPMAXSD", b.apply(opAddIntegers, x[0], b.shiftRight(zero, 16)), bits(0))}
		}
		storeBy("VPMOVDB", x[0], strings.Clone)
		return
	}
	shorts, pack := b.binary("VPACKSSDW", x[0], x[len(x)-1]), "VPACKSSWB"
	if zero != nil {
		shorts, pack = b.binary("VPADDSW", shorts, zero), "VPACKUSWB"
	}
	// Packing works within each half of a vector, which leaves the two middle words swapped.
	high := b.custom(func(f *file, result string, args []string) { f.op("VEXTRACTI128 $1, %s, %s", args[0], low(result)) }, shorts)
	storeBy([]string{1: "VMOVQ", 2: "VMOVDQU"}[len(x)], b.unary("VPSHUFD $0xd8,", b.binary(pack, shorts, high)), low)
}

func (x86Lowering) accumulate(b *block, sum, x, y vec) {
	b.add(&step{args: []vec{x, y}, inMemory: -1, write: func(f *file, _ string, args []string) {
		f.op("VFMADD231PS %s, %s, %s", args[0], args[1], f.place(sum))
	}})
}
