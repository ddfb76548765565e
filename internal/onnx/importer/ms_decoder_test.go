package importer_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/tensor"
)

const (
	groupAttention     = "com.microsoft.GroupQueryAttention"
	multiHeadAttention = "com.microsoft.MultiHeadAttention"
	rotaryEmbedding    = "com.microsoft.RotaryEmbedding"
)

// A groupCase is a GroupQueryAttention with 4 heads of 16 that share 2. A past of -1 is none.
type groupCase struct {
	fresh, past, total int
	last               i32
	packed, halves     bool
	turns              int // the width of the cosines
	attrs              attrs
	more               []*tensor.Tensor // from position_ids on
}

// ops takes the function that makes an input, given how many of its last axes must have their sizes stated.
func (c groupCase) ops(m *onnxtest.Model, feed func(*tensor.Tensor, ...int) string) []string {
	values := func(seed uint64, dims ...int) *tensor.Tensor {
		if c.halves {
			return floats(seed, dims...).Cast(dtype.F16)
		}
		return floats(seed, dims...)
	}
	batch, settings := len(c.last), attrs{"num_heads": 4, "kv_num_heads": 2}
	operands := []any{"", "", "", "", "", feed(c.last.in()), feed(tensor.Scalar(int32(c.total))), "", ""}
	if c.packed {
		operands[0] = feed(values(1, batch, c.fresh, 128), 1)
	} else {
		for i, width := range []int{64, 32, 32} {
			operands[i] = feed(values(uint64(i), batch, c.fresh, width), 1)
		}
	}
	if c.past >= 0 {
		operands[3], operands[4] = feed(values(3, batch, 2, c.past, 16)), feed(values(4, batch, 2, c.past, 16))
	}
	if c.turns > 0 {
		operands[7], operands[8], settings["do_rotary"] = values(5, 12, c.turns), values(6, 12, c.turns), 1
	}
	for _, given := range c.more {
		if operands = append(operands, ""); given != nil {
			operands[len(operands)-1] = feed(given)
		}
	}
	outputs := 3
	if maps.Copy(settings, c.attrs); c.attrs["qk_output"] != nil {
		outputs++
	}
	return m.Ops(groupAttention, outputs, append(operands, settings)...)
}

func TestGroupQueryAttention(t *testing.T) {
	type given = []*tensor.Tensor
	for name, c := range map[string]groupCase{
		"prompt":         {fresh: 3, past: 0, total: 3, last: i32{2, 2}, turns: 8},
		"no past":        {fresh: 3, past: -1, total: 3, last: i32{2}, packed: true, attrs: attrs{"scale": 0.7}},
		"second prompt":  {fresh: 3, past: 2, total: 5, last: i32{4}, packed: true, turns: 8, attrs: attrs{"rotary_interleaved": 1}},
		"lengths":        {fresh: 1, past: 5, total: 6, last: i32{2, 5, 0}, turns: 8},
		"room to spare":  {fresh: 1, past: 8, total: 4, last: i32{3, 1}, packed: true, turns: 8},
		"window":         {fresh: 4, past: 2, total: 6, last: i32{5}, attrs: attrs{"local_window_size": 3}},
		"softcap":        {fresh: 1, past: 4, total: 5, last: i32{4, 3}, attrs: attrs{"softcap": 0.5, "local_window_size": 2}},
		"smooth":         {fresh: 2, past: 0, total: 2, last: i32{1}, attrs: attrs{"smooth_softmax": 1, "qk_output": 2}},
		"positions":      {fresh: 1, past: 2, total: 3, last: i32{2, 2}, turns: 8, more: given{i64{7, 4}.in(2, 1)}},
		"bias and sinks": {fresh: 2, past: 1, total: 3, last: i32{2}, more: given{nil, floats(7, 1, 4, 2, 3), floats(8, 4)}},
		"scores": {
			fresh: 3, past: 0, total: 3, last: i32{2, 2}, more: given{nil, floats(7, 1, 1, 3, 3)},
			attrs: attrs{"qk_output": 1, "softcap": 0.9, "local_window_size": 2},
		},
	} {
		likeORT(t, name, 21, func(f *fixture) []string { return c.ops(f.Model, f.feed) })
	}
	likeORT(t, "padded prompt", 21, func(f *fixture) []string { // ONNX Runtime's results at the padding are undefined
		y := groupCase{fresh: 4, past: 0, total: 4, last: i32{1, 3}, turns: 8}.ops(f.Model, f.feed)
		return []string{f.Op("Slice", y[0], []int{0}, []int{2}, []int{1}), y[1], y[2]}
	})
	likeORT(t, "f16", 21, func(f *fixture) []string {
		return groupCase{fresh: 1, past: 3, total: 4, last: i32{3, 1}, turns: 8, halves: true}.ops(f.Model, f.feed)
	}, kntest.WithTolerance(2e-3, 2e-3))
}

