package tensorio_test

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

// BenchmarkFormats reads and writes a million f32 values.
func BenchmarkFormats(b *testing.B) {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, 1_000_000)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	tensors := named{"": tensor.Of(values, -1, 100)}
	for _, format := range tensorio.Formats() {
		file := encode(b, format, tensors)
		b.Run("read/"+string(format), func(b *testing.B) {
			for b.Loop() {
				_, err := tensorio.ReadAll(strings.NewReader(file), format, tensorio.WithType(dtype.F32))
				must(b, err)
			}
		})
		b.Run("write/"+string(format), func(b *testing.B) {
			for b.Loop() {
				must(b, tensorio.WriteAll(io.Discard, format, tensors))
			}
		})
	}
}
