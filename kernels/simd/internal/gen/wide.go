package main

import "math"

// Elements of 8 bytes take wide lanes. A kernel whose operands and result all have them is a kernel on words, with
// twice the count. In any other, such an operand is a pair of vectors.

func wideBits(b uint64) vec    { return &value{isConstant: true, bits: b} }
func wideNumber(x float64) vec { return wideBits(math.Float64bits(x)) }

func pair(lower, upper vec) vec { return &value{halves: [2]vec{lower, upper}} }

// wide records steps on lanes of 8 bytes.
func (b *block) wide(record func() vec) vec {
	b.isWide = true
	defer func() { b.isWide = false }()
	return record()
}

// A formula computes a vector from its operands.
type formula func(b *block, x []vec) vec

// onHalves applies a formula in wide lanes to each half of some pairs.
func (b *block) onHalves(f formula, pairs ...vec) vec {
	var results [2]vec
	for half := range results {
		var operands []vec
		for _, x := range pairs {
			operands = append(operands, x.halves[half])
		}
		results[half] = b.wide(func() vec { return f(b, operands) })
	}
	return pair(results[0], results[1])
}

// A resizing converts between a vector of words and a pair.
type resizing int

const (
	asIntegers resizing = iota // extend the sign, or keep the low word
	asFloats
)

// onWide returns the kernel for operands and a result that all have wide lanes.
func onWide(k vectorKernel) vectorKernel {
	compute := k.compute
	k.compute = func(b *block, x []vec) vec { return b.wide(func() vec { return compute(b, x) }) }
	return k
}

// wideTest returns the kernel that turns a test of two operands in wide lanes into bools.
func wideTest(test vectorKernel) vectorKernel {
	return vectorKernel{in: []storage{longs, longs}, out: unsignedBytes, compute: func(b *block, x []vec) vec {
		return b.and(b.target.narrow(b, b.onHalves(test.compute, x...), asIntegers), bits(1))
	}}
}

func widening(in storage, how resizing) vectorKernel {
	return words1(func(b *block, x vec) vec { return b.target.widen(b, x, how) }).from(in).to(longs)
}

func narrowing(how resizing) vectorKernel {
	return words1(func(b *block, x vec) vec { return b.target.narrow(b, x, how) }).from(longs)
}

// joinWords returns wide lanes with the low word of x and the high word of y.
func (b *block) joinWords(x, y vec) vec {
	return b.or(b.and(x, wideBits(math.MaxUint32)), b.and(y, wideBits(math.MaxUint32<<32)))
}

// copyKernels only move words about.
var copyKernels = map[string]vectorKernel{
	"fill":            onWide(vectorKernel{out: words, compute: func(b *block, _ []vec) vec { return b.joinWords(p, q) }}),
	"swap_neighbours": onWide(words1(func(b *block, x vec) vec { return b.or(b.shiftLeft(x, 32), b.shiftRight(x, 32)) })),
	"interleave": words2(func(b *block, x, y vec) vec {
		join := func(b *block, x []vec) vec { return b.joinWords(x[0], b.shiftLeft(x[1], 32)) }
		return b.onHalves(join, b.target.widen(b, x, asIntegers), b.target.widen(b, y, asIntegers))
	}).to(longs),
}

var wideSelect = vectorKernel{in: []storage{unsignedBytes, longs, longs}, out: longs, compute: func(b *block, x []vec) vec {
	mask := b.target.widen(b, b.apply(opGreaterInteger, x[0], bits(0)), asIntegers)
	return b.onHalves(func(b *block, x []vec) vec { return b.choose(x[0], x[1], x[2]) }, mask, x[1], x[2])
}}
