package isacheck

import (
	"math"
	"slices"
	"strings"
)

// Forms returns what Compare runs: the instructions of PTX 7.1 that the emulator implements.
func Forms() []Form {
	return slices.Concat(integerForms(), floatForms(), approximateForms(), comparisonForms(), conversionForms(),
		warpForms(), memoryForms(), matrixForms())
}

// expand returns every choice from a pattern such as "add{.rn|.rz}.f32 neg.f32".
func expand(pattern string) (choices []string) {
	for word := range strings.FieldsSeq(pattern) {
		before, rest, found := strings.Cut(word, "{")
		if !found {
			choices = append(choices, word)
			continue
		}
		options, after, _ := strings.Cut(rest, "}")
		for option := range strings.SplitSeq(options, "|") {
			choices = append(choices, expand(before+option+after)...)
		}
	}
	return choices
}

func lastPart(mnemonic string) string { return mnemonic[strings.LastIndexByte(mnemonic, '.')+1:] }

// family returns the instructions of a pattern. The signature lists the types of the result and the sources, with
// T for the type that ends the mnemonic.
func family(pattern, signature string) (forms []Form) {
	for _, mnemonic := range expand(pattern) {
		types := strings.Fields(strings.ReplaceAll(signature, "T", lastPart(mnemonic)))
		forms = append(forms, Instruction(mnemonic, types[0], types[1:]...))
	}
	return forms
}

// scripted is family for forms that need a body, in which OP stands for the mnemonic.
func scripted(pattern, signature, body string) []Form {
	forms := family(pattern, signature)
	for i, f := range forms {
		forms[i].Body = strings.ReplaceAll(body, "OP", f.Name)
	}
	return forms
}

func integerForms() []Form {
	divisions := family("{div|rem}.{s|u}{16|32|64}", "T T T")
	for i := range divisions {
		divisions[i].defined = func(_, b uint64) bool { return b != 0 }
	}
	fields := slices.Concat(family("bfe.{s|u}{32|64}", "T T u32 u32"),
		scripted("bfi.b{32|64}", "T T T u32", "and.b32 %r0, %c, 127; bfe.u32 %r1, %c, 4, 7; OP %d, %a, %b, %r0, %r1;"))
	for i := range fields[:4] { // positions and lengths are defined up to 255
		fields[i].Body = "and.b32 %b, %b, 255; and.b32 %c, %c, 255; " + fields[i].Body
	}
	return slices.Concat(divisions, fields,
		family("{add|sub|mul.lo|mul.hi|min|max}.{s|u}{16|32|64} {add|sub}.sat.s32", "T T T"),
		family("{and|or|xor}.{b16|b32|b64|pred}", "T T T"),
		family("mad.{lo|hi}.{s|u}{16|32|64} prmt.b32 shf.{l|r}.{clamp|wrap}.b32 dp4a.{s|u}32.{s|u}32", "T T T T"),
		family("mul.wide.{s|u}16", "b32 T T"), family("mad.wide.{s|u}16", "b32 T T b32"),
		family("mul.wide.{s|u}32", "b64 T T"), family("mad.wide.{s|u}32", "b64 T T b64"),
		family("{abs|neg}.s{16|32|64} {not|cnot}.b{16|32|64} {not|mov}.pred brev.b{32|64}", "T T"),
		family("{popc|clz}.b{32|64} bfind{|.shiftamt}.{s|u}{32|64}", "u32 T"),
		family("{shl.b|shr.b|shr.s|shr.u}{16|32|64}", "T T u32"),
		family("selp.b{16|32|64}", "T T T pred"),
		scripted("lop3.b32", "T T T T", "OP %r0, %a, %b, %c, 0xd8; OP %d, %r0, %b, %c, 0x1e;"),
		scripted("mov.b64", "T T", "OP {%r0, %r1}, %a; OP %d, {%r1, %r0};"),
		scripted("mov.b32", "T b16 b16", "OP %d, {%a, %b};"),
	)
}