func TestDamagedGroupQueryAttention(t *testing.T) {
	for words, c := range map[string]groupCase{
		"which seqlens_k must not go beyond, is 2": {fresh: 1, past: 2, total: 6, last: i32{1, 5}},
		"which bounds each in seqlens_k, is 3":     {fresh: 1, past: 4, total: 3, last: i32{3}},
		"the shortest length in seqlens_k":         {fresh: 1, past: 2, total: 3, last: i32{2, -7}},
		"the total length is 2":                    {fresh: 3, past: 0, total: 2, last: i32{1}},
		"out of range":                             {fresh: 1, past: 12, total: 13, last: i32{12}, turns: 8},
		"the size of a head is 16":                 {fresh: 1, past: 0, total: 1, last: i32{0}, turns: 9},
		"num_heads over kv_num_heads":              {fresh: 1, past: 0, total: 1, last: i32{0}, attrs: attrs{"kv_num_heads": 3}},
		"the local_window_size is 0":               {fresh: 1, past: 0, total: 1, last: i32{0}, attrs: attrs{"local_window_size": 0}},
	} {
		refuse(t, words, 21, func(f *fixture) string { return c.ops(f.Model, f.feed)[0] })
	}
}

func TestMultiHeadAttention(t *testing.T) {
	heads := attrs{"num_heads": 2}
	likeORT(t, "masks", 21, func(f *fixture) (outputs []string) {
		q, k, v := f.feed(floats(1, 2, 3, 8), 1), f.feed(floats(2, 2, 4, 8), 1), f.feed(floats(3, 2, 4, 12), 1)
		square := make(i32, 24)
		for i := range square {
			square[i] = int32(min(i%5, 1))
		}
		for _, rest := range [][]any{
			{heads},
			{floats(4, 28), f.feed(i32{2, 4}.in()), heads},
			{"", f.feed(i32{0, 1, 1, 0, 1, 1, 1, 1}.in(2, 4)), attrs{"num_heads": 2, "mask_filter_value": -1.5, "scale": 0.9}},
			{"", f.feed(square.in(2, 3, 4)), f.feed(floats(5, 1, 2, 3, 4)), heads},
		} {
			outputs = append(outputs, f.Op(multiHeadAttention, append([]any{q, k, v}, rest...)...))
		}
		return outputs
	})
	likeORT(t, "past", 21, func(f *fixture) []string {
		q, k, v := f.feed(floats(1, 2, 3, 8), 1), f.feed(floats(2, 2, 3, 8), 1), f.feed(floats(3, 2, 3, 8), 1)
		pastK, pastV := f.feed(floats(4, 2, 2, 2, 4)), f.feed(floats(5, 2, 2, 2, 4))
		// ONNX Runtime cannot infer the type of the scores.
		scored := f.Ops(multiHeadAttention, 4, q, k, v, "", "", floats(7, 2, 1, 3, 5), pastK, pastV, heads)
		stated := &onnxpb.Type{Category: onnxpb.TensorValue, DataType: onnxpb.DataTypeOf(dtype.F32)}
		f.Graph.Outputs = append(f.Graph.Outputs, onnxpb.ValueInfo{Name: scored[3], Type: stated})
		return slices.Concat(
			f.Ops(multiHeadAttention, 3, q, k, v, floats(6, 24), "", "", pastK, pastV, attrs{"num_heads": 2, "unidirectional": 1}),
			scored,
			f.Ops(multiHeadAttention, 3, q, k, v, heads),
			f.Ops(multiHeadAttention, 1, q, pastK, pastV, floats(6, 24), heads),
		)
	})
	x := floats(1, 1, 2, 8)
	for words, operands := range map[string][]any{
		"only on a GPU":                {floats(1, 1, 2, 2, 3, 4), heads},
		"the length of the bias is 25": {x, x, x, floats(2, 25), heads},
		"own beam search":              {x, x, x, "", "", "", "", "", i32{1}.in(), heads},
		"the batch size is 2":          {x, floats(1, 2, 2, 8), floats(1, 2, 2, 8), heads},
	} {
		refuse(t, words, 21, func(f *fixture) string { return f.Op(multiHeadAttention, operands...) })
	}
}

