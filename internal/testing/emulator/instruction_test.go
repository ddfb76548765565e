package emulator_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kn/kn/internal/testing/emulator"
	"github.com/kn/kn/internal/testing/isacheck"
	"github.com/kn/kn/internal/testing/oneshot"
)

// Each line has a form, its operands and its result in hexadecimal, worked out from the ISA's definitions.
const knownResults = `
add.s16 7fff 1 8000
add.sat.s32 7fffffff 1 7fffffff
sub.sat.s32 80000000 1 80000000
sub.u64 0 1 ffffffffffffffff
mul.lo.s32 10001 10001 20001
mul.hi.s32 ffffffff 2 ffffffff
mul.hi.u32 ffffffff 2 1
mul.hi.s64 8000000000000000 ffffffffffffffff 0
mul.hi.u64 8000000000000000 6 3
mul.wide.s16 ffff 2 fffffffe
mul.wide.u32 ffffffff ffffffff fffffffe00000001
mad.wide.s32 ffffffff 4 100000000 fffffffc
mad.hi.u16 8000 4 1 3
div.s32 fffffff9 2 fffffffd
div.u32 fffffff9 2 7ffffffc
div.s64 8000000000000000 ffffffffffffffff 8000000000000000
rem.s16 fff9 2 ffff
min.s32 ffffffff 1 ffffffff
min.u32 ffffffff 1 1
max.s16 8000 1 1
abs.s32 80000000 80000000
abs.s16 fffe 2
neg.s64 1 ffffffffffffffff
dp4a.u32.s32 ff02 ff03 a ffffff11
shl.b32 1 20 0
shr.s32 80000000 40 ffffffff
shr.b16 8000 f 1
shf.l.wrap.b32 80000000 1 21 3
shf.r.clamp.b32 1 2 21 2
bfe.s32 f0 4 4 ffffffff
bfe.u32 f0000000 1e 8 3
bfe.s32 80000000 28 1 ffffffff
bfe.s64 ff 0 0 0
bfi.b32 0 ffffffff 84 fffff00f
prmt.b32 83828100 77665544 b541 ff554481
lop3.b32 f0 cc aa 36
popc.b64 ff00000001 9
clz.b32 0 20
brev.b32 1 80000000
bfind.s32 fffffff0 3
bfind.u32 0 ffffffff
bfind.shiftamt.u64 1 3f
cnot.b16 0 1
xor.pred 1 1 0
not.pred 0 1
selp.b32 5 6 0 6
mov.b64 100000002 200000001
mov.b32 1 2 20001
add.rn.f32 3f800000 33800000 3f800000
add.rp.f32 3f800000 1 3f800001
add.rz.f32 7f7fffff 7f7fffff 7f7fffff
add.rm.f32 3f800000 bf800000 80000000
add.rm.f32 0 0 0
add.rn.f32 80000000 80000000 80000000
sub.rn.f32 7f800000 7f800000 7fffffff
add.ftz.f32 80000001 80000000 80000000
add.sat.f32 7fffffff 0 0
mul.rp.f64 1 1 1
mul.rz.f64 7fefffffffffffff 4000000000000000 7fefffffffffffff
fma.rn.f32 3f800800 3f800800 1 3f801001
fma.rn.f32 3f800800 3f800800 0 3f801000
div.rz.f32 3f800000 40400000 3eaaaaaa
div.rn.f32 bf800000 0 ff800000
rcp.rn.f64 4000000000000000 3fe0000000000000
sqrt.rn.f32 80000000 80000000
min.f32 7fffffff 3f800000 3f800000
min.NaN.f32 3f800000 7fc00000 7fffffff
min.f32 0 80000000 80000000
max.f32 80000000 0 0
max.f64 8000000000000000 bff0000000000000 8000000000000000
max.bf16x2 bf803f80 4000 4000
copysign.f32 80000000 3f800000 bf800000
neg.f16x2 80000001 8001
add.f16 7bff 4c00 7c00
mul.f16 1 3800 0
mul.f16 3 3800 2
fma.rn.relu.bf16 bf80 3f80 0 0
ex2.approx.f32 40400000 41000000
ex2.approx.ftz.f32 c3020000 0
lg2.approx.f32 0 ff800000
rsqrt.approx.f32 40800000 3f000000
cos.approx.f32 0 3f800000
sin.approx.f32 7f800000 7fffffff
tanh.approx.f32 ff800000 bf800000
div.approx.f32 7f000000 7f000000 0
div.full.f32 7f000000 7f000000 3f800000
setp.lt.s32 ffffffff 0 1
setp.lo.u32 ffffffff 0 0
setp.ne.f32 7fffffff 0 0
setp.neu.f32 7fffffff 0 1
setp.eq.f16 8000 0 1
setp.gt.and.f32 0 3f800000 0 1
set.le.f32.s32 1 1 3f800000
set.le.u32.f32 0 0 ffffffff
testp.subnormal.f32 80000001 1
testp.normal.f32 0 1
testp.finite.f64 7ff0000000000000 0
cvt.s32.s8 80 ffffff80
cvt.u64.s32 ffffffff ffffffffffffffff
cvt.s64.u32 ffffffff ffffffff
cvt.s8.u32 180 ff80
cvt.u8.s32 ffffffff ff
cvt.sat.u8.s32 ffffffff 0
cvt.sat.s16.u32 ffffffff 7fff
cvt.rzi.s32.f32 7fffffff 0
cvt.rzi.s64.f32 7fffffff 8000000000000000
cvt.rzi.u32.f64 7ff8000000000000 80000000
cvt.rzi.s32.f32 4f000000 7fffffff
cvt.rzi.u64.f32 5f000000 8000000000000000
cvt.rzi.u8.f32 bf800000 0
cvt.rni.s32.f32 40200000 2
cvt.rmi.f32.f32 bf000000 bf800000
cvt.rn.f32.s64 20000020000001 5a000001
cvt.rz.f64.u64 ffffffffffffffff 43efffffffffffff
cvt.rm.f32.s32 feffffff cb800001
cvt.rn.f16.f32 477ff000 7c00
cvt.rz.f16.f32 477ff000 7bff
cvt.rn.f16.f64 3ff0020000000001 3c01
cvt.f32.f16 8001 b3800000
cvt.rn.bf16.f32 3f818000 3f82
cvt.rn.f16x2.f32 3f800000 40000000 3c004000
cvt.rna.tf32.f32 3f801000 3f802000
atom.global.inc.u32 5 5 0 0
atom.shared.dec.u32 0 7 0 7
atom.global.min.s32 1 ffffffff 0 ffffffff
atom.shared.cas.b64 1 1 9 9
atom.global.cas.b32 1 2 9 1
atom.global.add.f32 1 1 0 0
atom.shared.add.f32 1 1 0 2
ld.global.s8 8000000000 ffffffffffffff80
cp.async.ca.shared.global 1122334455667788 3 667788
redux.sync.add.u32 3 60`

