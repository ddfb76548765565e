package main

import (
	"maps"
	"math"
)

func same(_ *block, x vec) vec { return x }

func primitive(op operation) vectorKernel {
	return words1(func(b *block, x vec) vec { return b.apply(op, x) })
}

func binary(op operation) vectorKernel {
	return words2(func(b *block, x, y vec) vec { return b.apply(op, x, y) })
}

// beyond returns the kernel that counts the elements which fail a test.
func beyond(test vectorKernel) vectorKernel {
	passes := test.compute
	test.compute = func(b *block, x []vec) vec { return b.and(b.not(passes(b, x)), number(1)) }
	return test.to(nowhere).reducing((*block).plus, 0)
}

func (b *block) isNaNOr(x, y vec) vec { return b.or(b.compare(x, equal, y), b.compare(x, notEqual, x)) }

func (b *block) isFinite(x vec) vec { return b.compare(b.abs(x), less, number(infinity)) }

var (
	isSmallAngle     = words1(func(b *block, x vec) vec { return b.compare(b.abs(x), lessEqual, number(largestAngle)) })
	hasSmallQuotient = words2(func(b *block, x, y vec) vec {
		return b.and(b.isFinite(y), b.compare(b.abs(x), less, b.times(b.abs(y), number(largestQuotient))))
	})
)

var predicates = map[string]predicate{
	"equal": equal, "not_equal": notEqual, "less": less, "less_equal": lessEqual, "greater": greater, "greater_equal": greaterEqual,
}

// allElementwise returns the kernels that are looked up by the names that the operations print.
func allElementwise() map[string]vectorKernel {
	all := integerKernels()
	maps.Copy(all, floatKernels)
	maps.Copy(all, copyKernels)
	for name, p := range predicates {
		all[name] = words2(func(b *block, x, y vec) vec { return b.and(b.compare(x, p, y), bits(1)) }).to(unsignedBytes)
		all[name+"_f64"] = wideTest(words2(func(b *block, x, y vec) vec { return b.compare(x, p, y) }))
	}
	for _, name := range []string{"add", "sub", "mul", "div", "min", "max", "sqrt", "round", "floor", "ceil"} {
		all[name+"_f64"] = onWide(all[name])
	}
	return all
}

func toInteger(lo, hi float32) vectorKernel {
	return words1(func(b *block, x vec) vec { return b.toInteger(x, lo, hi) })
}

func dequantize(from storage) vectorKernel {
	return words1(func(b *block, x vec) vec { return b.times(b.minus(b.apply(opFromInteger, x), p), q) }).from(from)
}

func quantize(lo, hi float32) vectorKernel {
	return words3(func(b *block, x, scale, zero vec) vec {
		return b.toInteger(b.plus(b.apply(opRound, b.over(x, scale)), zero), lo, hi)
	})
}

func (b *block) hardGate(x, slope vec) vec {
	return b.times(x, b.atMost(b.atLeast(b.plus(b.times(x, slope), p), number(0)), q))
}

var floatKernels = map[string]vectorKernel{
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

	"sin":  words1((*block).sin),
	"cos":  words1((*block).cos),
	"atan": words1((*block).atan),
	"pow":  words2((*block).pow),
	"rem":  words2((*block).rem),
	"mod":  words2((*block).mod),
	// These look for operands that the kernel of that name does not take.
	"beyond_sin": beyond(isSmallAngle), "beyond_cos": beyond(isSmallAngle),
	"beyond_rem": beyond(hasSmallQuotient), "beyond_mod": beyond(hasSmallQuotient),
	"beyond_pow": beyond(words2(func(b *block, x, y vec) vec { return b.and(b.isFinite(x), b.isFinite(y)) })),

	"abs_f64":        onWide(words1((*block).wideAbs)),
	"neg_f64":        onWide(words1(func(b *block, x vec) vec { return b.apply(opXor, x, wideBits(wideSignBit)) })),
	"reciprocal_f64": onWide(words1(func(b *block, x vec) vec { return b.over(wideNumber(1), x) })),
	"exp_f64":        onWide(words1((*block).wideExp)),
	"log_f64":        onWide(words1((*block).wideLog)),
	"sigmoid_f64":    onWide(words1((*block).wideSigmoid)),
	"tanh_f64":       onWide(words1((*block).wideTanh)),
	"f32_to_f64":     widening(words, asFloats),
	"f64_to_f32":     narrowing(asFloats),
	"select_wide":    wideSelect,

	"mark_equal":     words3(func(b *block, x, best, where vec) vec { return b.choose(b.isNaNOr(x, best), p, where) }),
	"add_or_hide":    words2(func(b *block, x, mask vec) vec { return b.choose(b.compare(mask, lessEqual, p), mask, b.plus(x, mask)) }),
	"hard_gate":      words3(func(b *block, x, slope, scale vec) vec { return b.times(b.hardGate(x, slope), scale) }),
	"hard_gate_over": words3(func(b *block, x, slope, scale vec) vec { return b.over(b.hardGate(x, slope), scale) }),
	"mul_add":        words3(func(b *block, x, y, z vec) vec { return b.plus(b.times(x, y), z) }),
	"clamp":          words1(func(b *block, x vec) vec { return b.atMost(b.atLeast(x, p), q) }),
	"select": words3(func(b *block, condition, x, y vec) vec {
		return b.choose(b.apply(opGreaterInteger, condition, bits(0)), x, y)
	}).from(unsignedBytes),

	"f16_to_f32":    words1(same).from(halfs),
	"bf16_to_f32":   words1(func(b *block, x vec) vec { return b.shiftLeft(x, 16) }).from(shorts),
	"bool_to_f32":   primitive(opFromInteger).from(unsignedBytes),
	"u8_to_f32":     primitive(opFromInteger).from(unsignedBytes),
	"i8_to_f32":     primitive(opFromInteger).from(signedBytes),
	"i32_to_f32":    primitive(opFromInteger),
	"u8_to_i16":     words1(same).from(unsignedPairs),
	"i8_to_i16":     words1(same).from(signedPairs),
	"dequantize_u8": dequantize(unsignedBytes),
	"dequantize_i8": dequantize(signedBytes),
	"quantize_u8":   quantize(0, math.MaxUint8).to(unsignedBytes),
	"quantize_i8":   quantize(math.MinInt8, math.MaxInt8).to(signedBytes),
	"f32_to_f16":    words1(same).to(halfs),
	"f32_to_u8":     toInteger(0, math.MaxUint8).to(unsignedBytes),
	"f32_to_i8":     toInteger(math.MinInt8, math.MaxInt8).to(signedBytes),
}

// rowKernels are the passes of which reductions, softmax and normalisation are made.
var rowKernels = map[string]vectorKernel{
	"row_min":  words1(same).to(nowhere).reducing((*block).lesser, infinity),
	"row_max":  words1(same).to(nowhere).reducing((*block).larger, -infinity),
	"row_peak": words1(same).to(nowhere).reducing((*block).roughlyLarger, -infinity),
	"row_find": words2(func(b *block, x, mark vec) vec { return b.choose(b.isNaNOr(x, p), mark, number(infinity)) }).
		to(nowhere).reducing((*block).atMost, infinity),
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
