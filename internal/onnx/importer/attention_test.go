package importer_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/onnx"
)

func TestAttentionMasks(t *testing.T) {
	// All scores are equal, so each result is the mean of the values that its query may see.
	build := func(options attrs, want f32, others ...any) func(*fixture) {
		return func(f *fixture) {
			q, k := f.feed(make(f32, 4).in(1, 2, 2, 1), 1), f.feed(make(f32, 2).in(1, 1, 2, 1), 1)
			operands := append([]any{q, k, f.feed(f32{2, 4}.in(1, 1, 2, 1)), options}, others...)
			f.want(f.Op("Attention", operands...), want.in(1, 2, 2, 1))
		}
	}
	none, past := f32{}.in(1, 1, 0, 1), f32{12}.in(1, 1, 1, 1)
	check(t, "none", 24, build(attrs{}, f32{3, 3, 3, 3}))
	check(t, "causal", 24, build(attrs{"is_causal": 1}, f32{2, 3, 2, 3}))
	check(t, "causal and capped", 24, build(attrs{"is_causal": 1, "softcap": 1.0}, f32{2, 3, 2, 3}))
	check(t, "empty past", 24, build(attrs{"is_causal": 1}, f32{2, 3, 2, 3}, "", none, none))
	check(t, "past", 24, build(attrs{"is_causal": 1}, f32{7, 6, 7, 6}, "", past, past))
	check(t, "for each head", 24, build(attrs{}, f32{2, 2, 4, 4}, bools{true, false, false, true}.in(2, 1, 2)))
	check(t, "too short", 24, build(attrs{}, f32{2, 2, 2, 2}, f32{0, 0}.in(2, 1)))
	check(t, "one for all keys", 23, build(attrs{}, f32{3, 0, 3, 0}, bools{true, false}.in(2, 1)))
	check(t, "one for all", 24, build(attrs{"is_causal": 1}, f32{2, 3, 2, 3}, 5.0))
	check(t, "lengths", 24, build(attrs{}, f32{2, 2, 2, 2}, "", "", "", []int{1}))
}

func TestWhichKeysAQuerySees(t *testing.T) {
	for _, c := range []struct {
		options attrs
		past    int
		filled  []int
		want    string // a row of keys for each query, sample after sample
	}{
		{attrs{"is_causal": 1}, 0, []int{3, 4}, "xx.. xxx. xxx. xxxx"},
		{attrs{"is_causal": 1}, 0, []int{1, 0}, ".... x... .... ...."},
		{attrs{"left_window_size": 1, "right_window_size": 1}, 0, nil, "xx.. xxx. .xxx"},
		{attrs{"left_window_size": 0}, 0, nil, "xx .x .."},
		{attrs{"right_window_size": 0, "left_window_size": math.MaxInt}, 0, nil, "x.. xx."},
		{attrs{"right_window_size": math.MaxInt}, 1, nil, "xxx xxx"},
		{attrs{"is_causal": 1, "left_window_size": 1, "right_window_size": 2}, 2, nil, ".xx. ..xx"},
		{attrs{"left_window_size": 0, "right_window_size": 1}, 0, []int{2, 4}, "xx.. .x.. ..xx ...x"},
	} {
		rows, batch := strings.Fields(c.want), max(len(c.filled), 1)
		queries, keys := len(rows)/batch, len(rows[0])
		// With equal scores, the keys that are seen share the weight. The value of each is its position, plus 1.
		var weights, means, values f32
		for _, row := range rows {
			var mean float32
			for key, mark := range row {
				var weight float32
				if mark == 'x' {
					weight = 1 / float32(strings.Count(row, "x"))
				}
				weights, mean = append(weights, weight), mean+weight*float32(key+1)
			}
			means = append(means, mean)
		}
		values = slices.Repeat(counting(keys + 1)[1+c.past:], batch)
		check(t, fmt.Sprint(c), 25, func(f *fixture) {
			zeros := func(n int) string { return f.feed(make(f32, batch*n).in(batch, 1, n, 1), 1) }
			operands := []any{zeros(queries), zeros(keys - c.past), f.feed(values.in(batch, 1, keys-c.past, 1)), c.options, ""}
			if c.past > 0 {
				operands = append(operands, zeros(c.past), f.feed(counting(c.past + 1)[1:].in(1, 1, c.past, 1)))
			} else if c.filled != nil {
				operands = append(operands, "", "", f.feed(i64{int64(c.filled[0]), int64(c.filled[1])}.in()))
			}
			f.want(f.Op("Attention", operands...), means.in(batch, 1, queries, 1))
			spelt := f.Ops("Attention", 4, append(operands, attrs{"qk_matmul_output_mode": 3})...)
			f.want(spelt[0], means.in(batch, 1, queries, 1))
			f.want(spelt[3], weights.in(batch, 1, queries, keys))
		})
	}
	refuse(t, "at least -1", 25, func(f *fixture) string {
		x := f.feed(f32{1}.in(1, 1, 1, 1))
		return f.Op("Attention", x, x, x, attrs{"left_window_size": -2, "scale": 1.0})
	})
}

