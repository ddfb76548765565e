package simd

import (
	"golang.org/x/sys/cpu"

	"github.com/kn/kn/dtype"
)

// Package cpu reports an extension only if the operating system saves its registers too.
func nativeSets() (sets []*Set) {
	// Every processor with AVX2 and FMA also has F16C, which package cpu does not report.
	x := &cpu.X86
	if !x.HasAVX2 || !x.HasFMA {
		return nil
	}
	narrow := avx2
	narrow.otherGemms = map[dtype.Type]*productKernels{dtype.F64: &avx2DoubleGemm, dtype.I32: &avx2IntegerGemm}
	narrow.grouped = map[int]func(*windowArgs){4: avx2GroupsOf4, 8: avx2GroupsOf8, 16: avx2GroupsOf16}
	if x.HasAVX512F && x.HasAVX512VL && x.HasAVX512BW && x.HasAVX512DQ {
		wide := avx512
		wide.narrower, wide.anyCount = &avx2, true
		wide.otherGemms = map[dtype.Type]*productKernels{dtype.F64: &avx512DoubleGemm, dtype.I32: &avx512IntegerGemm}
		wide.grouped = map[int]func(*windowArgs){4: avx2GroupsOf4, 8: avx2GroupsOf8}
		if vnni := wide; x.HasAVX512VNNI {
			vnni.name, vnni.pairGemm = "avx512vnni", &avx512vnniPairGemm
			vnni.bytes, vnni.blocks, vnni.byteWinograd = avx512vnniByteProducts, avx512vnniBlockProducts, byteWinogradKernels{}
			sets = append(sets, vnni.set())
		}
		sets = append(sets, wide.set())
	}
	return append(sets, narrow.set())
}
