package elem

import (
	"math"
	"testing"

	"github.com/kn/kn/dtype"
)

func TestPowerOfSubnormal(t *testing.T) {
	got := []float64{0}
	Binary(Pow, dtype.F64)(Bytes(got), Bytes([]float64{0x1p-1072}), Bytes([]float64{0.25}), nil)
	if want := 0x1p-268; math.Abs(got[0]-want) > 1e-12*want {
		t.Errorf("got %g, want %g", got[0], want)
	}
}
