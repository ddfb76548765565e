package calc

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels/ptx/asm"
)

var floatUnary = map[elem.UnaryOp]func(asm.Value) asm.Value{
	elem.Abs:        asm.Value.Abs,
	elem.Neg:        asm.Value.Neg,
	elem.Sin:        func(x asm.Value) asm.Value { return sine(x, 0) },
	elem.Cos:        func(x asm.Value) asm.Value { return sine(x, 1) },
	elem.Atan:       atan,
	elem.Exp:        Exp,
	elem.Log:        Log,
	elem.Sqrt:       Sqrt,
	elem.Reciprocal: func(x asm.Value) asm.Value { return x.Apply("rcp.rn") },
	elem.Sigmoid:    sigmoid,
	elem.Tanh:       tanh,
	elem.Erf:        erf,
	elem.Mish:       mish,
	elem.Softplus:   softplus,
	elem.Floor:      func(x asm.Value) asm.Value { return x.Round("rmi") },
	elem.Ceil:       func(x asm.Value) asm.Value { return x.Round("rpi") },
	elem.Round:      func(x asm.Value) asm.Value { return x.Round("rni") },
}

// Unary applies op to an element of type t.
func Unary(op elem.UnaryOp, t dtype.Type, x asm.Value) asm.Value {
	x = x.InRegister()
	switch {
	case t == dtype.Bool:
		return x.Xor(1)
	case t.IsFloat() && floatUnary[op] != nil:
		return Narrow(t, floatUnary[op](Widen(t, x)))
	case op == elem.Abs:
		return wrap(t, magnitude(x))
	case op == elem.Neg:
		return wrap(t, x.Neg())
	case op != elem.Not:
		ir.Failf("the CUDA runtime has no code for %v on %v", op, t)
	}
	return wrap(t, x.Not())
}

// Activation applies op to an element of type t.
func Activation(op ir.Activation, t dtype.Type, x asm.Value) asm.Value {
	x = Widen(t, x.InRegister())
	var gate asm.Value
	switch op {
	case ir.Gelu:
		gate = erf(x.Mul(1/math.Sqrt2)).MulAdd(0.5, 0.5)
	case ir.GeluTanh: // (1 + tanh(y))/2 is sigmoid(2y)
		gate = sigmoid(x.Mul(x).MulAdd(ir.GeluCubic, 1).Mul(x).Mul(2 * math.Sqrt(2/math.Pi)))
	case ir.Silu:
		gate = sigmoid(x)
	default:
		ir.Failf("the CUDA runtime has no code for %v", op)
	}
	return Narrow(t, x.Mul(gate))
}

var comparisons = map[elem.BinaryOp]func(asm.Value, any) asm.Value{
	elem.Equal: asm.Value.Eq, elem.NotEqual: asm.Value.Ne, elem.Less: asm.Value.Lt,
	elem.LessEqual: asm.Value.Le, elem.Greater: asm.Value.Gt, elem.GreaterEqual: asm.Value.Ge,
}

// Binary applies op to two elements of type t. An integer division by zero gives some value; the caller reports it.
func Binary(op elem.BinaryOp, t dtype.Type, x, y asm.Value) asm.Value {
	x, y = Widen(t, x.InRegister()), Widen(t, y)
	if op.IsComparison() {
		return boolOf(comparisons[op](x, y))
	}
	return Narrow(t, Arithmetic(op, x, y))
}

// Arithmetic applies an operation that is not a comparison, in the type of its operands' registers.
func Arithmetic(op elem.BinaryOp, x, y asm.Value) asm.Value {
	isFloat := x.Type.IsFloat()
	switch {
	case op == elem.Add:
		return x.Add(y)
	case op == elem.Sub:
		return x.Sub(y)
	case op == elem.Mul:
		return x.Mul(y)
	case op == elem.Min:
		return x.Le(y).Or(x.IsNaN()).Select(x, y)
	case op == elem.Max:
		return x.Ge(y).Or(x.IsNaN()).Select(x, y)
	case op == elem.Div && isFloat:
		return x.Div(y)
	case op == elem.Div:
		return Quotient(x, y)
	case op == elem.Rem:
		return remainder(x, y)
	case op == elem.Mod:
		return modulus(x, y)
	case op == elem.Pow && isFloat:
		return floatPower(x, y)
	case op == elem.Pow:
		return integerPower(x, y)
	case op == elem.And:
		return x.And(y)
	case op == elem.Or:
		return x.Or(y)
	case op != elem.Xor:
		ir.Failf("the CUDA runtime has no code for %v", op)
	}
	return x.Xor(y)
}

