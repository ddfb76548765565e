package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kn/kn/cmd/kncli/internal/inspect"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/cmd/kncli/internal/sample/sampletest"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

func TestTheSummaryFoldsWhatRepeats(t *testing.T) {
	m := onnxtest.New(18)
	for layer := range 12 {
		m.Output(m.Op("Relu", m.Input(fmt.Sprintf("past.%d.key", layer), dtype.F32, "n"), onnxtest.Attrs{"colour": 1}))
	}
	m.Output(m.Op("com.microsoft.MatMulNBits", m.Input("x1", dtype.F32, 1, 16), tensor.Zeros(dtype.U8, 3, 1, 4),
		tensor.Zeros(dtype.F32, 3), onnxtest.Attrs{"K": 16, "N": 3, "bits": 2, "block_size": 16}))
	text := written(t, inspect.Summarize(sampletest.Open(t, m, sample.Request{})).WriteText)
	for _, want := range []string{
		"inputs (13)\n  past.0.key ... past.11.key: f32[n] (12 like these)\n  x1: f32[1,16]\n",
		"parameters  51 in 24 B\n", "unsupported (12)\n", " (and 11 more like it)\n",
	} {
		if !strings.Contains(text, want) || strings.Count(text, "colour") != 1 {
			t.Errorf("want %q and one complaint in\n%s", want, text)
		}
	}
}
