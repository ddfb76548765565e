package simd

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// The portable loops compute transcendental functions in float64 and round once. The assembly's worst errors, in
// units in the last place (ULP) of the true result, are below; internal/gen/maths.go gives each method.
//
//	pow              0.51 ULP
//	exp, log         1.5 ULP
//	sin, cos, atan   2.5 ULP
//	tanh, erf        2.5 ULP
//	sigmoid          3 ULP
//	softplus         4 ULP
//	mish             6 ULP, or 1e-42
//	silu             5 ULP, or 2e-8 (in the tail below 0, where the result is small)
//	gelu, gelu_tanh  4 ULP, or 3e-7 (likewise)
//
// On float64, exp, log, sigmoid and tanh are within 4 ULP of the portable loops. All others are exact or correctly rounded.

// A vectorFunc is an assembly loop over n elements. See [Set.multiple] for the n that it takes.
type vectorFunc func(dst, a, b, c *byte, n int, p, q float32) float32

// A signature is the bytes in an element of the result and of each operand, with 0 for one that is absent.
type signature struct{ dst, a, b, c int }

// multiple returns what the count of a kernel must be a multiple of.
func (s *Set) multiple(widths signature) int {
	switch {
	case max(widths.dst, widths.a) == 8:
		return 16
	case min(widths.dst, widths.a) < 4 && !s.anyCount:
		return 8
	}
	return 1
}

// accelerate returns the assembly loop of the given name if s has one, and otherwise its twin.
func (s *Set) accelerate(name string, widths signature, p, q float32, twin elem.Loop) elem.Loop {
	kernel := s.elementwise[name]
	if kernel == nil {
		return twin
	}
	whole, shift := -s.multiple(widths), bits.TrailingZeros(uint(widths.dst))
	loop := func(dst, a, b, c []byte) {
		n := len(dst) >> shift & whole
		restA, restB, restC := a[n*widths.a:], b[n*widths.b:], c[n*widths.c:]
		kernel(unsafe.SliceData(dst), unsafe.SliceData(a), unsafe.SliceData(b), unsafe.SliceData(c), n, p, q)
		if rest := dst[n<<shift:]; len(rest) > 0 {
			twin(rest, restA, restB, restC)
		}
	}
	if beyond := s.elementwise["beyond_"+name]; beyond != nil {
		return withinDomain(loop, twin, beyond, widths.b)
	}
	return loop
}

// withinDomain leaves to the twin just those float32s that the assembly does not take, so that no result depends on its
// neighbours. beyond counts them.
func withinDomain(loop, twin elem.Loop, beyond vectorFunc, bWidth int) (split elem.Loop) {
	split = func(dst, a, b, _ []byte) {
		n := len(dst) / 4
		_, _ = a[4*n:], b[bWidth*n:]
		switch int(beyond(nil, unsafe.SliceData(a), unsafe.SliceData(b), nil, n, 0, 0)) {
		case 0:
			loop(dst, a, b, nil)
		case n:
			twin(dst, a, b, nil)
		default:
			split(dst[:n/2*4], a, b, nil)
			split(dst[n/2*4:], a[n/2*4:], b[n/2*bWidth:], nil)
		}
	}
	return split
}

// Loop returns the loop for an operation whose last operand is of type t. An activation must be on float32.
func (s *Set) Loop(op ir.Elementwise, t dtype.Type) elem.Loop {
	// Where all elements are of one width, a kernel counts words.
	name, widths := op.String(), signature{dst: 4, a: 4}
	if t != dtype.F32 {
		name += "_" + t.String()
	}
	var twin elem.Loop
	switch op := op.(type) {
	case ir.Unary:
		if twin = elem.Unary(op.Op, t); op.Op == elem.Not && t != dtype.Bool {
			name = "not_bits"
		}
	case ir.Binary:
		twin, widths.b = elem.Binary(op.Op, t), 4
		if op.Op.IsComparison() {
			widths = signature{dst: 1, a: t.Size(), b: t.Size()}
		} else if op.Op == elem.And || op.Op == elem.Or || op.Op == elem.Xor {
			name = op.String() + "_bits"
		}
	case ir.Activation:
		twin = activation(op)
	case ir.Cast:
		name, twin, widths = t.String()+"_to_"+op.To.String(), elem.Cast(op.To, t), signature{dst: op.To.Size(), a: t.Size()}
		if op.To == dtype.I16 { // the kernels take two at a time
			widths = signature{dst: 4, a: 2 * t.Size()}
		}
	case ir.Select:
		name, twin = map[int]string{1: "select_bytes", 4: "select", 8: "select_wide"}[t.Size()], elem.Select(t)
		if widths = (signature{t.Size(), 1, t.Size(), t.Size()}); t.Size() == 1 {
			widths = signature{4, 4, 4, 4}
		}
	default:
		return elem.Copy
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

// MarkEqual stores a position among the int32s in where, beside each float32 of x that is NaN or equals the best.
func (s *Set) MarkEqual(where, x, best []byte, position int32) {
	marks, values, wanted := elem.As[int32](where), floats(x[:len(where)]), floats(best[:len(where)])
	if s.markEqual != nil && len(marks) > 0 {
		s.markEqual(&where[0], &x[0], &best[0], &where[0], len(marks), math.Float32frombits(uint32(position)), 0)
		return
	}
	for i, v := range values {
		if v == wanted[i] || v != v {
			marks[i] = position
		}
	}
}

// AddOrHide returns the float32 loop a + b, which gives just b where that is no more than the limit.
func (s *Set) AddOrHide(limit float32) elem.Loop {
	return s.accelerate("add_or_hide", signature{dst: 4, a: 4, b: 4}, limit, 0, func(dst, a, b, _ []byte) {
		out, x, mask := floats(dst), floats(a), floats(b)
		for i := range out {
			if mask[i] <= limit {
				out[i] = mask[i]
			} else {
				out[i] = x[i] + mask[i]
			}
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

// Dequantize returns the loop (a - zero) * scale, from a type of bytes to float32.
func (s *Set) Dequantize(from dtype.Type, zero, scale float32) elem.Loop {
	cast := elem.Cast(dtype.F32, from)
	return s.accelerate("dequantize_"+from.String(), signature{dst: 4, a: 1}, zero, scale, func(dst, a, _, _ []byte) {
		cast(dst, a, nil, nil)
		for i, out := 0, floats(dst); i < len(out); i++ {
			out[i] = (out[i] - zero) * scale
		}
	})
}

// Centre stores x - zero.
func (s *Set) Centre(dst []float32, x []byte, zero uint8) {
	x, done := x[:len(dst)], 0
	if s.dequantize != nil && len(x) > 0 {
		done = len(x) & -s.multiple(signature{dst: 4, a: 1})
		s.dequantize(&elem.Bytes(dst)[0], &x[0], nil, nil, done, float32(zero), 1)
	}
	for i := done; i < len(x); i++ {
		dst[i] = float32(x[i]) - float32(zero)
	}
}

// Quantize returns the loop round(a/b) + c, from float32 to a type of bytes.
func (s *Set) Quantize(to dtype.Type) elem.Loop {
	lo, hi := elem.Lowest(to).Float(), elem.Highest(to).Float()
	return s.accelerate("quantize_"+to.String(), signature{1, 4, 4, 4}, 0, 0, func(dst, a, b, c []byte) {
		x, scale, zero := floats(a), floats(b), floats(c)
		for i := range dst {
			y := float32(math.RoundToEven(float64(x[i]/scale[i]))) + zero[i]
			if dst[i] = 0; y == y {
				dst[i] = byte(int(min(max(float64(y), lo), hi)))
			}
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
