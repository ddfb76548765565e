package exec

import (
	"context"
	"slices"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
)

// A call holds the lists of memory for one run.
type call struct {
	inputs, outputs [][]byte
}

// run copies whatever a backend cannot use in place: strided arrays, and inputs that an output would overwrite.
func (c *call) run(ctx context.Context, bound backend.Bound, inputs, outputs []array.Array) error {
	defer c.reset()
	for _, in := range inputs {
		overwritten := slices.ContainsFunc(outputs, func(out array.Array) bool { return out.IsDense() && array.MayOverlap(in, out) })
		if overwritten || !in.IsDense() {
			var err error
			if in, err = in.Clone(); err != nil {
				return err
			}
		}
		c.inputs = append(c.inputs, in.Bytes())
	}
	for _, out := range outputs {
		if !out.IsDense() {
			var err error
			if out, err = array.New(out.DType, out.Dims...); err != nil {
				return err
			}
		}
		c.outputs = append(c.outputs, out.Bytes())
	}
	if err := bound.Run(ctx, c.inputs, c.outputs); err != nil {
		return err
	}
	for i, out := range outputs {
		if !out.IsDense() {
			array.Copy(out, array.Over(out.DType, c.outputs[i], out.Dims...))
		}
	}
	return nil
}

// reset lets go of the caller's memory.
func (c *call) reset() {
	clear(c.inputs)
	clear(c.outputs)
	c.inputs, c.outputs = c.inputs[:0], c.outputs[:0]
}
