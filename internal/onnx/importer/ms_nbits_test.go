package importer_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/tensor"
)

const matMulNBits = "com.microsoft.MatMulNBits"

// packedNoise returns bytes that depend only on the seed.
func packedNoise(seed uint64, dims ...int) *tensor.Tensor {
	r, values := rand.New(rand.NewPCG(seed, 0)), make(u8, array.Count(dims))
	for i := range values {
		values[i] = uint8(r.Uint32())
	}
	return values.in(dims...)
}

// smallScales keep dequantized weights near 1.
func smallScales(seed uint64, bits int, dims ...int) *tensor.Tensor {
	values := noise(seed, array.Count(dims))
	for i := range values {
		values[i] /= float32(int(1) << bits)
	}
	return values.in(dims...)
}

// nBits is the sizes of a MatMulNBits.
type nBits struct{ bits, block, depth, cols int }

func (c nBits) blocks() int { return (c.depth + c.block - 1) / c.block }

func (c nBits) zeros() *tensor.Tensor { return packedNoise(4, c.cols, (c.blocks()*c.bits+7)/8) }

func (c nBits) attrs() attrs {
	return attrs{"bits": c.bits, "block_size": c.block, "K": c.depth, "N": c.cols}
}

func (c nBits) op(m *onnxtest.Model, t dtype.Type, x any, optional ...any) string {
	codes, scales := packedNoise(2, c.cols, c.blocks(), c.block*c.bits/8), smallScales(3, c.bits, c.cols*c.blocks())
	return m.Op(matMulNBits, append([]any{x, codes, scales.Cast(t), c.attrs()}, optional...)...)
}

// likeTwin is likeORT for a form that ONNX Runtime lacks, given another with the same meaning.
func likeTwin(t *testing.T, name string, build, twin func(f *fixture) string, options ...kntest.Option) {
	t.Helper()
	const opset = 21
	asked := newFixture(opset, false)
	output := twin(asked)
	asked.Output(output)
	want := askORT(t, asked)[output]
	check(t, name, opset, func(f *fixture) { f.want(build(f), want) }, options...)
}

func TestMatMulNBits(t *testing.T) {
	for _, c := range []nBits{{4, 32, 96, 19}, {4, 16, 41, 3}, {2, 16, 75, 5}, {8, 64, 70, 17}, {4, 128, 1101, 2}} {
		likeORT(t, fmt.Sprint(c), 21, func(f *fixture) []string {
			x, row := f.feed(floats(1, 2, 4, c.depth)), f.feed(floats(5, c.depth))
			return []string{
				c.op(f.Model, dtype.F32, x), c.op(f.Model, dtype.F32, row, c.zeros()),
				f.Op("Relu", c.op(f.Model, dtype.F32, x, c.zeros(), "", floats(6, c.cols))),
			}
		}, kntest.WithTolerance(1e-4, 1e-5))
	}
	c := nBits{4, 16, 48, 5}
	groups := make(i32, c.depth)
	for i := range groups {
		groups[i] = int32(i * i % 7 % c.blocks())
	}
	likeORT(t, "float zero points and g_idx", 21, func(f *fixture) []string {
		x, zeros := f.feed(floats(1, 3, c.depth)), floats(4, c.cols, c.blocks())
		return []string{
			c.op(f.Model, dtype.F32, x, zeros), c.op(f.Model, dtype.F32, x, zeros, groups.in()),
			c.op(f.Model, dtype.F32, x, "", f.feed(groups.in())),
		}
	})
	// Beside g_idx, ONNX Runtime loses zero points that are packed.
	grouped := func(zeros *tensor.Tensor) func(f *fixture) string {
		return func(f *fixture) string {
			return nBits{4, 16, 48, 2}.op(f.Model, dtype.F32, f.feed(floats(1, 3, 48)), zeros, groups.in())
		}
	}
	likeTwin(t, "packed zero points and g_idx", grouped(u8{0x21, 0x03, 0x9f, 0x07}.in()), grouped(f32{1, 2, 3, 15, 9, 7}.in()))
	likeORT(t, "f16", 21, func(f *fixture) []string {
		x := f.feed(floats(1, 3, c.depth).Cast(dtype.F16))
		return []string{c.op(f.Model, dtype.F16, x, c.zeros(), "", floats(6, c.cols).Cast(dtype.F16))}
	})
}