func floatForms() []Form {
	return slices.Concat(
		family("{add|sub|mul|div}.{rn|rz|rm|rp}.{f32|f64} {add|mul}{.ftz|.sat}.f32 div.rn.ftz.f32", "T T T"),
		family("{add|sub|mul}{|.ftz|.sat}.{f16|f16x2} copysign.{f32|f64}", "T T T"),
		family("{min|max}{|.NaN}.{f16|f16x2|bf16|bf16x2|f32} {min|max}{.ftz.f32|.f64}", "T T T"),
		family("fma.{rn|rz|rm|rp}.{f32|f64} fma.rn.{ftz|sat}.f32 fma.rn{|.relu}.{f16|f16x2|bf16|bf16x2}", "T T T T"),
		family("{sqrt|rcp}.{rn|rz|rm|rp}.{f32|f64} {abs|neg}.{f16|f16x2|bf16|bf16x2|f32|f64}", "T T"),
		family("testp.{finite|infinite|number|notanumber|normal|subnormal}.{f32|f64}", "pred T"),
	)
}

// approximateForms carries the error bounds that the PTX ISA states, within the ranges where it states them.
func approximateForms() (forms []Form) {
	add := func(pattern, signature string, b bound, defined func(a, b uint64) bool) {
		for _, f := range family(pattern, signature) {
			f.bound, f.defined = b, defined
			forms = append(forms, f)
		}
	}
	size := func(bits uint64) float64 { return math.Abs(valueOf(bits, "f32")) }
	const ulp, tiny = 0x1p-23, 0x1p-126 // a result near the smallest normal number may be flushed
	add("rcp.approx{|.ftz}.f32 sqrt.approx{|.ftz}.f32", "T T", bound{tiny, ulp}, nil)
	add("rsqrt.approx{|.ftz}.f32", "T T", bound{0, math.Exp2(-22.9)}, nil)
	add("ex2.approx{|.ftz}.f32", "T T", bound{tiny, 2 * ulp}, nil)
	add("lg2.approx{|.ftz}.f32", "T T", bound{0x1p-22, 0x1p-22}, nil)
	add("{sin|cos}.approx{|.ftz}.f32", "T T", bound{math.Exp2(-20.5), 0},
		func(a, _ uint64) bool { return size(a) <= 2*math.Pi })
	add("tanh.approx.f32", "T T", bound{0, 0x1p-11}, nil)
	add("tanh.approx.{f16|f16x2}", "T T", bound{math.Exp2(-10.987), 0}, nil)
	add("ex2.approx.{f16|f16x2}", "T T", bound{0x1p-24, math.Exp2(-9.9)}, nil)
	clearOfOverflow := func(a, b uint64) bool { return !(math.Abs(size(a)/size(b)/math.MaxFloat32-1) < 4*ulp) }
	add("div.full.f32", "T T T", bound{tiny, 2 * ulp}, clearOfOverflow)
	add("div.approx.f32", "T T T", bound{tiny, 2 * ulp},
		func(a, b uint64) bool { return size(b) >= tiny && clearOfOverflow(a, b) })
	return forms
}

func comparisonForms() []Form {
	return slices.Concat(
		family("setp.{eq|ne|lt|le|gt|ge}.{s|u}{16|32|64} setp.{lo|ls|hi|hs}.u32 setp.{eq|ne}.b32", "pred T T"),
		family("setp.{eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan}.f{16|32|64} setp.lt.ftz.f32", "pred T T"),
		family("setp.lt.{and|or|xor}.s32", "pred T T pred"),
		scripted("setp.gt.and.f32", "pred T T pred", "OP %p|%d, %a, %b, !%c;"),
		family("set.le.{u32|f32}.{s32|f32}", "b32 T T"),
	)
}

func conversionForms() (forms []Form) {
	const integers, floats = "{s|u}{8|16|32|64}", "f{16|32|64}"
	for _, mnemonic := range expand("cvt." + integers + "." + integers + " cvt.sat.{s8|u8|s16|u16}.{s32|u32|s64}" +
		" cvt.{rn|rz|rm|rp}." + floats + "." + integers + " cvt.{rni|rzi|rmi|rpi}." + integers + "." + floats +
		" cvt.{rni|rzi|rmi|rpi}.{f16.f16|f32.f32|f64.f64} cvt.{rn|rz|rm|rp}.{f16.f32|f16.f64|f32.f64}" +
		" cvt.{f32.f16|f64.f16|f64.f32|f32.bf16|sat.f32.f32|ftz.f32.f32|rna.tf32.f32}" +
		" cvt.{rn|rz}.bf16.f32 cvt.rn.relu.{f16|bf16}.f32") {
		from := lastPart(mnemonic)
		forms = append(forms, Instruction(mnemonic, lastPart(strings.TrimSuffix(mnemonic, "."+from)), from))
	}
	return slices.Concat(forms, family("cvt.rn.f16x2.f32", "f16x2 T T"), family("cvt.rn.bf16x2.f32", "bf16x2 T T"))
}
