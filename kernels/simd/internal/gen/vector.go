package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A storage is how the elements of an operand lie in memory. In registers each has a 32-bit lane.
type storage struct {
	bytes int
	load  string // the instruction that widens them
	store func(b *block, x vec, address string)
}

var (
	words = storage{4, "VMOVUPS", (*block).store}
	halfs = storage{2, "VCVTPH2PS", func(b *block, x vec, address string) {
		b.effect(x, func(f *file, register string) { f.op("VCVTPS2PH $0, %s, %s", register, address) })
	}}
	shorts        = storage{2, "VPMOVZXWD", nil}
	unsignedBytes = storage{1, "VPMOVZXBD", storeLowBytes}
	signedBytes   = storage{1, "VPMOVSXBD", storeLowBytes}
)

func storeLowBytes(b *block, x vec, address string) {
	x = b.binary("VPSHUFB", x, bits(0x0c080400)) // each half now repeats its four low bytes
	high := b.custom(func(f *file, result string, args []string) { f.op("VEXTRACTI128 $1, %s, %s", args[0], low(result)) }, x)
	b.effect(b.binary("VPUNPCKLDQ", x, high), func(f *file, register string) { f.op("VMOVQ %s, %s", low(register), address) })
}

// A vectorKernel is a loop over n elements of up to three operands, with two numbers p and q as further parameters.
// It stores what compute returns, unless out is absent, and returns the combination of all that if it has a combine.
// One that has an operand narrower than a word needs n to be a multiple of 8.
type vectorKernel struct {
	in       []storage
	out      storage
	compute  func(b *block, x []vec) vec
	combine  func(b *block, x, y vec) vec
	identity float32
}

// These registers are fixed, and the totals of a reduction lie below them.
var p, q = pinned(y(15)), pinned(y(14))

const (
	tailMask  = "Y13"
	firstKept = 13
	maxUnroll = 4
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
	for _, table := range []map[string]vectorKernel{elementwiseKernels, rowKernels} {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			f.function(functionName(name), "(dst, a, b, c *byte, n int, p, q float32) float32", 0, 52, func() { table[name].write(f) })
		}
	}
	fmt.Fprintln(f.declarations, "\nvar avx2Elementwise = map[string]vectorFunc{")
	for _, name := range slices.Sorted(maps.Keys(elementwiseKernels)) {
		fmt.Fprintf(f.declarations, "%q: %s,\n", name, functionName(name))
	}
	fmt.Fprintln(f.declarations, "}")
}

func functionName(name string) string {
	result := "avx2"
	for word := range strings.SplitSeq(name, "_") {
		result += strings.ToUpper(word[:1]) + word[1:]
	}
	return result
}

var operandRegisters = []string{"SI", "DX", "BX"}

// write keeps the position in AX and the count in CX.
func (k vectorKernel) write(f *file) {
	f.op("MOVQ dst+0(FP), DI")
	for i := range k.in {
		f.op("MOVQ %c+%d(FP), %s", 'a'+i, 8+8*i, operandRegisters[i])
	}
	f.op("MOVQ n+32(FP), CX")
	f.op("VBROADCASTSS p+40(FP), %s", p.register)
	f.op("VBROADCASTSS q+44(FP), %s", q.register)
	f.op("XORL AX, AX")
	unroll := maxUnroll
	for !k.body(unroll, "").emit(&file{}, k.registers(unroll)) {
		unroll--
	}
	if k.combine != nil {
		for i := range unroll {
			f.op("VMOVUPS %s, %s", f.constant(number(k.identity).bits), total(i).register)
		}
	}
	for _, vectors := range slices.Compact([]int{unroll, 1}) {
		top := f.here("loop")
		f.op("LEAQ %d(AX), R8", vectors*lanes)
		f.op("CMPQ R8, CX")
		f.unless("JGT", func() {
			k.body(vectors, "").mustEmit(f, k.registers(unroll))
			f.op("MOVQ R8, AX")
			f.op("JMP %s", top)
		})
	}
	if !slices.ContainsFunc(append(k.in, k.out), func(s storage) bool { return s.bytes%4 != 0 }) {
		f.op("SUBQ AX, CX")
		f.unless("JEQ", func() {
			f.mask(tailMask, "CX", "R8")
			k.body(1, tailMask).mustEmit(f, k.registers(unroll))
		})
	}
	k.writeResult(f, unroll)
}

func total(i int) vec { return pinned(y(firstKept - 1 - i)) }

func (k vectorKernel) registers(unroll int) int {
	if k.combine == nil {
		return firstKept
	}
	return firstKept - unroll
}

func (k vectorKernel) body(vectors int, mask string) *block {
	blocks := make([]*block, vectors)
	for i := range blocks {
		b := &block{}
		at := func(base string, s storage) string {
			return fmt.Sprintf("%d(%s)(AX*%d)", i*lanes*s.bytes, base, s.bytes)
		}
		var operands []vec
		for j, in := range k.in {
			operands = append(operands, b.custom(func(f *file, result string, _ []string) {
				if mask == "" {
					f.op("%s %s, %s", in.load, at(operandRegisters[j], in), result)
				} else {
					f.load(at(operandRegisters[j], in), result, mask)
				}
			}))
		}
		result := k.compute(b, operands)
		if k.out.bytes > 0 && mask == "" {
			k.out.store(b, result, at("DI", k.out))
		} else if k.out.bytes > 0 {
			b.effect(result, func(f *file, register string) { f.store(register, at("DI", k.out), mask) })
		}
		if k.combine != nil {
			if mask != "" {
				result = b.choose(pinned(mask), result, number(k.identity))
			}
			b.effect(k.combine(b, total(i), result), func(f *file, register string) { f.op("VMOVAPS %s, %s", register, total(i).register) })
		}
		blocks[i] = b
	}
	return interleave(blocks)
}

func (k vectorKernel) writeResult(f *file, unroll int) {
	if k.combine == nil {
		f.op("MOVL $0, ret+48(FP)")
		return
	}
	b := &block{}
	all := total(0)
	for i := 1; i < unroll; i++ {
		all = k.combine(b, all, total(i))
	}
	for _, swap := range []string{"VPERMPD $0x4e,", "VPERMILPS $0x4e,", "VPERMILPS $0xb1,"} {
		all = k.combine(b, all, b.unary(swap, all))
	}
	b.effect(all, func(f *file, register string) { f.op("VMOVSS %s, ret+48(FP)", low(register)) })
	b.mustEmit(f, k.registers(unroll))
}