func TestKnownResults(t *testing.T) {
	_, c := open(emulator.Config{})
	forms := isacheck.Forms()
	for line := range strings.SplitSeq(strings.TrimSpace(knownResults), "\n") {
		fields := strings.Fields(line)
		i := slices.IndexFunc(forms, func(f isacheck.Form) bool { return f.Name == fields[0] })
		if i < 0 || len(fields) != len(forms[i].Sources)+2 {
			t.Fatalf("no form fits %q", line)
		}
		var operands isacheck.Operands
		for j := range operands {
			operands[j] = slices.Repeat([]uint64{must(strconv.ParseUint(fields[min(j+1, len(fields)-1)], 16, 64))}, 32)
		}
		results, err := isacheck.Evaluate(c, forms[i:i+1], []isacheck.Operands{operands})
		check(t, err)
		if got := strconv.FormatUint(results[0][31], 16); got != fields[len(fields)-1] {
			t.Errorf("%s: got %s", line, got)
		}
	}
}

func TestWarpInstructions(t *testing.T) {
	const odd = "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 1;"
	const low = "and.b32 %r1, %t, 31; setp.lt.u32 %p0, %r1, 16; selp.b32 %r2, 0xffff, 0xffff0000, %p0;"
	for body, want := range map[string]func(t uint32) uint32{
		"shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;":     func(t uint32) uint32 { return t ^ 5 },
		"shfl.sync.idx.b32 %r0, %t, 11, 0x181f, -1;": func(t uint32) uint32 { return t&^7 + 3 },
		"shfl.sync.up.b32 %r0|%p0, %t, 3, 0x1000, -1; @!%p0 mov.b32 %r0, 99;": func(t uint32) uint32 {
			return map[bool]uint32{true: t - 3, false: 99}[t%16 >= 3]
		},
		"mov.b32 %r0, %t; shfl.sync.down.b32 %r0, %r0, 1, 31, -1;": func(t uint32) uint32 { return min(t+1, t|31) },
		odd + "vote.sync.ballot.b32 %r0, %p0, -1;":                 func(uint32) uint32 { return 0xaaaaaaaa },
		odd + "mov.b32 %r0, 0; @!%p0 activemask.b32 %r0;": func(t uint32) uint32 {
			return 0x55555555 * (1 - t%2)
		},
		low + "redux.sync.max.u32 %r0, %t, %r2;":                           func(t uint32) uint32 { return t | 15 },
		low + "vote.sync.all.pred %p1, %p0, %r2; selp.b32 %r0, 1, 0, %p1;": func(t uint32) uint32 { return 1 - t/16%2 },
		"mov.b32 %r0, %lanemask_le;":                                       func(t uint32) uint32 { return 2<<(t%32) - 1 },
		// The odd lanes reach the shuffle by way of code that lies after it.
		odd + `mov.b32 %r2, 0; @%p0 bra detour; back: shfl.sync.bfly.b32 %r0, %r2, 1, 31, -1; bra end;
			detour: mov.b32 %r2, %t; bra back; end:`: func(t uint32) uint32 { return (t + 1) * (1 - t%2) },
		// Threads that have exited do not hold up a barrier.
		odd + `st.shared.b32 [%s], %t; st.global.b32 [%out], 0; @%p0 ret; bar.sync 0;
			xor.b32 %r2, %t, 33; mov.b32 %r3, tile; mad.lo.u32 %r2, %r2, 4, %r3;
			ld.shared.b32 %r0, [%r2];`: func(t uint32) uint32 { return (t ^ 33) * (1 - t%2) },
		`cvt.u64.u32 %d0, %s; cvta.shared.u64 %d0, %d0; st.b32 [%d0], %t; ld.shared.b32 %r1, [%s];
			cvta.local.u64 %d1, stack; st.b32 [%d1+4], %r1;
			ld.local.b32 %r0, [stack+4];`: func(t uint32) uint32 { return t },
	} {
		got := make([]uint32, 64)
		call := oneshot.Call{Shape: oneshot.Linear(1, 64), Out: buffers(got)}
		check(t, run(kernel(body+" st.global.b32 [%out], %r0;"), "k", call))
		for thread, x := range got {
			if x != want(uint32(thread)) {
				t.Errorf("%s\nthread %d has %#x, want %#x", body, thread, x, want(uint32(thread)))
				break
			}
		}
	}
}
