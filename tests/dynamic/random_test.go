package dynamic_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/tensor"
)

// draw returns the outputs of one run, in the file's order.
func draw(ctx context.Context, t *testing.T, m *kn.Model, inputs ...*tensor.Tensor) (outputs [][]float64) {
	t.Helper()
	got, err := m.Run(ctx, named(m, inputs))
	if err != nil {
		t.Fatal(err)
	}
	for _, port := range m.Outputs() {
		values, err := tensor.Data[float64](got[port.Name].Cast(dtype.F64))
		if err != nil {
			t.Fatal(err)
		}
		outputs = append(outputs, values)
	}
	return outputs
}

func meanAndVariance(values []float64) (mean, variance float64) {
	for _, x := range values {
		mean += x / float64(len(values))
	}
	for _, x := range values {
		variance += (x - mean) * (x - mean) / float64(len(values))
	}
	return mean, variance
}

func TestDistributions(t *testing.T) {
	const n = 4000
	filled := func(x float32) *tensor.Tensor { return tensor.Scalar(x).Broadcast(n).Clone() }
	logs := floats(0, float32(math.Inf(-1)), float32(math.Log(3))).Reshape(1, 3)
	for _, c := range []struct {
		op                          string
		operands                    []any
		mean, variance, least, most float64
	}{
		{"RandomUniform", []any{attrs{"shape": []int{n}, "low": 2.0, "high": 8.0}}, 5, 3, 2, 8},
		{"RandomUniformLike", []any{filled(0), attrs{"dtype": 10}}, 0.5, 1.0 / 12, 0, 0.9999},
		{"RandomNormal", []any{attrs{"shape": []int{2, n / 2}, "mean": -1.0, "scale": 2.0}}, -1, 4, -13, 11},
		{"RandomNormalLike", []any{filled(0), attrs{"dtype": 11}}, 0, 1, -6, 6},
		{"Bernoulli", []any{filled(0.25)}, 0.25, 0.1875, 0, 1},
		{"Multinomial", []any{logs, attrs{"sample_size": n}}, 1.5, 0.75, 0, 2},
		{"Dropout", []any{filled(3), 0.25, tensor.Scalar(true)}, 3, 3, 0, 4},
	} {
		t.Run(c.op, func(t *testing.T) {
			m := onnxtest.New(18)
			var first []float64
			for _, model := range open(t, m.Output(m.Op(c.op, c.operands...))).models {
				got := draw(kn.Seeded(t.Context(), 1), t, model)[0]
				mean, variance := meanAndVariance(got)
				if len(got) != n || math.Abs(mean-c.mean) > 4*math.Sqrt(c.variance/n) || math.Abs(variance/c.variance-1) > 0.1 ||
					slices.Min(got) < c.least || slices.Max(got) > c.most {
					t.Errorf("%d values in [%v, %v], of mean %v and variance %v", len(got), slices.Min(got), slices.Max(got), mean, variance)
				}
				if first == nil {
					first = got
				}
				if err := compare.Tensors(tensor.Of(got), tensor.Of(first), compare.Tolerance{Absolute: 1e-5}); err != nil {
					t.Errorf("the backends draw differently: %v", err)
				}
			}
		})
	}
}

func TestEachRunNodeAndTripDrawsItsOwn(t *testing.T) {
	m := onnxtest.New(18)
	noise := applying("RandomUniform", attrs{"shape": []int{1}, "dtype": 11})
	trips := m.Op("Loop", 3, "", body(m, nil, func(b *onnxtest.Model, _ string) []string { return []string{"proceed", noise(b)} }))
	m.Output(noise(m), noise(m), trips)
	twoRuns := func(options ...kn.Option) []float64 {
		model, err := kn.OpenBytes(m.Encode(), options...)
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		return slices.Concat(slices.Concat(draw(t.Context(), t, model), draw(t.Context(), t, model))...)
	}
	seeded := twoRuns(kn.WithSeed(5))
	if again := twoRuns(kn.WithSeed(5)); !slices.Equal(seeded, again) {
		t.Errorf("one seed gave %v and %v", seeded, again)
	}
	all := slices.Concat(seeded, twoRuns(kn.WithSeed(6)), twoRuns(), twoRuns())
	if slices.Sort(all); len(slices.Compact(all)) != 40 {
		t.Errorf("the draws are not 40 different numbers: %v", all)
	}
}

// A run that drew again after a wrong guess would favour the way that the run before it took.
func TestProbesDrawWhatTheRunDoes(t *testing.T) {
	run := func(isRaised bool) (drawn []string) {
		m := onnxtest.New(18)
		y := m.Op("RandomNormal", attrs{"shape": []int{1}})
		if isRaised {
			y = raisedIfPositive(m, y)
		}
		model, err := kn.OpenBytes(m.Output(y).Encode(), kn.WithSeed(3))
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		for range 20 {
			drawn = append(drawn, fmt.Sprint(draw(t.Context(), t, model)))
		}
		return drawn
	}
	if plain, raised := run(false), run(true); !slices.Equal(plain, raised) {
		t.Errorf("got %v, want %v", raised, plain)
	}
}
