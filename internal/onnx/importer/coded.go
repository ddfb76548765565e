package importer

import (
	"fmt"
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// A coded is a tensor of one of ONNX's small types, such as int4 or float8e4m3fn. The graph has its numbers in a wider
// type. Only the operators that ask for one take it.
type coded struct {
	coding  elem.Coding // 0 for an ordinary tensor, which never stays in this form
	numbers *ir.Value   // in the coding's carrier
	packed  *ir.Data    // the codes of a weight, or nil
}

func (c coded) String() string { return c.coding.String() + c.numbers.Shape.String() }

// value returns what a name stands for.
func (c coded) value() value {
	if c.coding == 0 {
		return c.numbers
	}
	return c
}

// typeName names the element type.
func (c coded) typeName() string {
	if c.coding == 0 {
		return c.numbers.DType.String()
	}
	return c.coding.String()
}

// asCoded takes an ordinary tensor too.
func asCoded(v value, what string) coded {
	if c, ok := v.(coded); ok {
		return c
	}
	return coded{numbers: asTensor(v, what)}
}

// anyTensor returns an input that must be given, and may be of a small type.
func (n *node) anyTensor(i int) coded { return asCoded(n.operand(i), fmt.Sprint("input ", i)) }

// anyWeight returns a tensor of the file, which may be of a small type. The numbers of that are made only if they are read.
func (im *importer) anyWeight(t *onnxpb.Tensor) value {
	stored := im.model.weights.of(t)
	if t.DType == dtype.String {
		return im.stringsOf(ir.Must(stored.Load()))
	} else if t.Coding == 0 {
		return im.Apply(ir.Constant{Data: stored})
	}
	coding, dims := t.Coding, t.CodedDims
	ir.Must(0, im.model.limits.CheckRank(len(dims)))
	numbers := im.derived(stored, "numbers", coding.Carrier(), dims, func(packed []byte) (array.Array, error) {
		return onnxpb.Decode(coding, packed, dims)
	})
	return coded{coding, numbers, stored}
}

// derived returns a constant that f makes from the bytes of another. The key names the derivation.
func (im *importer) derived(from *ir.Data, key string, t dtype.Type, dims []int, f func([]byte) (array.Array, error)) *ir.Value {
	data := ir.Defer(t, dims, func([]byte) (array.Array, error) {
		bytes, err := from.LoadBytes()
		if err != nil {
			return array.Array{}, err
		}
		return f(bytes)
	}, from)
	if _, isHeld := from.Held(); isHeld {
		data = ir.Hold(ir.Must(data.Load()))
	}
	return im.Apply(ir.Constant{Data: from.Share(key, data)})
}

// onNumbers lets an operator that only moves or counts elements take small types. The result has the coding of the
// first input if it is made of its elements.
func onNumbers(f func(n *node) *ir.Value, keepsCoding bool) lowering {
	return func(n *node) []value {
		first, isCoded := n.operand(0).(coded)
		for i, input := range n.inputs {
			if c, ok := input.(coded); ok && c.coding == first.coding {
				n.inputs[i] = c.numbers
			}
		}
		if isCoded && keepsCoding {
			return []value{coded{coding: first.coding, numbers: f(n)}}
		}
		return []value{f(n)}
	}
}

func moving(f func(n *node) *ir.Value) lowering    { return onNumbers(f, true) }
func measuring(f func(n *node) *ir.Value) lowering { return onNumbers(f, false) }

// attrZero returns 0 in the type that an attribute names. A default of 0 makes that required.
func (n *node) attrZero(name string, otherwise dtype.Type) coded {
	if c := onnxpb.DataType(n.attrInt(name, 0)).Coding(); c != 0 {
		return coded{coding: c, numbers: n.Number(c.Carrier(), 0)}
	}
	return coded{numbers: n.Const(ir.Must(array.New(n.attrType(name, otherwise))))}
}

// encode casts x to a small type. Integers wrap. The mode is for E8M0.
func (im *importer) encode(x *ir.Value, c elem.Coding, saturate bool, mode string) coded {
	x = im.StrictCast(x, x.DType)
	switch {
	case c == elem.E8M0:
		x = im.nearPowerOfTwo(im.Cast(x, dtype.F32), saturate, mode)
	case c.IsFloat():
		x = im.nearestFloat(im.Cast(x, dtype.F32), c, saturate)
	default:
		if x.DType.IsFloat() { // halves round away from 0
			x = im.wide(x)
			x = im.Add(x, im.withSignOf(x, im.Like(x, 0.5)))
		}
		lowest, _ := c.Range()
		steps := im.plus(im.Cast(x, dtype.I64), -lowest)
		x = im.Cast(im.plus(im.Binary(elem.And, steps, im.Like(steps, float64(int(1)<<c.Bits()-1))), lowest), c.Carrier())
	}
	return coded{coding: c, numbers: x}
}

// powerOfTwo clears the sign and the mantissa of f32 numbers, after it has added so much to their bits.
func (im *importer) powerOfTwo(x *ir.Value, added float64) *ir.Value {
	const exponentBits = 0x7f800000
	bits := im.plus(im.Apply(ir.BitCast{To: dtype.I32}, x), added)
	return im.Apply(ir.BitCast{To: dtype.F32}, im.Binary(elem.And, bits, im.Like(bits, exponentBits)))
}

// nearestFloat rounds f32 numbers to those of a coding, with halves to even.
func (im *importer) nearestFloat(x *ir.Value, c elem.Coding, saturate bool) *ir.Value {
	lowest, highest := c.Range()
	step := im.between(im.times(im.powerOfTwo(x, 0), math.Ldexp(1, -c.MantissaBits())), float64(c.Value(1)), highest)
	y := im.Mul(im.Unary(elem.Round, im.Div(x, step)), step)
	if c == elem.E4M3FNUZ || c == elem.E5M2FNUZ {
		y = im.Select(im.is(y, elem.Equal, 0), im.Like(y, 0), y)
	}
	beyond := im.Like(y, math.NaN())
	switch {
	case c == elem.E2M1: // it has no NaN
		return im.Select(im.Binary(elem.Equal, y, y), im.between(y, lowest, highest), im.Like(y, 0))
	case saturate:
		return im.between(y, lowest, highest)
	case c == elem.E5M2:
		beyond = im.times(y, math.Inf(1))
	}
	return im.Select(im.is(im.Unary(elem.Abs, y), elem.Greater, highest), beyond, y)
}

// nearPowerOfTwo rounds the magnitudes of f32 numbers to E8M0.
func (im *importer) nearPowerOfTwo(x *ir.Value, saturate bool, mode string) *ir.Value {
	lowest, highest := elem.E8M0.Range()
	x = im.Unary(elem.Abs, x)
	y := im.powerOfTwo(x, map[string]float64{"up": 1<<23 - 1, "down": 0, "nearest": 1 << 22}[mode])
	y = im.Select(im.is(x, elem.LessEqual, lowest), im.Like(x, lowest), im.between(y, lowest, highest))
	isNumber := im.Binary(elem.Equal, x, x)
	if !saturate {
		isNumber = im.Binary(elem.Equal, x, im.between(x, lowest, highest))
	}
	return im.Select(isNumber, y, im.Like(x, math.NaN()))
}
