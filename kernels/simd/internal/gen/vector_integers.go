package main

import "math"

// integerTests give masks. They serve words and wide lanes alike.
var integerTests = map[string]func(b *block, x, y vec) vec{
	"equal":         func(b *block, x, y vec) vec { return b.apply(opEqualInteger, x, y) },
	"not_equal":     func(b *block, x, y vec) vec { return b.not(b.apply(opEqualInteger, x, y)) },
	"greater":       func(b *block, x, y vec) vec { return b.apply(opGreaterInteger, x, y) },
	"less":          func(b *block, x, y vec) vec { return b.apply(opGreaterInteger, y, x) },
	"less_equal":    func(b *block, x, y vec) vec { return b.not(b.apply(opGreaterInteger, x, y)) },
	"greater_equal": func(b *block, x, y vec) vec { return b.not(b.apply(opGreaterInteger, y, x)) },
}

var integerArithmetic = map[string]vectorKernel{
	"add": binary(opAddIntegers),
	"sub": binary(opSubtractIntegers),
	"min": words2(func(b *block, x, y vec) vec { return b.choose(b.apply(opGreaterInteger, x, y), y, x) }),
	"max": words2(func(b *block, x, y vec) vec { return b.choose(b.apply(opGreaterInteger, x, y), x, y) }),
	"neg": words1(func(b *block, x vec) vec { return b.apply(opSubtractIntegers, bits(0), x) }),
	"abs": words1(func(b *block, x vec) vec { return b.chooseBySign(x, b.apply(opSubtractIntegers, bits(0), x), x) }),
}

// integerKernels are named as in allElementwise. Those on bits serve every type of integer, and bools.
func integerKernels() map[string]vectorKernel {
	isNonzero := func(b *block, x vec) vec { return b.and(b.not(b.apply(opEqualInteger, x, bits(0))), bits(1)) }
	kernels := map[string]vectorKernel{
		"and_bits": binary(opAnd), "or_bits": binary(opOr), "xor_bits": binary(opXor), "not_bits": words1((*block).not),
		"not_bool":     words1(func(b *block, x vec) vec { return b.apply(opXor, x, bits(0x01010101)) }),
		"deal_nibbles": words1((*block).dealNibbles),
		"mul_i32":      binary(opMultiplyIntegers),
		"min_u8":       binary(opLesserUnsignedBytes), "max_u8": binary(opLargerUnsignedBytes),
		"min_i8": binary(opLesserSignedBytes), "max_i8": binary(opLargerSignedBytes),
		// 128 less a bool borrows nothing from the next byte. With its top bit flipped, it is all zeros or all ones.
		"select_bytes": words3(func(b *block, condition, x, y vec) vec {
			mask := b.apply(opXor, b.apply(opSubtractIntegers, bits(0x80808080), condition), bits(0x80808080))
			return b.apply(opXor, y, b.and(mask, b.apply(opXor, x, y)))
		}),

		"f32_to_i32":  words1((*block).toInt32),
		"f32_to_bool": words1(func(b *block, x vec) vec { return b.and(b.compare(x, notEqual, number(0)), bits(1)) }).to(unsignedBytes),
		"i32_to_bool": words1(isNonzero).to(unsignedBytes),
		"u8_to_bool":  words1(isNonzero).from(unsignedBytes).to(unsignedBytes),
		"i32_to_u8":   words1(same).to(unsignedBytes),
		"i32_to_i8":   words1(same).to(signedBytes),
		"i32_to_i64":  widening(words, asIntegers),
		"i64_to_i32":  narrowing(asIntegers),
		"u16_to_f32":  primitive(opFromInteger).from(shorts),
		"i16_to_f32": words1(func(b *block, x vec) vec {
			return b.minus(b.apply(opFromInteger, b.apply(opXor, x, bits(-math.MinInt16))), number(-math.MinInt16))
		}).from(shorts),
	}
	for name, in := range map[string]storage{"bool": unsignedBytes, "u8": unsignedBytes, "i8": signedBytes} {
		kernels[name+"_to_i32"], kernels[name+"_to_i64"] = words1(same).from(in), widening(in, asIntegers)
	}
	for name, k := range integerArithmetic {
		kernels[name+"_i32"], kernels[name+"_i64"] = k, onWide(k)
	}
	for name, test := range integerTests {
		k := words2(func(b *block, x, y vec) vec { return b.and(test(b, x, y), bits(1)) }).to(unsignedBytes)
		kernels[name+"_i32"], kernels[name+"_i64"] = k, wideTest(words2(test))
	}
	return kernels
}
