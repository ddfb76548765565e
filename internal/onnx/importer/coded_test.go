package importer_test

import (
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/tensor"
)

var (
	smallIntegers = []elem.Coding{elem.Int4, elem.Uint4, elem.Int2, elem.Uint2}
	float8s       = []elem.Coding{elem.E4M3FN, elem.E4M3FNUZ, elem.E5M2, elem.E5M2FNUZ}
)

// codedConst adds a weight of a small type.
func codedConst(m *onnxtest.Model, c elem.Coding, packed *tensor.Tensor, dims ...int) string {
	name := m.Const(packed)
	stored := m.Graph.Initializers[len(m.Graph.Initializers)-1]
	stored.Coding, stored.CodedDims = c, slices.Clone(dims)
	return name
}

// codedNoise adds a weight whose numbers are under 16.
func codedNoise(m *onnxtest.Model, c elem.Coding, seed uint64, dims ...int) string {
	packed := u8(bytesOf(packedNoise(seed, c.Bytes(array.Count(dims)))))
	for i := range packed {
		if c.Bits() == 8 {
			packed[i] = packed[i]&0xbf | 1
		}
	}
	return codedConst(m, c, packed.in(), dims...)
}

func to(c elem.Coding) int { return int(onnxpb.DataTypeOfCoding(c)) }

func TestEveryCodeOfAWeight(t *testing.T) {
	all := counting(256).in().Cast(dtype.U8)
	likeORT(t, "as floats", 25, func(f *fixture) (outputs []string) {
		for _, c := range append(smallIntegers, float8s...) {
			weight := codedConst(f.Model, c, all, 2, 128*c.PerByte())
			outputs = append(outputs, f.Op("Cast", weight, attrs{"to": dtype.F32}))
		}
		return outputs
	}, kntest.WithTolerance(0, 0))
}

// The inputs are every number of a type, and those at and beside the middles between them.
func TestRoundingToSmallTypes(t *testing.T) {
	for _, c := range float8s {
		_, highest := c.Range()
		x := f32{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1)), 1e30, 1e-30, float32(highest) * 1.2}
		for code := byte(0); float64(c.Value(code)) < highest; code++ {
			middle := (c.Value(code) + c.Value(code+1)) / 2
			x = append(x, c.Value(code+1), middle, -middle, middle*1.001, middle*0.999)
		}
		likeORT(t, c.String(), 25, func(f *fixture) (outputs []string) {
			given, zero := f.feed(x.in()), codedConst(f.Model, c, u8{0}.in())
			for saturate := range 2 {
				outputs = append(outputs,
					f.Op("Cast", f.Op("Cast", given, attrs{"to": to(c), "saturate": saturate}), attrs{"to": dtype.F32}),
					f.Op("DequantizeLinear", f.Op("QuantizeLinear", given, 2.0, zero, attrs{"saturate": saturate}), 4.0))
			}
			return outputs
		}, kntest.WithTolerance(0, 0))
	}
	likeORT(t, "integers", 25, func(f *fixture) (outputs []string) {
		x := f.feed(f32{-20, -8.5, -2.5, -1.5, -0.6, 0, 0.4, 0.5, 1.5, 2.5, 7.5, 17}.in(2, 6))
		for _, c := range smallIntegers {
			scales, zeros, how := floats(1, 2, 2), codedNoise(f.Model, c, 2, 2, 2), attrs{"block_size": 4}
			outputs = append(outputs,
				f.Op("Cast", f.Op("Cast", x, attrs{"to": to(c)}), attrs{"to": dtype.I32}),
				f.Op("DequantizeLinear", f.Op("QuantizeLinear", x, 1.0, attrs{"output_dtype": to(c)}), 1.0),
				f.Op("DequantizeLinear", f.Op("QuantizeLinear", x, scales, zeros, how), scales, zeros, how))
		}
		return outputs
	})
}

