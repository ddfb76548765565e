package cpu

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// floatLoops are for the kernels that are a few elementwise steps on f32.
type floatLoops struct {
	add, sub, mul, div, larger, mulAdd elem.Loop
	exp, log, sqrt, sigmoid, tanh      elem.Loop
}

func (p *program) floatLoops() floatLoops {
	binary := func(op elem.BinaryOp) elem.Loop { return p.simd.Loop(ir.Binary{Op: op}, dtype.F32) }
	unary := func(op elem.UnaryOp) elem.Loop { return p.simd.Loop(ir.Unary{Op: op}, dtype.F32) }
	return floatLoops{
		add: binary(elem.Add), sub: binary(elem.Sub), mul: binary(elem.Mul), div: binary(elem.Div), larger: binary(elem.Max),
		mulAdd: p.simd.MulAdd(),
		exp:    unary(elem.Exp), log: unary(elem.Log), sqrt: unary(elem.Sqrt), sigmoid: unary(elem.Sigmoid), tanh: unary(elem.Tanh),
	}
}
