package dtype_test

import (
	"fmt"
	"math"
	"testing"
	"unsafe"

	"github.com/kn/kn/dtype"
)

func describe[T dtype.Element]() string {
	var zero T
	t := dtype.Of[T]()
	return fmt.Sprint(t, " ", t.Size() == int(unsafe.Sizeof(zero)), t.IsInt(), t.IsUnsigned(), t.IsFloat())
}

func TestTypes(t *testing.T) {
	const signed, unsigned, float = " true true false false", " true true true false", " true false false true"
	descriptions := map[string]string{
		describe[bool](): "bool true false false false",
		describe[int8](): "i8" + signed, describe[int16](): "i16" + signed,
		describe[int32](): "i32" + signed, describe[int64](): "i64" + signed,
		describe[uint8](): "u8" + unsigned, describe[uint16](): "u16" + unsigned,
		describe[uint32](): "u32" + unsigned, describe[uint64](): "u64" + unsigned,
		describe[dtype.Float16](): "f16" + float, describe[dtype.BFloat16](): "bf16" + float,
		describe[float32](): "f32" + float, describe[float64](): "f64" + float,
	}
	if len(descriptions) != len(dtype.All()) {
		t.Errorf("there are %d Go types for %v", len(descriptions), dtype.All())
	}
	for got, want := range descriptions {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, bad := range []dtype.Type{0, 200} {
		if bad.Valid() || bad.Size() != 0 || bad.IsInt() || bad.IsFloat() ||
			bad.String() != fmt.Sprintf("dtype(%d)", uint8(bad)) {
			t.Errorf("%v passes for a type", bad)
		}
	}
}

func TestEveryHalfFloat(t *testing.T) {
	testFormat(t, 10, 15, dtype.ToFloat16)
	testFormat(t, 7, 127, dtype.ToBFloat16)
}

// testFormat holds each finite number to IEEE 754's formula, and checks rounding on both sides of each tie.
func testFormat[H interface {
	~uint16
	Float32() float32
}](t *testing.T, fractionBits, bias int, narrow func(float64) H) {
	decode := func(bits H) float64 {
		exponent, fraction := int(bits)>>fractionBits, int(bits)%(1<<fractionBits)
		if exponent > 0 {
			fraction += 1 << fractionBits
		}
		return math.Ldexp(float64(fraction), max(exponent, 1)-bias-fractionBits)
	}
	rounds := func(x float64, want H) {
		if got, negated := narrow(x), narrow(-x); got != want || negated != want|0x8000 {
			t.Fatalf("±%x gives %#x and %#x, want %#x", x, uint16(got), uint16(negated), uint16(want))
		}
	}
	infinity := H((2*bias + 1) << fractionBits)
	for bits := range infinity {
		x, tie := decode(bits), (decode(bits)+decode(bits+1))/2
		if float64(bits.Float32()) != x || math.Float32bits((bits|0x8000).Float32()) != math.Float32bits(float32(-x)) {
			t.Fatalf("%#x is %v, want %v", uint16(bits), bits.Float32(), x)
		}
		rounds(x, bits)
		rounds(math.Nextafter(tie, 0), bits)
		rounds(tie, bits+bits%2)
		rounds(math.Nextafter(tie, math.Inf(1)), bits+1)
	}
	rounds(math.SmallestNonzeroFloat64, 0)
	rounds(math.MaxFloat64, infinity)
	rounds(float64(infinity.Float32()), infinity)
	for bits := infinity + 1; bits < 0x8000; bits++ {
		if x := float64(bits.Float32()); !math.IsNaN(x) || !math.IsNaN(float64(narrow(x).Float32())) {
			t.Fatalf("the NaN %#x does not stay one", uint16(bits))
		}
	}
}

func Example() {
	fmt.Println(dtype.Of[dtype.Float16](), dtype.F16.Size(), dtype.ToFloat16(math.Pi), dtype.ToBFloat16(257))
	// Output: f16 2 3.1406 256
}