func TestDequantizedWeightsInProducts(t *testing.T) {
	const depth, cols = 11, 5
	for _, c := range []elem.Coding{elem.Int4, elem.Uint4, elem.Int2, elem.Uint8, elem.Int8, elem.E4M3FN} {
		likeORT(t, c.String(), 25, func(f *fixture) (outputs []string) {
			weight := func(seed uint64, dims ...int) string {
				if c == elem.Uint8 || c == elem.Int8 {
					return f.Const(packedNoise(seed, dims...).Cast(c.Carrier()))
				}
				return codedNoise(f.Model, c, seed, dims...)
			}
			dequantized := func(dims, blocks []int, how attrs) string {
				zeros := ""
				if !c.IsFloat() {
					zeros = weight(3, blocks...)
				}
				return f.Op("DequantizeLinear", weight(1, dims...), smallScales(2, c.Bits(), blocks...), zeros, how)
			}
			x, tall, wide := f.feed(floats(4, 3, depth)), []int{depth, cols}, []int{cols, depth}
			for _, weights := range []string{
				dequantized(tall, []int{4, cols}, attrs{"axis": 0, "block_size": 3}),
				dequantized(tall, []int{depth, 2}, attrs{"axis": 1, "block_size": 4}),
				dequantized(tall, []int{cols}, attrs{"axis": -1}),
				dequantized(tall, []int{depth}, attrs{"axis": 0}),
				dequantized(tall, []int{1}, attrs{}),
			} {
				outputs = append(outputs, f.Op("MatMul", x, weights))
			}
			return append(outputs, f.Op("Gemm", x, dequantized(wide, []int{cols, 3}, attrs{"block_size": 4}), attrs{"transB": 1}))
		})
	}
	for _, c := range []elem.Coding{elem.Int4, elem.E2M1} {
		staysPacked(t, "block_matmul", func(f *fixture) string {
			codes, how := codedNoise(f.Model, c, 1, 512, 1024), attrs{"axis": 0, "block_size": 32}
			return f.Op("MatMul", f.feed(floats(1, 2, 512)), f.Op("DequantizeLinear", codes, floats(2, 16, 1024), how))
		})
	}
}

// ONNX Runtime has no float4 on its CPU.
func TestMicroscaledWeights(t *testing.T) {
	check(t, "float4 by powers of two", 25, func(f *fixture) {
		codes := codedConst(f.Model, elem.E2M1, u8{0x71, 0xfa}.in(), 4, 1) // 0.5, 6, -1, -6
		scales := codedConst(f.Model, elem.E8M0, u8{128, 125}.in(), 2, 1)  // 2, 0.25
		weights := f.Op("DequantizeLinear", codes, scales, attrs{"axis": 0, "block_size": 2, "output_dtype": dtype.F32})
		f.want(f.Op("MatMul", f.feed(f32{1, 10, 100, 1000}.in(1, 4)), weights), f32{1 + 120 - 25 - 1500}.in(1, 1))
	})
}

func TestMisusedSmallTypes(t *testing.T) {
	for words, build := range map[string]func(f *fixture, x string) string{
		"input 0 is int4[4], a type that kn only": func(f *fixture, x string) string { return f.Op("Add", x, x) },
		"the zero point is uint4, but must be int4": func(f *fixture, x string) string {
			return f.Op("DequantizeLinear", x, 1.0, codedNoise(f.Model, elem.Uint4, 2))
		},
		"the output_dtype is i8, but the zero point is int4": func(f *fixture, x string) string {
			return f.Op("QuantizeLinear", floats(1, 4), floats(2, 4), x, attrs{"axis": 0, "output_dtype": dtype.I8})
		},
		"it has 2 bytes": func(f *fixture, _ string) string { return codedConst(f.Model, elem.Int4, u8{1, 2}.in(), 5) },
	} {
		refuse(t, words, 25, func(f *fixture) string { return build(f, codedNoise(f.Model, elem.Int4, 1, 4)) })
	}
	refuse(t, "a value of a branch or a loop is int4", 25, func(f *fixture) string {
		body := f.Subgraph()
		body.Input("i", dtype.I64)
		body.Output(body.Input("go", dtype.Bool), body.Input("state", dtype.I8, nil))
		return f.Op("Loop", f.feed(tensor.Scalar(int64(2))), "", codedNoise(f.Model, elem.Int4, 1, 4), attrs{"body": body})
	})
}

// A zero point that has been moved still says where the result saturates.
func TestMovingKeepsSmallTypes(t *testing.T) {
	check(t, "int4", 25, func(f *fixture) {
		zeros := f.Op("Transpose", codedConst(f.Model, elem.Int4, u8{0xf1}.in(), 1, 2))
		f.want(f.Op("Shape", zeros), i64{2, 1}.in())
		zeros = f.Op("Pad", f.Op("Reshape", zeros, []int{-1}), []int{0, 1})
		f.want(f.Op("QuantizeLinear", f.feed(f32{20, -20, 3}.in(1, 3)), f32{1, 1, 1}.in(), zeros), i8{7, -8, 3}.in(1, 3))
	})
}