// The CPU shares out rows and columns, and cuts the depth in the middle of blocks.
func TestLargeMatMulNBits(t *testing.T) {
	for _, c := range []nBits{{4, 32, 1030, 150}, {2, 256, 600, 70}} {
		f := newFixture(21, true)
		f.Output(c.op(f.Model, dtype.F32, f.feed(floats(1, 250, c.depth)), c.zeros(), "", floats(6, c.cols)))
		kntest.TestAll(t, must(onnx.ImportFS(f.FS(), onnxtest.File))(t), f.inputs, nil, kntest.WithTolerance(1e-4, 1e-4))
	}
}

// staysPacked runs a model that has 2 MiB of weights as floats, with less memory than that.
func staysPacked(t *testing.T, kernel string, build func(f *fixture) string) {
	t.Helper()
	f := newFixture(21, true)
	f.Output(build(f))
	m := must(kn.OpenFS(f.FS(), onnxtest.File, kn.WithLimits(limits.Set{MemoryBytes: 1 << 20}), oneThread(t)))(t)
	defer m.Close()
	must(m.Run(t.Context(), f.inputs))(t)
	if kernels := strings.Join(m.Kernels(), "\n"); !strings.Contains(kernels, kernel) {
		t.Errorf("%s is not among the kernels:\n%s", kernel, kernels)
	}
}

func oneThread(t *testing.T) kn.Option {
	backend := cpu.New(cpu.WithThreads(1))
	t.Cleanup(func() { backend.Close() })
	return kn.WithBackend(backend)
}

func TestMatMulNBitsStaysPacked(t *testing.T) {
	staysPacked(t, "block_matmul", func(f *fixture) string {
		return nBits{4, 32, 512, 1024}.op(f.Model, dtype.F32, f.feed(floats(1, 2, 512)))
	})
}

const gatherQuantized = "com.microsoft.GatherBlockQuantized"

func TestGatherBlockQuantized(t *testing.T) {
	likeORT(t, "bytes", 21, func(f *fixture) (outputs []string) {
		indices := f.feed(i64{4, 0, -1, 2, 2, 1}.in(2, 3))
		for _, bits := range []int{4, 8} {
			table, scales, how := packedNoise(1, 5, 7*bits), floats(2, 5, 4), attrs{"bits": bits, "block_size": 16}
			outputs = append(outputs, f.Op(gatherQuantized, table, indices, scales, how),
				f.Op(gatherQuantized, table, indices, scales, packedNoise(3, 5, bits/2), how))
		}
		return outputs
	})
	// ONNX Runtime 1.24 takes rows of zero points that end in half a byte, but reads them as if they did not.
	check(t, "an odd number of blocks", 21, func(f *fixture) {
		y := f.Op(gatherQuantized, u8{0, 0x85}.in(2, 1), f.feed(i64{1}.in()), f32{1, 2}.in(2, 1), u8{0xf1, 0x03}.in(2, 1))
		f.want(y, f32{4, 10}.in(1, 2))
	})
	for _, coding := range []elem.Coding{elem.Int4, elem.Uint4} {
		likeORT(t, coding.String(), 21, func(f *fixture) (outputs []string) {
			indices := f.feed(i32{2, -1}.in(1, 2))
			for _, axes := range [][2]int{{0, 2}, {2, 0}, {1, 2}, {2, 2}, {0, 0}} {
				blocks := []int{17, 3, 19}
				table, how := codedNoise(f.Model, coding, 1, blocks...), attrs{"gather_axis": axes[0], "quantize_axis": axes[1], "block_size": 16}
				blocks[axes[1]] = 2
				outputs = append(outputs, f.Op(gatherQuantized, table, indices, floats(2, blocks...), codedNoise(f.Model, coding, 3, blocks...), how))
			}
			return append(outputs, f.Op(gatherQuantized, codedNoise(f.Model, coding, 1, 3, 130), indices, floats(2, 3, 2).Cast(dtype.F16)))
		})
	}
	staysPacked(t, "gather", func(f *fixture) string {
		return f.Op(gatherQuantized, codedNoise(f.Model, elem.Int4, 1, 2048, 512), f.feed(i64{7}.in()), floats(2, 2048, 4))
	})
	for words, operands := range map[string][]any{
		"out of range":          {[]int{3}, floats(2, 3, 1)},
		"must be 1":             {[]int{0}, floats(2, 3, 2)},
		"along their last axis": {[]int{0}, floats(2, 1, 8), attrs{"quantize_axis": 0}},
		"the type of the table": {[]int{0}, floats(2, 3, 1), floats(2, 3, 1)},
	} {
		refuse(t, words, 21, func(f *fixture) string {
			return f.Op(gatherQuantized, append([]any{packedNoise(1, 3, 8)}, operands...)...)
		})
	}
}

