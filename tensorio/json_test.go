package tensorio_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

func readJSON(text string, kind dtype.Type) (*tensor.Tensor, error) {
	got, _, err := tensorio.Read(strings.NewReader(text), tensorio.JSON, tensorio.WithType(kind))
	return got, err
}

func TestJSONFindsItsType(t *testing.T) {
	for text, want := range map[string]*tensor.Tensor{
		"16000":                                 tensor.Scalar[int64](16000),
		"True":                                  tensor.Scalar(true),
		"[[101,2023,102]]":                      ints(3, 101, 2023, 102),
		"\ufeff[\r\n\t[1],\r\n\t[2.0]\r\n]\r\n": floats(1, 1, 2),
		inUTF16("[[1e2]]"):                      floats(1, 100),
		`[[NaN, -Infinity, "Infinity"]]`:        floats(3, nan, math.Inf(-1), math.Inf(1)),
		`[1, 18446744073709551615]`:             tensor.Of([]uint64{1, math.MaxUint64}),
		`[["9007199254740993"]]`:                ints(1, 1<<53+1),
		"[[], []]":                              tensor.Zeros(dtype.F64, 2, 0),
		`{"": {"shape": [0, 3]}}`:               tensor.Zeros(dtype.F64, 0, 3),
	} {
		if got, err := readJSON(text, 0); !same(got, want) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestValuesTakeTheGivenType(t *testing.T) {
	for text, want := range map[string]*tensor.Tensor{
		"[-128, 127, true]": tensor.Of([]int8{-128, 127, 1}),
		"[255, -0, -0.0, 2.50e1, 100e-2, 0e99999999999]": tensor.Of([]uint8{255, 0, 0, 25, 1, 0}),
		"[-9223372036854775808, 9223372036854775807]":    tensor.Of([]int64{math.MinInt64, math.MaxInt64}),
		"[1.8446744073709551615e19, 1e19]":               tensor.Of([]uint64{math.MaxUint64, 1e19}),
		"[0, 1.0, false]":                                tensor.Of([]bool{false, true, false}),
		"[65519, 1e-9]":                                  tensor.Of([]dtype.Float16{0x7bff, 0}),
		// By way of an f64, the second would round to 1.
		"[16777217, 1.00000005960464477539062501]": tensor.Of([]float32{16777216, 1.0000001}),
	} {
		if got, err := readJSON(text, want.DType()); !same(got, want) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	for kind, values := range map[dtype.Type][]string{
		dtype.Bool: {"2", "-1", "0.5"},
		dtype.I8:   {"128", "-129", "1.5", "nan", "1e-1"},
		dtype.U32:  {"-1", "4294967296", "inf"},
		dtype.I64:  {"9223372036854775808", "-9223372036854775809", "1.0000000000000000000001", "1e999999999"},
		dtype.U64:  {"18446744073709551616", "1e20"},
		dtype.F16:  {"65520"}, dtype.BF16: {"3.4e38"}, dtype.F32: {"-3.5e38"}, dtype.F64: {"1e309"},
	} {
		for _, value := range values {
			_, err := readJSON("[0,\n "+value+"]", kind)
			wantError(t, value, err, "line 2, column 2: "+value, kind.String())
		}
	}
}

func TestTypesByName(t *testing.T) {
	got, err := tensorio.ReadAll(strings.NewReader(`{"ids": [1], "mask": [1], "x": [1]}`), tensorio.JSON,
		tensorio.WithTypes(map[string]dtype.Type{"ids": dtype.I32, "mask": dtype.Bool}), tensorio.WithType(dtype.F32))
	must(t, err)
	wantSame(t, got, named{"ids": tensor.Of([]int32{1}), "mask": tensor.Of([]bool{true}), "x": tensor.Of([]float32{1})})
}

func TestBadJSON(t *testing.T) {
	wantRefusals(t, tensorio.JSON, map[string]string{
		"[[1,2],\n[3]]":             "line 2, column 4: this list has 1 items, but those before it have 2",
		"[[],[1]]":                  "this list has 1 items, but those before it have 0",
		"[1,[2]]":                   "a list stands where",
		"[[],[[]]]":                 "a list stands where",
		"[[1],2]":                   `has "2" where it needs a list`,
		"[1,null]":                  "null is not a number",
		`{"x":["cat"]}`:             `tensor "x": the JSON has "\"cat\"" where it needs a number`,
		`{"x":1,"x":2}`:             `"x" comes twice`,
		`{"x":{"y":[1]}}`:           "an object stands where",
		`{"x":{"shape":[2]}}`:       "an object stands where",
		`{"x":{"shape":[0,null]}}`:  "an object stands where",
		`{'x':1}`:                   "double quotes",
		"[1 2]":                     `has "2" where it needs a comma or ]`,
		"[1,]":                      "no comma before ]",
		"// x\n[1]":                 "no comments",
		"[1]\n[2]":                  `line 2, column 1: "[2]" follows the end`,
		"[-1,18446744073709551615]": "-1 does not fit u64",
	})
}

func TestWriteJSON(t *testing.T) {
	for want, tensors := range map[string]named{
		`[[1.0,-0.0],["NaN","-Infinity"]]`: {"": floats(2, 1, math.Copysign(0, -1), nan, math.Inf(-1))},
		`[0.1,1e+30]`:                      {"": tensor.Of([]float32{0.1, 1e30})},
		`{"":{"shape":[0,3]}}`:             {"": tensor.Zeros(dtype.I8, 0, 3)},
		"{\"a\":true,\n \"b\":[]}":         {"b": tensor.Zeros(dtype.I8, 0), "a": tensor.Scalar(true)},
	} {
		if got := encode(t, tensorio.JSON, tensors); got != want+"\n" || !json.Valid([]byte(got)) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// withoutNaN drops the values whose bits text does not keep.
func withoutNaN[T dtype.Element](values []T) *tensor.Tensor {
	wide, _ := tensor.Data[float64](tensor.Of(values).Cast(dtype.F64))
	var kept []T
	for i, x := range wide {
		if !math.IsNaN(x) {
			kept = append(kept, values[i])
		}
	}
	return tensor.Of(slices.Clip(kept), -1, 1)
}

func TestFloatsSurviveText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var halves []dtype.Float16
	var brains []dtype.BFloat16
	singles := []float32{math.MaxFloat32, math.SmallestNonzeroFloat32, 7.038531e-26}
	doubles := []float64{math.MaxFloat64, math.SmallestNonzeroFloat64}
	for bits := range 1 << 16 {
		halves, brains = append(halves, dtype.Float16(bits)), append(brains, dtype.BFloat16(bits))
	}
	for range 5000 {
		singles = append(singles, math.Float32frombits(random.Uint32()))
		doubles = append(doubles, math.Float64frombits(random.Uint64()), random.NormFloat64())
	}
	for _, want := range []*tensor.Tensor{withoutNaN(halves), withoutNaN(brains), withoutNaN(singles), withoutNaN(doubles)} {
		for _, format := range []tensorio.Format{tensorio.JSON, tensorio.CSV} {
			text := encode(t, format, named{"": want})
			direct, _, err := tensorio.Read(strings.NewReader(text), format, tensorio.WithType(want.DType()))
			must(t, err)
			wide, _, err := tensorio.Read(strings.NewReader(text), format)
			if !same(direct, want) || !same(wide.Cast(want.DType()), want) {
				t.Errorf("%s changed some %v: %v", format, want.DType(), err)
			}
		}
	}
}