// magnitude returns an integer's absolute value as an unsigned one, in which that of the lowest fits.
func magnitude(x asm.Value) asm.Value {
	if !x.Type.IsSigned() {
		return x
	}
	return x.Lt(0).Select(x.Neg(), x).As(x.Type.Unsigned())
}

// Quotient divides integers, truncating. It takes a divisor of zero for one.
func Quotient(x, y asm.Value) asm.Value {
	q := magnitude(x).Div(magnitude(y).Max(1)).As(x.Type)
	if !x.Type.IsSigned() {
		return q
	}
	return x.Xor(y).Lt(0).Select(q.Neg(), q)
}

func remainder(x, y asm.Value) asm.Value {
	if !x.Type.IsFloat() {
		return x.Sub(Quotient(x, y).Mul(y))
	}
	// This is long division in base two, in which every subtraction is exact.
	b, divisor := x.Builder(), y.Abs()
	r := b.Var(x.Abs().Lt(math.Inf(1)).And(divisor.Gt(0)).Select(x.Abs(), math.NaN()))
	b.If(r.Ge(divisor), func() {
		multiple := b.Var(divisor)
		b.While(func() asm.Value { return multiple.Mul(2).Le(r) }, func() { multiple.Set(multiple.Mul(2)) })
		b.While(func() asm.Value { return r.Ge(divisor) }, func() {
			r.Set(r.Ge(multiple).Select(r.Sub(multiple), r))
			multiple.Set(multiple.Mul(0.5))
		})
	})
	return withSign(r, x)
}

func modulus(x, y asm.Value) asm.Value {
	r := remainder(x, y)
	if !x.Type.IsFloat() && !x.Type.IsSigned() {
		return r
	}
	r = r.Ne(0).And(r.Lt(0).Xor(y.Lt(0))).Select(r.Add(y), r)
	if x.Type.IsFloat() {
		return withSign(r, y) // only a zero can lack it
	}
	return r
}

// bySquaring returns base to the power of an unsigned integer.
func bySquaring(base, power asm.Value) asm.Value {
	b := base.Builder()
	result, base, power := b.Var(base.Like(1)), b.Var(base), b.Var(power)
	b.While(func() asm.Value { return power.Ne(0) }, func() {
		result.Set(power.And(1).Ne(0).Select(result.Mul(base), result))
		base.Set(base.Mul(base))
		power.Set(power.Shr(1))
	})
	return result
}

func integerPower(base, power asm.Value) asm.Value {
	if !base.Type.IsSigned() {
		return bySquaring(base, power)
	}
	negative := power.Lt(0)
	result := bySquaring(base, negative.Select(power.And(1), power).As(power.Type.Unsigned()))
	return negative.And(magnitude(base).Ne(1)).Select(base.Like(0), result)
}

// floatPower works in f64, as exp(y*log(x)), whose relative error is at most 2e-13. It multiplies out small whole
// powers and takes square roots, so that a result which can be exact is.
func floatPower(x, y asm.Value) asm.Value {
	if y == y.Like(2) {
		return x.Mul(x)
	}
	const mostMultiplied = 1024
	b, t := x.Builder(), x.Type
	x, y = x.To(asm.F64), y.To(asm.F64)
	base, whole := x.Abs(), y.Round("rzi").Eq(y)
	result := b.Var(x.Like(0))
	b.If(whole.And(y.Abs().Le(mostMultiplied)), func() { result.Set(bySquaring(base, y.Abs().To(asm.U32))) })
	b.IfElse(result.Ge(0x1p-1022).And(result.Le(math.MaxFloat64)),
		func() { b.If(y.Lt(0), func() { result.Set(result.Apply("rcp.rn")) }) },
		func() { result.Set(y.Eq(0.5).Select(Sqrt(base), Exp(y.Mul(Log(base))))) })
	odd := whole.And(y.Mul(0.5).Round("rzi").Ne(y.Mul(0.5)))
	result = base.Eq(1).And(whole.Or(x.Gt(0))).Select(x.Like(1), result)
	result = odd.Select(withSign(result, x), result)
	undefined := x.Lt(0).And(x.Gt(math.Inf(-1))).And(whole.Not())
	return undefined.Select(x.Like(math.NaN()), result).To(t)
}