func TestRotaryEmbeddingByPositions(t *testing.T) {
	cos, sin := floats(2, 9, 4), floats(3, 9, 4)
	likeORT(t, "forms", 21, func(f *fixture) []string {
		flat, byHead := f.feed(floats(1, 2, 3, 24)), f.feed(floats(1, 2, 2, 3, 12))
		each, first := f.feed(i64{0, 1, 2, 8, 3, 3}.in(2, 3)), f.feed(i64{5}.in())
		return []string{
			f.Op(rotaryEmbedding, flat, each, cos, sin, attrs{"scale": 2.0, "is_packed_batching": 1}),
			f.Op(rotaryEmbedding, flat, first, cos, sin, attrs{"interleaved": 1, "num_heads": 3}),
			f.Op(rotaryEmbedding, flat, each, cos, sin, attrs{"rotary_embedding_dim": 8, "num_heads": 2}),
			f.Op(rotaryEmbedding, byHead, first, cos, sin, attrs{"rotary_embedding_dim": 8, "num_heads": 2, "interleaved": 1}),
			f.Op(rotaryEmbedding, f.feed(floats(1, 2, 2, 3, 8)), each, cos, sin),
		}
	})
	for _, position := range []int64{-1, 9} {
		refuse(t, "out of range", 21, func(f *fixture) string {
			return f.Op(rotaryEmbedding, floats(1, 1, 1, 8), f.feed(i64{position}.in(1, 1)), cos, sin)
		})
	}
}

// A decoder is one attention with a cache, and heads of the given depth. A "pick" other than 0 fails a run at its end.
type decoder struct {
	*kn.Model
	y, keys, values string
	depth           int
}

func openDecoder(t *testing.T, op string, depth int, options ...kn.Option) decoder {
	m := onnxtest.New(21)
	x, mask := m.Input("x", dtype.F32, "batch", "fresh", 2*depth), m.Input("mask", dtype.I32, "batch", "total")
	keys, values := m.Input("keys", dtype.F32, "batch", 2, "past", depth), m.Input("values", dtype.F32, "batch", 2, "past", depth)
	operands := []any{"", mask, "", keys, values, attrs{"num_heads": 2, "unidirectional": 1}}
	if op == groupAttention {
		last := m.Op("Sub", m.Op("ReduceSum", mask, []int{1}), i32{1}.in())
		total := m.Op("Cast", m.Op("Shape", mask, attrs{"start": 1}), attrs{"to": dtype.I32})
		operands = []any{keys, values, last, total, attrs{"num_heads": 2, "kv_num_heads": 2}}
	}
	out := m.Ops(op, 3, append([]any{x, x, m.Op("Neg", x)}, operands...)...)
	out[0] = m.Op("Gather", m.Op("Unsqueeze", out[0], []int{0}), m.Input("pick", dtype.I64))
	model := must(kn.OpenFS(m.Output(out...).FS(), onnxtest.File, options...))(t)
	t.Cleanup(func() { model.Close() })
	return decoder{model, out[0], out[1], out[2], depth}
}

