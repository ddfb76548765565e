package emulator_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/testing/oneshot"
)

func runBody(body string) error {
	call := oneshot.Call{Shape: oneshot.Linear(2, 64), In: buffers(make([]uint32, 64))}
	call.Shape.DynamicShared = 16
	return run(kernel(body), "k", call)
}

// In these bodies, %r6 is the address of the next lane's word, and %r7 of a word of the other warp.
var fragments = strings.NewReplacer(
	"SETUP", "mov.b32 %r5, tile; xor.b32 %r6, %t, 1; mad.lo.u32 %r6, %r6, 4, %r5;"+
		" xor.b32 %r7, %t, 32; mad.lo.u32 %r7, %r7, 4, %r5; setp.lt.u32 %p0, %t, 32; setp.eq.u32 %p1, %t, 40;",
	"WRITE", "st.shared.b32 [%s], %t;", "BLOCK", "bar.sync 0;", "WARP", "bar.warp.sync -1;",
	"MINE", "ld.shared.b32 %r0, [%s];", "NEAR", "ld.shared.b32 %r0, [%r6];", "FAR", "ld.shared.b32 %r0, [%r7];",
	"COPY", "cp.async.ca.shared.global [%s], [%out], 4;", "COMMIT", "cp.async.commit_group;",
	"ADD", "red.shared.add.u32 [tile], 1;",
)

// Each faulty body is one small change from a sound one.
func TestFaults(t *testing.T) {
	for _, c := range []struct{ sound, faulty, want string }{
		{"WRITE WARP NEAR", "WRITE NEAR", "race"},
		{"WRITE BLOCK FAR", "WRITE WARP FAR", "unwritten shared"},
		{"WRITE BLOCK @!%p0 FAR", "WRITE WARP @!%p0 FAR", "race"},
		{"WRITE BLOCK FAR BLOCK WRITE", "WRITE BLOCK FAR WARP WRITE", "race"},
		{"WRITE BLOCK NEAR MINE WARP WRITE", "WRITE BLOCK NEAR MINE WRITE", "race"},
		{"WRITE BLOCK @%p0 FAR MINE BLOCK WRITE", "WRITE BLOCK @%p0 FAR MINE WARP WRITE", "race"},
		{"@%p1 st.shared.b32 [tile], %t;", "@%p0 st.shared.b32 [tile], %t;", "race"},
		{"st.shared.b32 [%s], 0; ld.shared.u8 %r0, [%s+3];", "st.shared.b16 [%s], 0; MINE", "unwritten shared"},
		{"WRITE BLOCK ADD BLOCK MINE", "WRITE BLOCK ADD MINE", "race"},
		{"WRITE BLOCK ADD", "WRITE ADD", "race"},
		{"WRITE MINE", "mov.b32 %r0, %ctaid.x; setp.eq.u32 %p2, %r0, 0; @%p2 WRITE MINE", "block [1 0 0]"},
		{"COPY COMMIT cp.async.wait_group 0; MINE", "COPY COMMIT BLOCK MINE", "has not been waited for"},
		{"COPY cp.async.wait_all; MINE", "COPY cp.async.wait_group 0; MINE", "has not been waited for"},
		{"COPY COMMIT COMMIT cp.async.wait_group 1; MINE", "COPY COMMIT cp.async.wait_group 1; MINE", "not been waited for"},
		{"COPY cp.async.wait_all; WARP NEAR", "COPY WARP cp.async.wait_all; NEAR", "race"},
		{"cp.async.ca.shared.global [%s], [%out+4096], 4, 0;", "cp.async.ca.shared.global [%s], [%out+4], 4;", "out of bounds"},
		{"WRITE", "st.shared.b32 [%s+4], %t;", "out of bounds"},
		{"WRITE", "st.shared.b32 [%s+-4], %t;", "out of bounds"},
		{"@%p1 st.shared.b32 [dynamic+12], 0;", "@%p1 st.shared.b32 [dynamic+16], 0;", "out of bounds"},
		{"WRITE BLOCK ld.shared.b32 %r0, [tile+252];", "WRITE BLOCK ld.shared.b32 %r0, [tile+4096];", "out of bounds"},
		{"WRITE BLOCK ld.shared.v2.b32 {%r0, %r1}, [tile];", "WRITE BLOCK ld.shared.v2.b32 {%r0, %r1}, [%s];", "misaligned"},
		{"ld.global.b16 %h0, [%out+2];", "ld.global.b16 %h0, [%out+1];", "misaligned"},
		{"ld.global.b32 %r0, [%out];", "ld.global.b32 %r0, [%out+-4];", "4 bytes at offset -4 of 256"},
		{"st.global.b32 [%out], 0;", "st.global.b32 [%d3], 0;", "misaligned"},
		{"st.global.b32 [%out], 0;", "mov.b64 %d0, 0; st.global.b32 [%d0], 0;", "in no allocation"},
		{"st.local.b32 [stack+4], 0;", "st.local.b32 [stack+8], 0;", "out of bounds"},
		{"st.local.b32 [stack], 0; ld.local.b32 %r0, [stack];", "ld.local.b32 %r0, [stack];", "unwritten"},
		{"BLOCK", "@%p1 BLOCK WARP", "deadlock"},
		{"@%p0 BLOCK @!%p0 BLOCK", "@%p0 BLOCK @!%p0 bar.sync 1;", "barrier deadlock"},
		{"@%p1 bar.warp.sync 0x100;", "@%p1 bar.warp.sync 1;", "member mask"},
		{"@%p1 ret; WARP", "WRITE BLOCK @%p1 ret; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [tile];", "whole warp"},
		{"", "@%p1 trap;", "thread [40 0 0]: trap"},
		{"", "spin: bra spin;", "hangs"},
	} {
		if err := runBody(fragments.Replace("SETUP " + c.sound)); err != nil {
			t.Errorf("%s: %v", c.sound, err)
		}
		err := runBody(fragments.Replace("SETUP " + c.faulty))
		if !errors.Is(err, driver.ErrFault) || !strings.Contains(err.Error(), c.want) ||
			!strings.Contains(err.Error(), "kernel k, line 10") {
			t.Errorf("%s: got %v, want %q", c.faulty, err, c.want)
		}
	}
}

