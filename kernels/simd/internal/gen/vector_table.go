package main

import "math"

func same(_ *block, x vec) vec { return x }

func primitive(op operation) vectorKernel {
	return words1(func(b *block, x vec) vec { return b.apply(op, x) })
}

func comparison(p predicate) vectorKernel {
	return words2(func(b *block, x, y vec) vec { return b.and(b.compare(x, p, y), bits(1)) }).to(unsignedBytes)
}

func toInteger(lo, hi float32) vectorKernel {
	return words1(func(b *block, x vec) vec { return b.toInteger(x, lo, hi) })
}

func (b *block) hardGate(x, slope vec) vec {
	return b.times(x, b.atMost(b.atLeast(b.plus(b.times(x, slope), p), number(0)), q))
}

// elementwiseKernels are looked up by the names that the operations print.
var elementwiseKernels = map[string]vectorKernel{
	"abs":        words1((*block).abs),
	"neg":        words1((*block).negate),
	"exp":        words1((*block).exp),
	"log":        words1((*block).log),
	"sigmoid":    words1((*block).sigmoid),
	"tanh":       words1((*block).tanh),
	"erf":        words1((*block).erf),
	"mish":       words1((*block).mish),
	"softplus":   words1((*block).softplus),
	"gelu":       words1((*block).gelu),
	"gelu_tanh":  words1((*block).geluTanh),
	"silu":       words1(func(b *block, x vec) vec { return b.gated(x, x) }),
	"reciprocal": words1(func(b *block, x vec) vec { return b.over(number(1), x) }),
	"sqrt":       primitive(opSqrt),
	"round":      primitive(opRound),
	"floor":      primitive(opFloor),
	"ceil":       primitive(opCeil),

	"add": words2((*block).plus),
	"sub": words2((*block).minus),
	"mul": words2((*block).times),
	"div": words2((*block).over),
	"min": words2((*block).lesser),
	"max": words2((*block).larger),

	"equal":         comparison(equal),
	"not_equal":     comparison(notEqual),
	"less":          comparison(less),
	"less_equal":    comparison(lessEqual),
	"greater":       comparison(greater),
	"greater_equal": comparison(greaterEqual),

	"add_i32": words2(func(b *block, x, y vec) vec { return b.apply(opAddIntegers, x, y) }),
	"sub_i32": words2(func(b *block, x, y vec) vec { return b.apply(opSubtractIntegers, x, y) }),

	"hard_gate":      words3(func(b *block, x, slope, scale vec) vec { return b.times(b.hardGate(x, slope), scale) }),
	"hard_gate_over": words3(func(b *block, x, slope, scale vec) vec { return b.over(b.hardGate(x, slope), scale) }),
	"mul_add":        words3(func(b *block, x, y, z vec) vec { return b.plus(b.times(x, y), z) }),
	"clamp":          words1(func(b *block, x vec) vec { return b.atMost(b.atLeast(x, p), q) }),
	"select": words3(func(b *block, condition, x, y vec) vec {
		return b.choose(b.apply(opGreaterInteger, condition, bits(0)), x, y)
	}).from(unsignedBytes),

	"f16_to_f32":  words1(same).from(halfs),
	"bf16_to_f32": words1(func(b *block, x vec) vec { return b.shiftLeft(x, 16) }).from(shorts),
	"bool_to_f32": primitive(opFromInteger).from(unsignedBytes),
	"u8_to_f32":   primitive(opFromInteger).from(unsignedBytes),
	"i8_to_f32":   primitive(opFromInteger).from(signedBytes),
	"i32_to_f32":  primitive(opFromInteger),
	"u8_to_i16":   words1(same).from(unsignedPairs),
	"i8_to_i16":   words1(same).from(signedPairs),
	"f32_to_f16":  words1(same).to(halfs),
	"f32_to_u8":   toInteger(0, math.MaxUint8).to(unsignedBytes),
	"f32_to_i8":   toInteger(math.MinInt8, math.MaxInt8).to(signedBytes),
}

// rowKernels are the passes of which reductions, softmax and normalisation are made.
var rowKernels = map[string]vectorKernel{
	"row_min":  words1(same).to(nowhere).reducing((*block).lesser, infinity),
	"row_max":  words1(same).to(nowhere).reducing((*block).larger, -infinity),
	"row_peak": words1(same).to(nowhere).reducing((*block).roughlyLarger, -infinity),
	// The rest work on x - p.
	"row_sum": words1(func(b *block, x vec) vec { return b.minus(x, p) }).to(nowhere).reducing((*block).plus, 0),
	"row_squares": words1(func(b *block, x vec) vec {
		d := b.minus(x, p)
		return b.times(d, d)
	}).to(nowhere).reducing((*block).plus, 0),
	"row_exp":   words1(func(b *block, x vec) vec { return b.expOfNegative(b.minus(x, p)) }).reducing((*block).plus, 0),
	"row_shift": words1(func(b *block, x vec) vec { return b.minus(b.minus(x, p), q) }),
	"row_scale": words1(func(b *block, x vec) vec { return b.times(b.minus(x, p), q) }),
	"row_affine": words3(func(b *block, x, scale, bias vec) vec {
		return b.fma(b.times(b.minus(x, p), q), scale, bias)
	}),
}
