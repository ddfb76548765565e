package syntax

import (
	"math/bits"
	"strings"
	"testing"
)

const header = ".version 7.1\n.target sm_80\n.address_size 64\n"

// sample has every form that the parser knows.
const sample = header + `.file 1 "a.cu"
.global .align 4 .u32 table[3] = {1, -2, 0x3U};
.const .f32 half = 0f3F000000;
.extern .shared .align 16 .b8 dynamic[];
.visible .entry k(.param .u64 .ptr .global .align 16 p, .param .u32 n) .maxntid 128, 1, 1 .minnctapersm 2 {
	.reg .pred %p<3>; .reg .b32 %r<12>, t; .reg .f64 %d<2>; /* a
	comment */ .shared .align 8 .b8 tile[64]; .local .u16 spill[4];
	.loc 1 2 3
	ld.param.u32 %r11, [n+4]; // another
again:
	{ .reg .b32 t; shfl.sync.bfly.b32 t|%p2, %r1, 1, 31, -1; }
	ld.global.L2::128B.v2.b32 {%r1, _}, [table+-8];
	mov.u32 %r2, tile+16;
	fma.rn.f64 %d0, %d1, -1.5, 0d3FF0000000000000;
	.pragma "nounroll";
	@!%p1 bra again;
	ret;
}
.entry other .reqntid 32, 2 { mov.u32 %r1, %tid.x; }
`

// FuzzParse holds an accepted module to what the emulator relies on when it lays out memory and registers.
func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(header + ".entry k{}")
	f.Fuzz(func(t *testing.T, text string) {
		m, err := Parse(text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "line ") {
				t.Fatalf("the error %q names no line", err)
			}
			return
		}
		for _, v := range m.Variables {
			checkVariable(t, v)
		}
		for _, k := range m.Kernels {
			checkKernel(t, k)
		}
	})
}

func checkVariable(t *testing.T, v *Variable) {
	if v.Size < len(v.Initial) || v.Align < 1 || bits.OnesCount(uint(v.Align)) != 1 {
		t.Fatalf("accepted the variable %+v", v)
	}
}

func checkKernel(t *testing.T, k *Kernel) {
	if k.MaxThreads < 0 {
		t.Fatalf("kernel %s may have %d threads", k.Name, k.MaxThreads)
	}
	for _, v := range k.Params {
		checkVariable(t, v)
	}
	for name, at := range k.Labels {
		if at > len(k.Instructions) {
			t.Fatalf("the label %s is at %d of %d instructions", name, at, len(k.Instructions))
		}
	}
	for _, in := range k.Instructions {
		if in.Predicate != nil {
			checkOperands(t, k, *in.Predicate)
		}
		checkOperands(t, k, in.Operands...)
	}
}

func checkOperands(t *testing.T, k *Kernel, operands ...Operand) {
	for _, o := range operands {
		switch {
		case o.Kind == 0, o.Kind == Register && (o.Index >= k.Registers || o.Type == Type{}),
			o.Kind == Address && len(o.Parts) != 1, o.Kind == Both && len(o.Parts) != 2:
			t.Fatalf("accepted the operand %+v", o)
		case o.Kind == Symbol:
			checkVariable(t, o.Variable)
		}
		checkOperands(t, k, o.Parts...)
	}
}
