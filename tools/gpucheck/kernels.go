package main

import (
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/runtime/cpu"
)

// timeKernels has a counterpart in workloads.py, with the same names and sizes.
func timeKernels(device driver.Driver) error {
	n, heads := 4096, 32
	if *emulated {
		n, heads = 72, 1
	}
	judge := cpu.New()
	defer judge.Close()
	for _, w := range []workload{
		{name: "gemm f32", build: matMul(f32, n, n, n)},
		{name: "gemm tf32", build: matMul(f32, n, n, n), tf32: true},
		{name: "gemm f16", build: matMul(f16, n, n, n)},
		{name: "attention f16 64", build: attention(f16, heads, n, n, 64)},
		{name: "attention f16 128", build: attention(f16, heads, n, n, 128)},
		// The last two have four times the elements, to be well beyond the cache.
		{name: "transpose", build: func(g sketch) graph.Value { return g.Transpose(g.in(f32, 2*n, 2*n)) }},
		{name: "chain", build: func(g sketch) graph.Value {
			x := g.in(f32, 2*n, 2*n)
			scaled := g.Add(g.Mul(x, g.Scalar(f32, 1.5)), g.Scalar(f32, 0.25))
			return g.Add(g.Mul(g.Sigmoid(scaled), g.Relu(x)), x)
		}},
	} {
		watch := &stopwatch{Driver: device, duration: *duration}
		err := w.check(watch, judge)
		report(w.name, watch.last, err)
	}
	return nil
}