func TestOnlyTheMaskMakesARowZero(t *testing.T) {
	nan := float32(math.NaN())
	for _, limit := range []float64{0, 2} {
		check(t, fmt.Sprint("softcap ", limit), 23, func(f *fixture) {
			q, kv := f.feed(f32{0, nan, nan, 0}.in(1, 1, 4, 1), 1), f.feed(f32{2, 4}.in(1, 1, 2, 1), 1)
			mask := f.feed(f32{0, 0, 0, -inf, -inf, -inf, -inf, -inf}.in(4, 2))
			f.want(f.Op("Attention", q, kv, kv, mask, attrs{"softcap": limit}), f32{3, nan, 0, 0}.in(1, 1, 4, 1))
		})

		f := newFixture(23, false)
		x := f.feed(noise(1, 6).in(1, 1, 2, 3))
		f.Output(f.Op("Attention", x, x, x, bools{false, false, true, true}.in(2, 2), attrs{"softcap": limit}))
		kntest.TestGradients(t, must(onnx.ImportFS(f.FS(), onnxtest.File))(t), f.inputs)
	}
}

func TestScoresAreCappedAndThenMasked(t *testing.T) {
	capped := float32(2 * math.Tanh(3.0/2))
	for mode, want := range []f32{{3, 0}, {capped, 0}, {capped - 1000, 1}, {0, 1}} {
		check(t, fmt.Sprint("mode ", mode), 23, func(f *fixture) {
			q, kv := f.feed(f32{1}.in(1, 1, 1, 1), 1), f.feed(f32{3, 0}.in(1, 1, 2, 1), 1)
			results := f.Ops("Attention", 4, q, kv, kv, f32{-1000, 1}.in(), attrs{"softcap": 2.0, "qk_matmul_output_mode": mode})
			f.want(results[0], f32{0}.in(1, 1, 1, 1))
			f.want(results[3], want.in(1, 1, 1, 2))
		})
	}
}

func TestMaskedAttentionReachesItsKernel(t *testing.T) {
	f := newFixture(25, true)
	x, mask := f.feed(noise(1, 48).in(2, 3, 8), 1), f.feed(bools{true, false, true}.in())
	options := attrs{"is_causal": 1, "left_window_size": 1, "q_num_heads": 2, "kv_num_heads": 2}
	m := must(kn.OpenFS(f.Output(f.Op("Attention", x, x, x, mask, "", "", f.feed(i64{2, 3}.in()), options)).FS(), onnxtest.File))(t)
	defer m.Close()
	if kernels := strings.Join(m.Kernels(), "\n"); !strings.Contains(kernels, "attention") {
		t.Errorf("the kernels are:\n%s", kernels)
	}
}

func TestLayersWithState(t *testing.T) {
	check(t, "convolution", 27, func(f *fixture) {
		filters := f32{100, 10, 1}.in(1, 1, 3)
		first := f.Ops("CausalConvWithState", 2, f.feed(f32{1}.in(1, 1, 1)), filters)
		next := f.Ops("CausalConvWithState", 2, f.feed(f32{2, 3, 4}.in(1, 1, 3)), filters, f32{0.5}.in(), first[1])
		f.want(first[0], f32{1}.in(1, 1, 1))
		f.want(next[0], f32{12.5, 123.5, 234.5}.in(1, 1, 3))
		f.want(next[1], f32{3, 4}.in(1, 1, 2))
	})
	// The state starts at 8. A decay halves it, and an update rate of a half moves it halfway to the value.
	half := float32(math.Log(0.5))
	for rule, want := range map[string]f32{"linear": {10, 14}, "gated": {6, 7}, "delta": {5, 4.5}, "gated_delta": {3, 2.75}} {
		check(t, rule, 27, func(f *fixture) {
			tokens := func(values ...float32) string { return f.feed(f32(values).in(1, 2, len(values)/2)) }
			operands := []any{tokens(1, -1, 1, -1), tokens(1, 1), tokens(2, 4), f.feed(f32{8}.in(1, 1, 1, 1)), "", ""}
			if strings.Contains(rule, "gated") {
				operands[4] = tokens(half, half)
			}
			if strings.Contains(rule, "delta") {
				operands[5] = tokens(0.5, 0.5)
			}
			options := attrs{"update_rule": rule, "q_num_heads": 2, "kv_num_heads": 1, "scale": 1.0}
			results := f.Ops("LinearAttention", 2, append(operands, options)...)
			f.want(results[0], f32{want[0], -want[0], want[1], -want[1]}.in(1, 2, 2))
			f.want(results[1], want[1:].in(1, 1, 1, 1))
		})
	}
	refuse(t, "positive multiple", 27, func(f *fixture) string {
		x := f.feed(counting(6).in(1, 1, 6))
		return f.Op("LinearAttention", x, x, x, attrs{"update_rule": "linear", "q_num_heads": 3, "kv_num_heads": 2})
	})
}