func TestRefusedPTX(t *testing.T) {
	for body, want := range map[string]string{
		"frobnicate.b32 %r0;":                        "unknown instruction",
		"add.cc.u32 %r0, %r0, 1;":                    "unknown modifier .cc",
		"fma.f32 %r0, %r0, %r0, %r0;":                "unknown instruction",
		"cvt.f16.f32 %h0, %r0;":                      "unknown instruction",
		"mul.u32 %r0, %r0, 1;":                       "unknown instruction",
		"add.u8 %h0, %h0, 1;":                        "unknown instruction",
		"setp.lt.b32 %p0, %r0, 1;":                   "unknown instruction",
		"add.u64 %d0, %d0, %r0;":                     "%r0 has the wrong type",
		"add.u32 %r8, %r0, 1;":                       `found "%r8"`,
		"add.u32 %r0, %r0;":                          "too few operands",
		"neg.s32 %r0, %r0, %r0;":                     "too many operands",
		"@%r0 ret;":                                  "expected a declared predicate",
		"bra nowhere;":                               "unknown label",
		"ld.global.v4.b32 {%r0, %r1}, [%out];":       "expected 4 registers",
		"ld.param.u64 %d0, [out+4];":                 "not within a parameter",
		"cp.async.cg.shared.global [%s], [%out], 4;": "cannot copy 4 bytes",
		"bar.sync 1, 64;":                            "whole block",
		"add.u32 %r0, %r0, 0xZ;":                     "not a number",
	} {
		err := runBody(body)
		if wantError(t, err, want, "line 10"); !errors.Is(err, driver.ErrJIT) {
			t.Errorf("%s: %v is not a JIT error", body, err)
		}
	}
}

// Whatever is cut from a module, loading and running it gives a result or an error.
func TestDamagedPTXNeverPanics(t *testing.T) {
	ptx := kernel(fragments.Replace(`SETUP COPY cp.async.wait_all; BLOCK ADD mov.b64 {%r0, %r1}, %d0;
		mov.b32 %r0, {%h0, %h1}; cvt.rn.f32.s32 %r0, %r1; setp.lt.and.f32 %p0|%p1, %r0, 0f3f800000, !%p2;
		shfl.sync.up.b32 %r0, %t, 1, 0, -1; redux.sync.add.u32 %r0, %t, -1; testp.finite.f32 %p0, %r0;
		mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r0, %r1}, {%r2, %r3}, {%r4}, {%r0, %r1};`))
	refused := 0
	for i := range len(ptx) {
		for _, length := range []int{1, 4, len(ptx)} {
			call := oneshot.Call{Shape: oneshot.Linear(1, 64), In: buffers(make([]uint32, 64))}
			if errors.Is(run(ptx[:i]+ptx[min(i+length, len(ptx)):], "k", call), driver.ErrJIT) {
				refused++
			}
		}
	}
	if refused < 2*len(ptx) {
		t.Errorf("only %d of %d damaged modules were refused", refused, 3*len(ptx))
	}
}
