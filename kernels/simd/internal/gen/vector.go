package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A storage is how the elements of an operand lie in memory. In registers each has a 32-bit lane.
type storage int

const (
	nowhere storage = iota
	words
	halfs  // float16, as float32 in a lane
	shorts // unsigned
	unsignedBytes
	signedBytes
	unsignedPairs // two bytes, as two int16 in a lane
	signedPairs
	longs // of 8 bytes, as a pair of vectors

)

// bytes returns how far the loop advances for each element.
func (s storage) bytes() int {
	return map[storage]int{
		words: 4, halfs: 2, shorts: 2, unsignedBytes: 1, signedBytes: 1, unsignedPairs: 2, signedPairs: 2, longs: 8,
	}[s]
}

// A vectorKernel is a loop over n elements of up to three operands, with two numbers p and q as further parameters.
// It stores what compute returns, unless out is nowhere, and returns the combination of all that if it has a combine.
// One that has an operand narrower than a word needs n to be a multiple of 8, unless the target has mask registers.
// One that has longs needs whole vectors.
type vectorKernel struct {
	in       []storage
	out      storage
	compute  formula
	combine  func(b *block, x, y vec) vec
	identity float32
}

// These registers are fixed, and the totals of a reduction lie below them.
var p, q, tailMask = reserved(1), reserved(2), reserved(reservedRegisters)

const (
	reservedRegisters = 3
	maxUnroll         = 4
)

func words1(compute func(b *block, x vec) vec) vectorKernel {
	return vectorKernel{in: []storage{words}, out: words, compute: func(b *block, x []vec) vec { return compute(b, x[0]) }}
}

func words2(compute func(b *block, x, y vec) vec) vectorKernel {
	return vectorKernel{in: []storage{words, words}, out: words, compute: func(b *block, x []vec) vec { return compute(b, x[0], x[1]) }}
}

func words3(compute func(b *block, x, y, z vec) vec) vectorKernel {
	in := []storage{words, words, words}
	return vectorKernel{in: in, out: words, compute: func(b *block, x []vec) vec { return compute(b, x[0], x[1], x[2]) }}
}

func (k vectorKernel) from(in storage) vectorKernel {
	k.in[0] = in
	return k
}

func (k vectorKernel) to(out storage) vectorKernel {
	k.out = out
	return k
}

func (k vectorKernel) reducing(combine func(b *block, x, y vec) vec, identity float32) vectorKernel {
	k.combine, k.identity = combine, identity
	return k
}

// writeVectorKernels writes every kernel, and a table of the elementwise ones.
func writeVectorKernels(f *file) {
	elementwiseKernels := allElementwise()
	for _, table := range []map[string]vectorKernel{elementwiseKernels, rowKernels} {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			const signature = "(dst, a, b, c *byte, n int, p, q float32) float32"
			f.function(f.functionName(name), signature, 0, 52, func() { f.target.writeLoop(f, table[name]) })
		}
	}
	fmt.Fprintf(f.declarations, "\nvar %sElementwise = map[string]vectorFunc{\n", f.target.name)
	for _, name := range slices.Sorted(maps.Keys(elementwiseKernels)) {
		fmt.Fprintf(f.declarations, "%q: %s,\n", name, f.functionName(name))
	}
	fmt.Fprintln(f.declarations, "}")
}

func (f *file) functionName(name string) string {
	result := f.target.name
	for word := range strings.SplitSeq(name, "_") {
		result += strings.ToUpper(word[:1]) + word[1:]
	}
	return result
}

// fit returns how many vectors a turn of the loop can take, and the registers that this leaves for its blocks.
func (k vectorKernel) fit(f *file) (unroll, registers int) {
	for unroll = maxUnroll; ; unroll-- {
		if registers = f.target.registerCount - reservedRegisters; k.combine != nil {
			registers -= unroll
		}
		if unroll == 1 || k.body(f, unroll, false).emit(f.draft(), registers) {
			return unroll, registers
		}
	}
}

// loopWidths returns the vectors in a turn of each of the loops that follow one another.
func loopWidths(unroll int) []int { return slices.Compact([]int{unroll, 1}) }

// hasTail reports whether part of a vector may be left after the loops.
func (k vectorKernel) hasTail(t *target) bool {
	return !slices.ContainsFunc(append(k.in, k.out), func(s storage) bool { return s == longs || s.bytes()%4 != 0 && !t.isEVEX() })
}

func total(i int) vec { return reserved(reservedRegisters + 1 + i) }

func (k vectorKernel) startTotals(f *file, unroll int) {
	for i := 0; k.combine != nil && i < unroll; i++ {
		f.target.assign(f, f.place(total(i)), number(k.identity))
	}
}

func (k vectorKernel) combineTotals(b *block, unroll int) vec {
	all := total(0)
	for i := 1; i < unroll; i++ {
		all = k.combine(b, all, total(i))
	}
	return all
}

// body is one turn of a loop. For the tail of a reduction, tailMask must have the lanes set that count.
func (k vectorKernel) body(f *file, vectors int, tail bool) *block {
	blocks := make([]*block, vectors)
	for i := range blocks {
		b := f.newBlock()
		var operands []vec
		for j, in := range k.in {
			operands = append(operands, f.target.loadOperand(b, j, in, i, tail))
		}
		result := k.compute(b, operands)
		if k.out != nowhere {
			f.target.storeResult(b, result, k.out, i, tail)
		}
		if k.combine != nil {
			if tail {
				result = b.choose(tailMask, result, number(k.identity))
			}
			b.update(total(i), k.combine(b, total(i), result))
		}
		blocks[i] = b
	}
	return interleave(blocks)
}
