#include "textflag.h"

// func fmaAVX2(d, a, b, c *Row)
TEXT ·fmaAVX2(SB), NOSPLIT, $0-32
	MOVQ     d+0(FP), DI
	MOVQ     a+8(FP), AX
	MOVQ     b+16(FP), BX
	MOVQ     c+24(FP), CX
	VPCMPEQD Y4, Y4, Y4
	VPSRLQ   $33, Y4, Y5 // the GPU's NaN
	VPSRLQ   $32, Y4, Y4 // a lane's low half: the high one might look subnormal, which is slow
	XORQ     SI, SI

loop:
	VPAND       (AX)(SI*1), Y4, Y0
	VPAND       (BX)(SI*1), Y4, Y1
	VPAND       (CX)(SI*1), Y4, Y2
	VFMADD231PS Y0, Y1, Y2
	VCMPPS      $3, Y2, Y2, Y3 // unordered
	VBLENDVPS   Y3, Y5, Y2, Y2
	VMOVDQU     Y2, (DI)(SI*1)
	ADDQ        $32, SI
	CMPQ        SI, $256
	JB          loop
	VZEROUPPER
	RET
