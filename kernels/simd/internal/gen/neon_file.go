package main

import (
	"fmt"
	"math"
)

const (
	neonLanes = 4
	neonBytes = 4 * neonLanes
)

// No kernel touches R18, which is the platform's, or R27 to R30, which are the assembler's and the runtime's.
// These have the same use in every kernel.
const (
	neonArgs      = "R0"
	scratch       = "R16"
	scratch2      = "R17"
	constantTable = "R25"
)

// lineRegisters point at the rows or pixels that a kernel works on together.
var lineRegisters = []string{"R1", "R2", "R3", "R4", "R5", "R6"}

// A neonFile is a file with the idioms of the NEON kernels.
type neonFile struct{ *file }

func v(register int) string { return neon.register(register) }

// scalar returns the name that loads and stores have for a vector register.
func scalar(register string) string { return "F" + register[1:] }

// A slot is a vector register and its place in memory.
type slot struct {
	vector, base string
	offset       int
}

func (s slot) address() string { return fmt.Sprintf("%d(%s)", s.offset, s.base) }

// field returns the address of a field of the kernel's arguments.
func field(structure, name string) string { return fmt.Sprintf("%s_%s(%s)", structure, name, neonArgs) }

// transfer writes a load, or a store, between the two operands.
func (f neonFile) transfer(store bool, instruction, address, register string) {
	if store {
		address, register = register, address
	}
	f.op("%s %s, %s", instruction, address, register)
}

// moveWhole loads or stores whole vectors, two at a time where they are neighbours.
func (f neonFile) moveWhole(store bool, slots []slot) {
	const pairReach = 63 * neonBytes
	for i := 0; i < len(slots); i++ {
		s := slots[i]
		if i+1 == len(slots) || slots[i+1].base != s.base || slots[i+1].offset != s.offset+neonBytes || s.offset > pairReach {
			f.transfer(store, "FMOVQ", s.address(), scalar(s.vector))
			continue
		}
		i++
		pair := fmt.Sprintf("(%s, %s)", scalar(s.vector), scalar(slots[i].vector))
		f.transfer(store, map[bool]string{false: "FLDPQ", true: "FSTPQ"}[store], s.address(), pair)
	}
}

// move loads or stores vectors. If count names a register, it holds how many lanes of each, from 1 to 4, and a load
// clears the others. NEON has no masks, so this branches.
func (f neonFile) move(store bool, count string, slots []slot) {
	if count == "" {
		f.moveWhole(store, slots)
		return
	}
	first := func(instruction string) {
		for _, s := range slots {
			f.transfer(store, instruction, s.address(), scalar(s.vector))
		}
	}
	done := f.newLabel("moved")
	f.unless("TBNZ $2, "+count+",", func() {
		f.unless("TBNZ $1, "+count+",", func() {
			first("FMOVS")
			f.op("B %s", done)
		})
		first("FMOVD")
		f.op("TBZ $0, %s, %s", count, done)
		for _, s := range slots {
			f.op("ADD $%d, %s, %s", s.offset+8, s.base, scratch)
			f.transfer(store, map[bool]string{false: "VLD1", true: "VST1"}[store], "("+scratch+")", s.vector+".S[2]")
		}
		f.op("B %s", done)
	})
	f.moveWhole(store, slots)
	f.label(done)
}

func (f neonFile) read(slots ...slot)                    { f.move(false, "", slots) }
func (f neonFile) write(slots ...slot)                   { f.move(true, "", slots) }
func (f neonFile) readLanes(count string, slots ...slot) { f.move(false, count, slots) }

func (f neonFile) writeLanes(count string, slots ...slot) { f.move(true, count, slots) }

// read and write are the steps that move a whole vector.
func (b *block) read(base string, offset int) vec {
	return b.custom(func(f *file, result string, _ []string) { neonFile{f}.read(slot{result, base, offset}) })
}

func (b *block) write(x vec, base string, offset int) {
	b.effect(x, func(f *file, register string) { neonFile{f}.write(slot{register, base, offset}) })
}

func (f neonFile) broadcast(address, vector string) {
	f.op("FMOVS %s, %s", address, scalar(vector))
	f.op("VDUP %s.S[0], %s.S4", vector, vector)
}

// spread points registers at first, first + stride, and so on.
func (f neonFile) spread(registers []string, first, stride string) {
	if registers[0] != first {
		f.op("MOVD %s, %s", first, registers[0])
	}
	for i, register := range registers[1:] {
		f.op("ADD %s, %s, %s", stride, registers[i], register)
	}
}

// bound is block.atLeast, or with upper block.atMost, in place. It destroys spare.
func (f neonFile) bound(vector, limit, spare string, upper bool) {
	if upper {
		f.word(fcmgt, spare, vector, limit)
	} else {
		f.word(fcmgt, spare, limit, vector)
	}
	f.word(bit, vector, limit, spare)
}

// clampAll bounds vectors by the fields lo and hi of the arguments, skipping a bound that is the infinity on its
// own side. It destroys limit and spare.
func (f neonFile) clampAll(structure string, vectors []string, limit, spare string) {
	for i, name := range []string{"lo", "hi"} {
		f.op("MOVWU %s, %s", field(structure, name), scratch)
		f.op("EORW $%#x, %s, %s", math.Float32bits(float32(math.Inf(2*i-1))), scratch, scratch2)
		f.unless("CBZW "+scratch2+",", func() {
			f.op("VDUP %s, %s.S4", scratch, limit)
			for _, vector := range vectors {
				f.bound(vector, limit, spare, i == 1)
			}
		})
	}
}

// withConstants writes code whose blocks have the registers below limit. NEON's arithmetic cannot read memory, so
// the registers that the blocks can spare are first filled with their constants. Drafts of code find out how many.
func (f neonFile) withConstants(limit int, code func(f neonFile, emit func(*block))) {
	var draft *file
	registers := 0
	for fits := false; !fits && registers < limit; {
		draft, fits, registers = f.draft(), true, registers+1
		code(neonFile{draft}, func(b *block) { fits = b.emit(draft, registers) && fits })
	}
	if len(draft.constants) > 0 {
		f.op("MOVD $constants<>(SB), %s", constantTable)
	}
	f.resident = map[uint64]string{}
	for i, constant := range draft.reloaded[:min(len(draft.reloaded), limit-registers)] {
		f.resident[constant] = v(registers + i)
		neon.assign(f.file, f.resident[constant], wideBits(constant))
	}
	code(f, func(b *block) { b.mustEmit(f.file, registers) })
	f.resident = nil
}