func (d decoder) instance(t *testing.T) *kn.Instance {
	return must(d.NewInstance(kn.Carry(d.keys, "keys"), kn.Carry(d.values, "values")))(t)
}

func (d decoder) inputs(fresh int, pick int64, lengths ...int) kn.Tensors {
	var mask i32
	total := slices.Max(lengths)
	for _, length := range lengths {
		mask = slices.Concat(mask, slices.Repeat(i32{1}, length), make(i32, total-length))
	}
	x := floats(uint64(total)+uint64(pick), len(lengths), fresh, 2*d.depth)
	return kn.Tensors{"x": x, "mask": mask.in(len(lengths), total), "pick": tensor.Scalar(pick)}
}

func TestDecodersInInstances(t *testing.T) {
	steps := []struct {
		fresh   int
		lengths []int
	}{{3, []int{3, 3}}, {1, []int{4, 4}}, {1, []int{5, 5}}, {1, []int{6, 3}}, {2, []int{8, 5}}, {1, []int{9, 9}}}
	for _, op := range []string{groupAttention, multiHeadAttention} {
		for i, backend := range []*kn.Backend{ref.New(), cpu.New(), cudatest.Open(t)} {
			t.Run(fmt.Sprint(op, i), func(t *testing.T) {
				d := openDecoder(t, op, 4, kn.WithBackend(backend))
				s, past := d.instance(t), kn.Tensors{d.keys: floats(0, 2, 2, 0, 4), d.values: floats(0, 2, 2, 0, 4)}
				for _, step := range steps {
					// With its short sample, this one would replace rows that the next needs.
					if _, err := s.Run(t.Context(), d.inputs(step.fresh, 1, step.lengths[0], 1)); err == nil {
						t.Fatal("a run with a bad pick succeeded")
					}
					inputs, got := d.inputs(step.fresh, 0, step.lengths...), kn.Tensors{d.keys: nil, d.values: nil}
					must(0, s.RunInto(t.Context(), inputs, got))(t)
					inputs["keys"], inputs["values"] = past[d.keys], past[d.values]
					past = must(d.Run(t.Context(), inputs))(t)
					for name, want := range past {
						if !slices.Equal(bytesOf(got[name]), bytesOf(want)) {
							t.Fatalf("at %v, %s is %v, and %v in a plain run", step, name, got[name], want)
						}
					}
				}
				must(0, s.Truncate(2))(t)
			})
		}
	}
}

// The limit has room for the caches with their spare rows, but not for another copy.
func TestDecodersWriteTheirCachesInPlace(t *testing.T) {
	const rows, depth = 512, 128
	const cacheBytes = 2 * 2 * rows * depth * 4
	for _, op := range []string{groupAttention, multiHeadAttention} {
		d := openDecoder(t, op, depth, oneThread(t), kn.WithLimits(limits.Set{MemoryBytes: cacheBytes * 5 / 2}))
		s, first := d.instance(t), d.inputs(1, 0, rows)
		first["keys"], first["values"] = floats(1, 1, 2, rows-1, depth), floats(2, 1, 2, rows-1, depth)
		must(s.Run(t.Context(), first))(t)
		for length := rows + 1; length < rows+4; length++ {
			must(s.Run(t.Context(), d.inputs(1, 0, length)))(t)
		}
		if s.Len() != rows+3 {
			t.Errorf("%s: the cache has %d rows, want %d", op, s.Len(), rows+3)
		}
	}
}
