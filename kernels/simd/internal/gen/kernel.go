package main

import "fmt"

// A kernel is a function whose loops and addresses are spelt once for all targets. It takes a structure of arguments.
type kernel struct {
	*file
	structure string
	free      *[]string // general registers
	// emit writes a block, with the vector registers that the kernel has not fixed.
	emit func(*block)
}

// An addressing is what a kernel needs from an instruction set, beyond a lowering.
type addressing interface {
	// generalRegisters starts with the one that points at the arguments.
	generalRegisters() []string
	// copyWord and addWord take a register, an address or "$n".
	copyWord(f *file, from, to string)
	addWord(f *file, amount, to string)
	// jumpIf takes a condition such as "LT".
	jumpIf(f *file, register, condition string, n int, label string)
	// countAndJump takes 1 from a register, and jumps unless that leaves 0.
	countAndJump(f *file, register, label string)
	// jumpUnlessAt compares a register with a word of memory.
	jumpUnlessAt(f *file, register, address, label string)
	prefetch(f *file, address string)
	clear(f *file, vector string)
	loadInto(f *file, address, vector string)
	// withConstants writes code whose blocks have the registers below limit.
	withConstants(f *file, limit int, code func(f *file, emit func(*block)))

	loadAt(b *block, s storage, address string) vec
	// splat puts one word of memory in every lane.
	splat(b *block, address string) vec
	storeAt(b *block, x vec, address string)
	storeFirst(b *block, x vec, address string)
	// storeBytes stores 8 or 16 integers. If zero is nil, each must fit a signed byte. Otherwise zero has a number from
	// 0 to 255 in each half of a word, which is added to them, and a sum below 0 is stored as 0. None may be over 255.
	storeBytes(b *block, x []vec, zero vec, address string)
	// accumulate adds x*y to a fixed register.
	accumulate(b *block, sum, x, y vec)
}

// kernel writes a function that keeps the last so many vector registers for itself, and returns its full name.
func (f *file) kernel(name, structure string, fixed int, body func(k kernel)) string {
	name = f.functionName(name)
	f.function(name, "(args *"+structure+")", 0, 8, func() {
		f.target.withConstants(f, f.target.registerCount-fixed, func(f *file, emit func(*block)) {
			free := f.target.generalRegisters()
			k := kernel{f, structure, &free, emit}
			k.copy("args+0(FP)", k.general())
			body(k)
		})
	})
	return name
}

// general takes a general register.
func (k kernel) general() string {
	register := (*k.free)[0]
	*k.free = (*k.free)[1:]
	return register
}

// field returns the address of an argument.
func (k kernel) field(name string) string {
	return fmt.Sprintf("%s_%s(%s)", k.structure, name, k.target.generalRegisters()[0])
}

// argument returns a new register that holds an argument.
func (k kernel) argument(name string) string {
	register := k.general()
	k.copy(k.field(name), register)
	return register
}

func at(base string, offset int) string { return fmt.Sprintf("%d(%s)", offset, base) }

func (k kernel) copy(from, to string) { k.target.copyWord(k.file, from, to) }
func (k kernel) advance(register string, n int) {
	k.target.addWord(k.file, fmt.Sprint("$", n), register)
}
func (k kernel) advanceBy(register, name string) {
	k.target.addWord(k.file, k.field(name), register)
}

// repeat runs body as often as an argument says, which is at least once.
func (k kernel) repeat(name string, body func()) {
	before := *k.free
	left := k.argument(name)
	top := k.here(name)
	body()
	k.target.countAndJump(k.file, left, top)
	*k.free = before
}

// countDown runs body, and takes n from a register, for as long as that has n left.
func (k kernel) countDown(left string, n int, body func()) {
	before, done := *k.free, k.newLabel("done")
	k.target.jumpIf(k.file, left, "LT", n, done)
	top := k.here("more")
	body()
	k.advance(left, -n)
	k.target.jumpIf(k.file, left, "GE", n, top)
	k.label(done)
	*k.free = before
}

// do writes straight-line vector code.
func (k kernel) do(record func(b *block)) {
	b := k.newBlock()
	record(b)
	k.emit(b)
}

// weightsAhead is how far before their use a stream of weights is asked for.
const weightsAhead = 2048

// prefetchAhead asks for so many bytes of a stream.
func (k kernel) prefetchAhead(stream string, bytes int) {
	for line := 0; line < bytes; line += cacheLine {
		k.target.prefetch(k.file, at(stream, weightsAhead+line))
	}
}

func (b *block) loadAt(s storage, address string) vec { return b.target.loadAt(b, s, address) }
func (b *block) splat(address string) vec             { return b.target.splat(b, address) }
func (b *block) storeAt(x vec, address string)        { b.target.storeAt(b, x, address) }
func (b *block) accumulate(sum, x, y vec)             { b.target.accumulate(b, sum, x, y) }
