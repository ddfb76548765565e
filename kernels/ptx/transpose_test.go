package ptx_test

import (
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
)

func TestTransposes(t *testing.T) {
	cases := []kernelCase{
		{"too narrow for tiles", "map", func(r *rig) graph.Value { return r.Transpose(r.in(f32, free(3), free(50))) }},
		{"axes around and between", "transpose", func(r *rig) graph.Value {
			return r.Permute(r.in(f32, 2, free(17), 3, free(6), 7), 0, 3, 4, 2, 1)
		}},
		{"with arithmetic", "transpose", func(r *rig) graph.Value {
			return r.Mul(r.Add(r.in(f32, 35, free(20)), r.Transpose(r.in(f32, free(20), 35))), r.in(f32, free(20)))
		}},
	}
	for _, t := range []dtype.Type{dtype.I8, f16, f32, dtype.F64} {
		cases = append(cases, kernelCase{t.String(), "transpose", func(r *rig) graph.Value {
			return r.Transpose(r.in(t, 2, free(33), free(70)))
		}})
	}
	runCases(t, wideDevice, cases)
}
