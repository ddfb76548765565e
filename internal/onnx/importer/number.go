package importer

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

var zero, one, two = shape.Fixed(0), shape.Fixed(1), shape.Fixed(2)

// A number is one element that may depend on symbols: the fraction top/bottom. Integers have a bottom of 1, and
// bools are 0 or 1.
//
// Exporters also do arithmetic on sizes in floats, as in floor(h * 0.5) or ceil(w / 7). That is folded only where
// rounding cannot matter, given sizes that a float32 holds exactly: on fractions over a small power of two, and on
// one last division by an integer. Likewise, sizes are taken to fit an int32.
type number struct {
	top    shape.Size
	bottom int
}

const (
	maxBottom = 1 << 8
	// maxExactFloat is the end of the run of integers that a float32 holds.
	maxExactFloat = 1 << 24
)

func whole(s shape.Size) number { return number{s, 1} }

func numberOf(s elem.Scalar) (x number, exact bool) {
	if !s.DType.IsFloat() {
		return whole(shape.Fixed(toInt(s.Int()))), s.Int() >= 0 || !s.DType.IsUnsigned()
	}
	return fractionOf(s.Float())
}

func fractionOf(f float64) (x number, exact bool) {
	for bottom := 1; bottom <= maxBottom; bottom *= 2 {
		if top := f * float64(bottom); top == math.Trunc(top) && math.Abs(top) <= maxExactFloat {
			return number{shape.Fixed(int(top)), bottom}, true
		}
	}
	return number{}, false
}

// isExact reports whether a float would hold x without rounding.
func (x number) isExact() bool { return x.bottom <= maxBottom && x.bottom&(x.bottom-1) == 0 }

// isHuge reports whether arithmetic on x might wrap, which that on sizes does not.
func (x number) isHuge() bool {
	n, _ := x.top.Int()
	return max(n, -n) >= math.MaxInt32
}

func (x number) negated() number { return number{zero.Sub(x.top), x.bottom} }

func (x number) floor() shape.Size { return x.top.Div(shape.Fixed(x.bottom)) }

// common returns the tops of x and y over one bottom.
func common(x, y number) (a, b shape.Size, bottom int) {
	bottom = max(x.bottom, y.bottom)
	return x.top.Mul(shape.Fixed(bottom / x.bottom)), y.top.Mul(shape.Fixed(bottom / y.bottom)), bottom
}

func (f *folder) atLeast(a, b shape.Size) bool {
	return a.AtLeast(b) || f.axisSizes[a] && zero.AtLeast(b)
}

// less returns 1 where a < b, and otherwise 0.
func (f *folder) less(a, b shape.Size) shape.Size {
	switch {
	case f.atLeast(a, b):
		return zero
	case f.atLeast(b, a.Add(one)):
		return one
	}
	return b.Sub(a).Max(zero).Min(one)
}

func (f *folder) differ(a, b shape.Size) shape.Size { return f.less(a, b).Max(f.less(b, a)) }

// truncate returns a/b rounded towards zero. The sign of b must be known.
func (f *folder) truncate(a, b shape.Size) (shape.Size, bool) {
	if shape.Fixed(-1).AtLeast(b) {
		a, b = zero.Sub(a), zero.Sub(b)
	}
	if b == zero || !f.atLeast(b, zero) {
		return zero, false
	}
	if f.atLeast(a, zero) {
		return a.Div(b), true
	}
	return a.Max(zero).Div(b).Sub(zero.Sub(a).Max(zero).Div(b)), true
}

func (f *folder) cast(to dtype.Type, x number) (number, bool) {
	switch to {
	case dtype.Bool:
		return whole(f.differ(x.top, zero)), true
	case dtype.I32, dtype.I64:
		if x.bottom == 1 {
			return x, to == dtype.I64 || !x.isHuge()
		}
		top, ok := f.truncate(x.top, shape.Fixed(x.bottom))
		return whole(top), ok
	case dtype.F32, dtype.F64:
		return x, !x.isHuge()
	}
	return x, false
}

func (f *folder) unary(op elem.UnaryOp, t dtype.Type, x number) (number, bool) {
	switch op {
	case elem.Neg:
		return x.negated(), !x.isHuge()
	case elem.Abs:
		return number{x.top.Max(x.negated().top), x.bottom}, !x.isHuge()
	case elem.Floor:
		return whole(x.floor()), true
	case elem.Ceil:
		return whole(x.top.Add(shape.Fixed(x.bottom - 1)).Div(shape.Fixed(x.bottom))), true
	case elem.Not:
		return whole(one.Sub(x.top)), t == dtype.Bool
	}
	return x, false
}

func choose(condition, x, y number) (number, bool) {
	switch condition.top {
	case one:
		return x, true
	case zero:
		return y, true
	}
	a, b, bottom := common(x, y)
	return number{b.Add(a.Sub(b).Mul(condition.top)), bottom}, x.isExact() && y.isExact() && !x.isHuge() && !y.isHuge()
}

func (f *folder) binary(op elem.BinaryOp, t dtype.Type, x, y number) (number, bool) {
	if !x.isExact() || !y.isExact() {
		return x, false
	}
	a, b, bottom := common(x, y)
	switch op {
	case elem.Min:
		return number{a.Min(b), bottom}, true
	case elem.Max:
		return number{a.Max(b), bottom}, true
	case elem.And:
		return whole(a.Min(b)), t == dtype.Bool
	case elem.Or:
		return whole(a.Max(b)), t == dtype.Bool
	case elem.Xor:
		return whole(f.differ(a, b)), t == dtype.Bool
	}
	if x.isHuge() || y.isHuge() {
		return x, false
	}
	if op.IsComparison() {
		return whole(f.compare(op, a, b)), true
	}
	return f.arithmetic(op, t, x, y)
}

func (f *folder) compare(op elem.BinaryOp, a, b shape.Size) shape.Size {
	switch op {
	case elem.Equal:
		return one.Sub(f.differ(a, b))
	case elem.NotEqual:
		return f.differ(a, b)
	case elem.Less:
		return f.less(a, b)
	case elem.Greater:
		return f.less(b, a)
	case elem.LessEqual:
		return one.Sub(f.less(b, a))
	}
	return one.Sub(f.less(a, b))
}

func (f *folder) arithmetic(op elem.BinaryOp, t dtype.Type, x, y number) (number, bool) {
	switch a, b, bottom := common(x, y); {
	case op == elem.Add:
		return number{a.Add(b), bottom}, true
	case op == elem.Sub:
		return number{a.Sub(b), bottom}, true
	case op == elem.Mul:
		product := number{x.top.Mul(y.top), x.bottom * y.bottom}
		return product, product.isExact()
	case op == elem.Pow:
		return number{x.top.Mul(x.top), 1}, y == whole(two) && x.bottom == 1
	case op == elem.Div && t.IsFloat():
		divisor, fixed := b.Int()
		return number{a, divisor}, fixed && divisor > 0
	case op == elem.Div:
		quotient, ok := f.truncate(a, b)
		return whole(quotient), ok
	case op == elem.Rem:
		quotient, ok := f.truncate(a, b)
		return number{a.Sub(quotient.Mul(b)), bottom}, ok
	case op == elem.Mod:
		return number{a.Mod(b), bottom}, b != zero
	}
	return x, false
}
