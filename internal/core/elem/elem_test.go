package elem

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
)

// What each operation gives is checked through whole graphs, in the folder tests. These are the promises to callers.

func TestLoopsWorkInPlaceWithoutAllocating(t *testing.T) {
	for _, dt := range dtype.All() {
		source := make([]byte, 3*dt.Size())
		Cast(dt, dtype.I8)(source, Bytes([]int8{3, -2, 1}), nil, nil)
		check := func(name string, loop Loop) {
			apart, inPlace := make([]byte, len(source)), slices.Clone(source)
			allocations := testing.AllocsPerRun(1, func() { loop(apart, source, source, nil) })
			if loop(inPlace, inPlace, inPlace, nil); allocations > 0 || !bytes.Equal(apart, inPlace) {
				t.Errorf("%s on %v: %v allocations; %v in place, but %v apart", name, dt, allocations, inPlace, apart)
			}
		}
		for _, op := range UnaryOps() {
			if op.Accepts(dt) {
				check(op.String(), Unary(op, dt))
			}
		}
		for _, op := range BinaryOps() {
			if op.Accepts(dt) && !op.IsComparison() {
				check(op.String(), Binary(op, dt))
			}
		}
	}
}

func TestLosslessMeansThatEveryValueReturns(t *testing.T) {
	for _, from := range dtype.All() {
		values := []Scalar{Lowest(from), Highest(from)}
		for _, x := range []float64{-1, 0.1, 1 + 0x1p-9, 1e-30, 255, 257, 2049, 1e10, 1<<24 + 1} {
			values = append(values, ScalarOf(x).Cast(from))
		}
		values = append(values, ScalarOf(int64(1<<53+1)).Cast(from))
		for _, to := range dtype.All() {
			changes := func(x Scalar) bool { return x.Cast(to).Cast(from) != x || x.Cast(to).Float() != x.Float() }
			if lost := slices.ContainsFunc(values, changes); Lossless(to, from) == lost {
				t.Errorf("%v to %v: Lossless is %t", from, to, lost)
			}
		}
	}
}

func TestScalars(t *testing.T) {
	for want, s := range map[string]Scalar{
		"false": Lowest(dtype.Bool), "true": Highest(dtype.Bool), "-128": Lowest(dtype.I8), "0": Lowest(dtype.U16),
		"18446744073709551615": Highest(dtype.U64), "-Inf": Lowest(dtype.F16), "0.1": ScalarOf(float32(0.1)),
		"2147483647": ScalarOf(3e9).Cast(dtype.I32), "NaN": ScalarOf(math.NaN()).Cast(dtype.BF16),
	} {
		if s.String() != want || ScalarFrom(s.DType, s.Bytes()) != s {
			t.Errorf("got %v, want %s", s, want)
		}
	}
}

func TestCheckDivisorLooksAtWholeElements(t *testing.T) {
	for _, dt := range []dtype.Type{dtype.I8, dtype.U16, dtype.I32, dtype.U64} {
		data := make([]byte, 2*dt.Size())
		data[0] = 1
		withZero := CheckDivisor(dt, data)
		data[len(data)-1] = 1
		if without := CheckDivisor(dt, data); !errors.Is(withZero, ErrDivideByZero) || without != nil {
			t.Errorf("%v: got %v with a zero and %v without", dt, withZero, without)
		}
	}
}

func TestUnknownOperationsAcceptNothing(t *testing.T) {
	if UnaryOp(0).Accepts(dtype.F32) || BinaryOp(200).Accepts(dtype.F32) || ReduceOp(99).String() != "invalid(99)" {
		t.Error("an unknown operation passes for a known one")
	}
}