func TestDamagedMatMulNBits(t *testing.T) {
	c := nBits{4, 16, 32, 3}
	x, codes, scales := floats(1, 2, 32), packedNoise(2, 3, 2, 8), floats(3, 6)
	for words, operands := range map[string][]any{
		"bytes of packed weights is 42, but must be 48": {packedNoise(2, 3, 2, 7), scales, c.attrs()},
		"the number of scales is 5":                     {codes, floats(3, 5), c.attrs()},
		"bytes of zero points is 6":                     {codes, scales, packedNoise(4, 6), c.attrs()},
		"the length of g_idx is 31":                     {codes, scales, "", make(i32, 31).in(), c.attrs()},
		"out of range":                                  {codes, scales, "", append(make(i32, 31), 2).in(), c.attrs()},
		"must be 2, 4 or 8":                             {codes, scales, nBits{3, 16, 32, 3}.attrs()},
		`"block_size" is 0`:                             {codes, scales, nBits{4, 0, 32, 3}.attrs()},
		"the inner size is 32":                          {codes, scales, nBits{4, 16, 31, 3}.attrs()},
	} {
		refuse(t, words, 21, func(f *fixture) string { return f.Op(matMulNBits, append([]any{f.feed(x)}, operands...)...) })
	}
}

// chatSeeds are the fuzzer's seeds for the operators of language models.
func chatSeeds() (files [][]byte) {
	for _, build := range []func(m *onnxtest.Model) string{
		func(m *onnxtest.Model) string {
			c := nBits{4, 16, 24, 3}
			return c.op(m, dtype.F32, floats(1, 2, 24), c.zeros(), make(i32, 24).in(), floats(5, 3))
		},
		func(m *onnxtest.Model) string { return nBits{2, 16, 40, 3}.op(m, dtype.F32, floats(1, 2, 40)) },
		func(m *onnxtest.Model) string {
			codes, zeros := codedNoise(m, elem.Int4, 1, 5, 17), codedNoise(m, elem.Int4, 2, 5, 2)
			x := m.Op(gatherQuantized, codes, []int{4, 0}, floats(3, 5, 2), zeros, attrs{"block_size": 16})
			weights := m.Op("DequantizeLinear", codes, floats(3, 5, 2), zeros, attrs{"block_size": 16})
			return m.Op("Gemm", x, weights, attrs{"transB": 1})
		},
		func(m *onnxtest.Model) string {
			return m.Op(gatherQuantized, packedNoise(1, 3, 16), []int{2}, floats(2, 3, 2), packedNoise(3, 3, 1), attrs{"block_size": 16})
		},
		func(m *onnxtest.Model) string {
			return floatExperts(m, floats(1, 3, hiddenSize), floats(2, 3, expertCount), attrs{"k": 2, "activation_type": "silu"})
		},
		func(m *onnxtest.Model) string {
			return packedExperts{4, 16, true}.op(m, floats(1, 3, hiddenSize), floats(2, 3, expertCount))
		},
		func(m *onnxtest.Model) string {
			c := groupCase{fresh: 1, past: 3, total: 4, last: i32{3, 1}, turns: 4, attrs: attrs{"local_window_size": 2}}
			return c.ops(m, func(value *tensor.Tensor, _ ...int) string { return m.Const(value) })[0]
		},
		func(m *onnxtest.Model) string {
			x := m.Op(rotaryEmbedding, floats(1, 1, 2, 8), []int{1}, floats(2, 4, 2), floats(3, 4, 2), attrs{"interleaved": 1})
			past := floats(4, 1, 2, 1, 4)
			return m.Op(multiHeadAttention, x, x, x, floats(5, 24), i32{2}.in(), floats(6, 1, 2, 2, 3), past, past, attrs{"num_heads": 2})
		},
	} {
		m := onnxtest.New(25)
		files = append(files, m.Output(build(m)).Encode())
	}
	return files
}
