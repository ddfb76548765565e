package simd

import (
	"math"
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// The portable loops compute transcendental functions in float64 and round once. The assembly's worst errors, in
// units in the last place (ULP) of the true result, are below; internal/gen/maths.go gives each method.
//
//	exp, log         1.5 ULP
//	tanh, erf        2.5 ULP
//	sigmoid          3 ULP
//	softplus         4 ULP
//	mish             6 ULP, or 1e-42
//	silu             5 ULP, or 2e-8 (in the tail below 0, where the result is small)
//	gelu, gelu_tanh  4 ULP, or 3e-7 (likewise)
//
// All others are exact or correctly rounded.

// A vectorFunc is an assembly loop over n elements. If an operand is narrower than 4 bytes, see Set.anyCount.
type vectorFunc func(dst, a, b, c *byte, n int, p, q float32) float32

// A signature is the bytes in an element of the result and of each operand, with 0 for one that is absent.
type signature struct{ dst, a, b, c int }

// accelerate returns the assembly loop of the given name if s has one, and otherwise its twin.
func (s *Set) accelerate(name string, widths signature, p, q float32, twin elem.Loop) elem.Loop {
	kernel := s.elementwise[name]
	if kernel == nil {
		return twin
	}
	whole := -1 // masks the count down to what the kernel can do
	if (widths.dst < 4 || widths.a < 4) && !s.anyCount {
		whole = -8
	}
	shift := widths.dst / 2 // the width is 1, 2 or 4
	return func(dst, a, b, c []byte) {
		n := len(dst) >> shift & whole
		restA, restB, restC := a[n*widths.a:], b[n*widths.b:], c[n*widths.c:]
		kernel(unsafe.SliceData(dst), unsafe.SliceData(a), unsafe.SliceData(b), unsafe.SliceData(c), n, p, q)
		if rest := dst[n<<shift:]; len(rest) > 0 {
			twin(rest, restA, restB, restC)
		}
	}
}

// Loop returns the loop for an operation whose last operand is of type t. An activation must be on float32.
func (s *Set) Loop(op ir.Elementwise, t dtype.Type) elem.Loop {
	name, widths := op.String(), signature{dst: 4, a: 4}
	var twin elem.Loop
	switch op := op.(type) {
	case ir.Unary:
		twin = elem.Unary(op.Op, t)
	case ir.Binary:
		twin, widths.b = elem.Binary(op.Op, t), 4
		if op.Op.IsComparison() {
			widths.dst = 1
		}
	case ir.Activation:
		twin = activation(op)
	case ir.Cast:
		widths = signature{dst: op.To.Size(), a: t.Size()}
		if op.To == dtype.I16 { // the kernels take two at a time
			widths = signature{dst: 4, a: 2 * t.Size()}
		}
		return s.accelerate(t.String()+"_to_"+op.To.String(), widths, 0, 0, elem.Cast(op.To, t))
	case ir.Select:
		twin, widths = elem.Select(t), signature{4, 1, 4, 4}
	default:
		return elem.Copy
	}
	if t != dtype.F32 {
		name += "_" + t.String()
	}
	return s.accelerate(name, widths, 0, 0, twin)
}

func activation(op ir.Activation) elem.Loop {
	return elem.Map1(func(narrow float32) float32 {
		switch x := float64(narrow); op {
		case ir.Gelu:
			return float32(x / 2 * math.Erfc(-x/math.Sqrt2))
		case ir.GeluTanh:
			return float32(x / (1 + math.Exp(-2*math.Sqrt(2/math.Pi)*(x+ir.GeluCubic*x*x*x))))
		default:
			return float32(x / (1 + math.Exp(-x)))
		}
	})
}

// MulAdd returns the float32 loop a*b + c. It rounds the product, as the two steps that it stands for do:
// unrounded, 3 * (1/3) - 1 would not be 0.
func (s *Set) MulAdd() elem.Loop {
	return s.accelerate("mul_add", signature{4, 4, 4, 4}, 0, 0, func(dst, a, b, c []byte) {
		out, x, y, z := floats(dst), floats(a), floats(b), floats(c)
		for i := range out {
			out[i] = float32(x[i]*y[i]) + z[i] // the conversion keeps the compiler from fusing them
		}
	})
}

// Clamp returns the float32 loop min(max(a, lo), hi). The bounds must not be NaN.
func (s *Set) Clamp(lo, hi float32) elem.Loop {
	return s.accelerate("clamp", signature{dst: 4, a: 4}, lo, hi, func(dst, a, _, _ []byte) {
		out, x := floats(dst), floats(a)
		for i := range out {
			out[i] = elem.Lesser(elem.Larger(x[i], lo), hi)
		}
	})
}

// HardGate returns the float32 loop a * min(max(a*b + shift, 0), limit), times c or else divided by it, which covers
// every spelling of hard swish. Each step rounds. The limit must not be NaN.
func (s *Set) HardGate(shift, limit float32, divides bool) elem.Loop {
	name := "hard_gate"
	if divides {
		name = "hard_gate_over"
	}
	return s.accelerate(name, signature{4, 4, 4, 4}, shift, limit, func(dst, a, b, c []byte) {
		out, x, slope, scale := floats(dst), floats(a), floats(b), floats(c)
		for i := range out {
			gated := x[i] * elem.Lesser(elem.Larger(float32(x[i]*slope[i])+shift, 0), limit)
			if divides {
				out[i] = gated / scale[i]
			} else {
				out[i] = gated * scale[i]
			}
		}
	})
}
