package ptx_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/tensor"
)

// elements returns the special values of a type, and then seeded ones of every magnitude, n in all.
func (r *rig) elements(t dtype.Type, n int) *tensor.Tensor {
	if !t.IsFloat() {
		values := []int64{0, 1, -1, 2, -2, 3, elem.Lowest(t).Int(), elem.Highest(t).Int(), 1<<24 + 1, 1<<62 + 1<<54 + 1}
		for len(values) < n {
			values = append(values, int64(r.random.Uint64())>>r.random.IntN(64))
		}
		return tensor.Of(values[:n]).Cast(t)
	}
	values := []float64{math.NaN()}
	for _, x := range []float64{
		0, 0.5, 1, 2, 2.5, 3, math.Inf(1), 0x1p-149, 0x1p-1074, 65520, 1 << 31, 1 << 63, 1 + 0x1p-8 + 0x1p-40,
	} {
		values = append(values, x, -x)
	}
	reach := map[dtype.Type]int{f16: 24, bf16: 133, f32: 149, dtype.F64: 1074}[t]
	for len(values) < n {
		exponent := r.random.IntN(10) - 4
		if len(values)%3 == 0 {
			exponent = r.random.IntN(2*reach) - reach
		}
		values = append(values, math.Ldexp(2*r.random.Float64()-1, exponent))
	}
	return tensor.Of(values[:n]).Cast(t)
}

// lastPlaces allows an error of some units in the last place, be the result normal or subnormal.
func lastPlaces(t dtype.Type, n float64) compare.Tolerance {
	unit := map[dtype.Type][2]float64{
		f16: {0x1p-10, 0x1p-24}, bf16: {0x1p-7, 0x1p-133}, f32: {0x1p-23, 0x1p-149}, dtype.F64: {0x1p-52, 0x1p-1074},
	}[t]
	if elem.IsHalf(t) {
		n = min(n, 1)
	}
	return compare.Tolerance{Relative: n * unit[0], Absolute: n * unit[1]}
}

// checkOutputs compares with ref: exactly, unless an output's name has a tolerance.
func checkOutputs(t *testing.T, r *rig, tolerances map[string]compare.Tolerance) {
	t.Helper()
	got := evaluate(t, r, cudatest.Open(t), kn.WithoutOptimization())
	for name, want := range expected(t, r) {
		if err := compare.Tensors(got[name], want, tolerances[name]); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func eachType(t *testing.T, test func(*testing.T, *rig, dtype.Type)) {
	for _, typ := range dtype.All() {
		t.Run(typ.String(), func(t *testing.T) {
			t.Parallel()
			test(t, newRig(false), typ)
		})
	}
}

func TestUnaryOperations(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig, typ dtype.Type) {
		x, tolerances := r.given(r.elements(typ, 4096)), map[string]compare.Tolerance{}
		for _, op := range graph.UnaryOps() {
			if op.Accepts(typ) {
				r.Output(op.String(), r.Unary(op, x))
			}
		}
		for _, op := range []elem.UnaryOp{
			elem.Sin, elem.Cos, elem.Atan, elem.Exp, elem.Log, elem.Sigmoid, elem.Tanh, elem.Erf, elem.Mish, elem.Softplus,
		} {
			tolerances[op.String()] = lastPlaces(typ, 8)
		}
		if typ == dtype.F64 {
			// Near a root, Go's sine is only this accurate. TestSinesNearRoots has exact values.
			tolerances["sin"] = compare.Tolerance{Relative: 8 * 0x1p-52, Absolute: 0x1p-52}
			tolerances["cos"] = tolerances["sin"]
		}
		checkOutputs(t, r, tolerances)
	})
}

// The expected values were computed with 2000 bits. The second angle is the f64 nearest to a multiple of pi/2.
func TestSinesNearRoots(t *testing.T) {
	r := newRig(false)
	x := r.given(tensor.Of([]float64{1e22, 6381956970095103 * 0x1p797, math.MaxFloat64, math.Pi,
		5419351, 1068966896, 6167950454}))
	r.Output("sin", r.Sin(x))
	r.Output("cos", r.Cos(x))
	got := evaluate(t, r, cudatest.Open(t))
	for name, want := range map[string][]float64{
		"sin": {
			-0.8522008497671888, 1, 0.004961954789184062, 1.2246467991473532e-16,
			-3.8200475070896605e-08, 1.0446332790737633e-09, 1.4973429144146398e-10,
		},
		"cos": {0.523214785395139, -4.687165924254628e-19, -0.9999876894265599, -1, -0.9999999999999992, -1, -1},
	} {
		if err := compare.Tensors(got[name], tensor.Of(want), lastPlaces(dtype.F64, 8)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBinaryOperations(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig, typ dtype.Type) {
		const n = 48
		x, y := r.given(r.elements(typ, n).Reshape(n, 1)), r.given(r.elements(typ, n))
		for _, op := range graph.BinaryOps() {
			if elem.Divides(elem.BinaryOp(op), typ) {
				r.Output(op.String(), r.Binary(op, x, r.Select(r.Equal(y, r.Scalar(typ, 0)), r.Scalar(typ, 7), y)))
			} else if op.Accepts(typ) {
				r.Output(op.String(), r.Binary(op, x, y))
			}
		}
		pow := lastPlaces(typ, 1)
		if typ == dtype.F64 {
			pow.Relative = 65520 * 0x1p-53 // Go multiplies out whole powers, and its error grows with them
		}
		checkOutputs(t, r, map[string]compare.Tolerance{"pow": pow})
	})
}

func TestCasts(t *testing.T) {
	eachType(t, func(t *testing.T, r *rig, from dtype.Type) {
		x := r.given(r.elements(from, 512))
		for _, to := range dtype.All() {
			r.Output(fmt.Sprint("cast to ", to), r.Cast(x, to))
			if to.Size() == from.Size() && to != dtype.Bool {
				r.Output(fmt.Sprint("bit cast to ", to), r.Cast(r.BitCast(x, to), dtype.F64))
			}
		}
		checkOutputs(t, r, nil)
	})
}
