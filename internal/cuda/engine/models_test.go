package engine_test

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/internal/testing/emulator"
	"github.com/kn/kn/internal/verify/cases"
)

// TestModels runs whole models, each on its smallest data set. On the emulator that takes minutes.
func TestModels(t *testing.T) {
	const variable = "KN_CUDA_MODELS"
	dirs := filepath.SplitList(os.Getenv(variable))
	if len(dirs) == 0 {
		t.Skip(variable + " lists no cases, or folders of cases")
	}
	for _, dir := range dirs {
		for _, c := range must(cases.Find(dir))(t) {
			t.Run(c.Name(), func(t *testing.T) {
				// Shapes get the kernels that they would on a large GPU.
				b := cudatest.OpenWith(t, cudatest.Options{Device: emulator.Hopper.Device})
				m := must(kn.Open(c.Model(), kn.WithBackend(b)))(t)
				defer m.Close()
				dataSet, inputs := smallest(t, c, m)
				names := cases.Names(m.Outputs())
				got, want := must(m.Run(t.Context(), inputs))(t), must(cases.ReadOutputs(dataSet, m.Outputs()))(t)
				if err := cases.Agree(names, got, want, cases.NearPeak(1e-4)); err != nil {
					t.Errorf("%s: %v", filepath.Base(dataSet), err)
				}
			})
		}
	}
}

func smallest(t *testing.T, c cases.Case, m *kn.Model) (dataSet string, inputs kn.Tensors) {
	fewest := math.MaxInt
	for _, candidate := range must(c.DataSets())(t) {
		given, n := must(cases.ReadInputs(candidate, m.Inputs(), nil))(t), 0
		for _, input := range given {
			n += input.Len()
		}
		if n < fewest {
			dataSet, inputs, fewest = candidate, given, n
		}
	}
	return dataSet, inputs
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
