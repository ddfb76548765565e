package main

import (
	"context"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/verify/measure"
	"github.com/kn/kn/kernels/simd"
)

// The core's peak is taken to be the speed of a product that stays in the first-level cache. It is timed between the
// engines' turns, because on a shared machine it drifts as they do.
const peakRows, peakFloats = 96, 4096 // in the first operand; in the second

func timePeak(timer *measure.Timer) error {
	set, err := simd.Select()
	if err != nil {
		return err
	}
	p := set.Product(dtype.F32)
	depth := peakFloats / p.Cols
	g := &simd.Gemm{
		A: make([]byte, 4*depth), Rows: make([]int, peakRows), Segments: []simd.Segment{{Len: depth}},
		B: make([]byte, 4*peakFloats), PanelStride: depth * p.Panel, Cols: p.Cols, C: make([]byte, 4*p.Cols),
	}
	return timer.Repeat(5*time.Millisecond, func() error { p.Multiply(g); return nil })
}

// countOperations returns the arithmetic in one run, by the plain algorithms.
func countOperations(model *kn.Model, inputs kn.Tensors) (total float64, err error) {
	profile, err := model.Profile(context.Background(), inputs, 1)
	if err != nil {
		return 0, err
	}
	for _, k := range profile.Kernels {
		total += k.Operations
	}
	return total, nil
}

// shareOfPeak returns kn's rate of arithmetic as a fraction of what its threads could do.
func (r *result) shareOfPeak(threads int) float64 {
	peak := 2 * peakRows * peakFloats / r.peak.Median().Seconds()
	return r.operations / r.times[ofKN].Median().Seconds() / (peak * float64(threads))
}
