package eval

import (
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/ir"
)

// counter folds a value to its depth, and gives up at an input.
func counter(entered *int) *Folder[int] {
	return &Folder[int]{
		Enter: func(v *ir.Value) (*int, bool) {
			*entered++
			if v.Data() != nil {
				return new(0), false
			}
			return nil, IsFixed(v.Node)
		},
		Compute: func(_ *ir.Value, args []*int) *int { return new(*args[0] + 1) },
	}
}

func TestFoldEntersEachValueOnce(t *testing.T) {
	const length = 10_000
	var b ir.Builder
	v, entered := b.Number(dtype.F32, 1), 0
	for range length {
		v = b.Add(v, v)
	}
	folder := counter(&entered)
	for range 2 {
		if depth := folder.Fold(v); depth == nil || *depth != length || entered != length+1 {
			t.Fatalf("got the depth %v, after entering %d values", depth, entered)
		}
	}
}

func TestFoldStopsAtTheFirstUnknownOperand(t *testing.T) {
	var b ir.Builder
	x, entered := b.Input("x", ir.Type{DType: dtype.F32}), 0
	if depth := counter(&entered).Fold(b.Add(x, b.Relu(b.Like(x, 1)))); depth != nil || entered != 2 {
		t.Errorf("got the depth %v, after entering %d values", depth, entered)
	}
}
