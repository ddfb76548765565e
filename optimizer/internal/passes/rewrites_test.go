package passes_test

import (
	"math"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func TestSimplify(t *testing.T) {
	casts := func(from *tensor.Tensor, to ...dtype.Type) func(*sketch) graph.Value {
		return func(s *sketch) graph.Value {
			x := s.given(from)
			for _, t := range to {
				x = s.Cast(x, t)
			}
			return x
		}
	}
	bytes, words := tensor.Of([]int8{-1, -128, 5}), tensor.Of([]int16{-1, 300, 5})
	check(t,
		rewrite{"constants", func(s *sketch) graph.Value { return s.Add(s.in(3), s.ReduceSum(s.Exp(s.weight(4, 3)), 0)) }, "add"},
		rewrite{"dead code", func(s *sketch) graph.Value { x := s.in(3, 3); s.MatMul(x, x); return s.Neg(x) }, "neg"},
		rewrite{"twins", func(s *sketch) graph.Value { x := s.in(3, 3); return s.Mul(s.Softmax(x, 1), s.Softmax(x, 1)) }, "softmax; mul"},
		rewrite{"near twins", func(s *sketch) graph.Value {
			x := s.in(3, 3)
			return s.Mul(s.LayerNorm(x, graph.LayerNormOptions{Epsilon: 1}), s.LayerNorm(x, graph.LayerNormOptions{Epsilon: 1 + 1e-9}))
		}, "layer_norm; layer_norm+mul"},
		rewrite{"identities", func(s *sketch) graph.Value { return s.Exp(s.Neg(s.Neg(s.Sub(s.times(s.in(3), 1), s.number(0))))) }, "exp"},
		rewrite{"adding 0 changes -0", func(s *sketch) graph.Value {
			return s.Reciprocal(s.plus(s.given(tensor.Of([]float32{float32(math.Copysign(0, -1))})), 0))
		}, "add+reciprocal"},
		rewrite{"a lossless cast", casts(bytes, dtype.I16, dtype.U32), "cast"},
		rewrite{"a cast that wraps", casts(bytes, dtype.U16, dtype.U32), "cast+cast"},
		rewrite{"a cast that saturates", casts(words, dtype.F32, dtype.U8), "cast+cast"},
		rewrite{"views", func(s *sketch) graph.Value {
			x := s.Transpose(s.Transpose(s.in(4, 6)))
			return s.Exp(s.Gather(s.Reshape(x, shape.Of(2, 12)), s.Scalar(dtype.I64, -1), 0))
		}, "exp"},
		rewrite{"zeros before a convolution", paddedConv(0), "conv; copy"},
		rewrite{"ones before a convolution", paddedConv(1), "copy; copy; copy; conv; copy"},
	)
}

func paddedConv(value float64) func(*sketch) graph.Value {
	return func(s *sketch) graph.Value {
		x := s.Pad(s.in(1, 2, 5, 5), graph.PadOptions{Before: []int{0, 0, 1, 0}, After: []int{0, 0, 0, 2}, Value: value})
		return s.Conv(x, s.weight(3, 2, 3, 3), graph.ConvOptions{Padding: []int{1, 1}})
	}
}

func TestFoldingCostsNoMemory(t *testing.T) {
	const n = 300
	for name, build := range map[string]func(*sketch) graph.Value{
		"an outer product": func(s *sketch) graph.Value { return s.Mul(s.weight(n, 1), s.weight(1, n)) },
		"a broadcast":      func(s *sketch) graph.Value { return s.Flatten(s.Exp(s.Broadcast(s.weight(n), shape.Of(n, n))), 0) },
		"a wider type": func(s *sketch) graph.Value {
			return s.Cast(s.Const(tensor.Zeros(dtype.I8, n, n)), dtype.F32)
		},
	} {
		bytes := 0
		for _, d := range constants(t, rewrite{build: build}.sketch().Graph) {
			bytes += d.Len() * d.DType.Size()
		}
		if bytes > n*n {
			t.Errorf("%s became %d bytes of constants", name, bytes)
		}
	}
}

func TestLargeConstantsAreDerivedWhenLoaded(t *testing.T) {
	r := rewrite{"scaled weights", func(s *sketch) graph.Value {
		return s.MatMul(s.in(2, 150), s.times(s.Transpose(s.weight(200, 150)), 0.1))
	}, "matmul"}
	check(t, r)
	if all := constants(t, r.sketch().Graph); len(all) != 1 || all[0].Loads == 0 {
		t.Errorf("the constants are %v, want one that is not held", all)
	}
	check(t, rewrite{"a chain that reads each step twice", func(s *sketch) graph.Value {
		w := s.weight(150, 150)
		for range 50 {
			w = s.Max(w, s.Transpose(w))
		}
		return s.Add(s.in(150), w)
	}, "add"})
}

func TestAffineChains(t *testing.T) {
	integers := func(s *sketch, dims ...int) graph.Value { return s.Cast(s.times(s.weight(dims...), 50), dtype.I32) }
	check(t,
		rewrite{"floats keep their steps", func(s *sketch) graph.Value {
			return s.plus(s.Div(s.Sub(s.times(s.in(9), 3), s.number(1)), s.number(0.7)), 2)
		}, "mul+sub+div+add"},
		rewrite{"a division that is an exact product", func(s *sketch) graph.Value { return s.Div(s.in(9), s.number(4)) }, "mul"},
		rewrite{"integers", func(s *sketch) graph.Value {
			return s.times(s.plus(s.times(s.given(tensor.Of([]int8{-128, 3, 127})), 77), 100), 5)
		}, "mul+add"},
		rewrite{"a row and a column", func(s *sketch) graph.Value {
			return s.Add(s.Add(s.given(s.draw(4, 4).Cast(dtype.I32)), integers(s, 4)), integers(s, 4, 1))
		}, "add+add"},
	)
}

func TestClampChains(t *testing.T) {
	clamps := func(bounds ...float64) func(*sketch) graph.Value {
		return func(s *sketch) graph.Value {
			x := s.given(tensor.Of([]float32{-9, -1, 0, 0.5, 3, 9, float32(math.NaN())}))
			for ; len(bounds) > 0; bounds = bounds[2:] {
				x = s.Clamp(x, bounds[0], bounds[1])
			}
			return x
		}
	}
	inf := math.Inf(1)
	check(t,
		rewrite{"nested", clamps(0, inf, -1, 6, 0.25, 4), "max+min"},
		rewrite{"disjoint", clamps(-2, -1, 1, 2), "max+min"},
		rewrite{"crossed", clamps(2, 1, -inf, 5), "max+min"},
		rewrite{"unbounded", clamps(-inf, inf), "copy"},
		rewrite{"NaN", clamps(math.NaN(), inf, 0, inf), "max+max"},
	)
}

func TestFoldBatchNorms(t *testing.T) {
	product := func(s *sketch) graph.Value { return s.MatMul(s.in(4, 4), s.weight(4, 4)) }
	scaledConv := func(dims ...int) func(*sketch) graph.Value {
		return func(s *sketch) graph.Value {
			y := s.Conv(s.in(2, 4, 4, 4), s.weight(4, 2, 1, 1), graph.ConvOptions{Groups: 2, Bias: s.weight(4)})
			return s.Permute(s.Add(s.Mul(y, s.weight(dims...)), s.weight(dims...)), 0, 2, 3, 1)
		}
	}
	check(t,
		rewrite{"batch norm", scaledConv(4, 1, 1), "conv+add"},
		rewrite{"along the width", scaledConv(4), "conv+add+mul+add"},
		rewrite{"columns", func(s *sketch) graph.Value { return s.Mul(s.MatMul(s.in(4, 4), s.weight(4, 4)), s.weight(4)) }, "matmul"},
		rewrite{"rows", func(s *sketch) graph.Value { return s.Mul(s.MatMul(s.in(4, 4), s.weight(4, 4)), s.weight(4, 1)) }, "matmul+mul"},
		rewrite{"a mean and a deviation", func(s *sketch) graph.Value {
			return s.Add(s.Div(s.Sub(product(s), s.weight(4)), s.plus(s.weight(4), 3)), s.weight(4))
		}, "matmul+add"},
		rewrite{"an epsilon after a shift", func(s *sketch) graph.Value {
			y := s.MatMul(s.given(tensor.Zeros(dtype.F32, 4, 4)), s.weight(4, 4))
			return s.Log(s.plus(s.times(s.plus(s.plus(y, -1), 1), 0.5), 1e-8))
		}, "matmul+add+log"},
		rewrite{"one column counts", func(s *sketch) graph.Value {
			w := s.Concat(1, s.weight(41, 3), s.Broadcast(s.number(1), shape.Of(41, 1)))
			return s.Div(s.MatMul(s.in(4, 41), w), s.number(41))
		}, "matmul+div"},
		rewrite{"rounding by a large shift", func(s *sketch) graph.Value {
			return s.plus(s.plus(product(s), 0x1.8p23), -0x1.8p23)
		}, "matmul+add+add"},
		rewrite{"scales whose product underflows", func(s *sketch) graph.Value {
			y := s.MatMul(s.given(tensor.Of([]float32{float32(math.Inf(1)), 0, 0, 0}, 1, 4)), s.weight(4, 4))
			return s.times(s.times(y, 1e-30), 1e-30)
		}, "matmul+mul"},
		rewrite{"weights that are used twice", func(s *sketch) graph.Value {
			w := s.weight(4, 4)
			return s.MatMul(s.times(s.MatMul(s.in(4, 4), w), 0.3), w)
		}, "matmul; matmul"},
	)
}

func TestFusion(t *testing.T) {
	check(t,
		rewrite{"a diamond with casts", func(s *sketch) graph.Value {
			x := s.Cast(s.given(tensor.Of([]int32{1, 2, 3})), dtype.F32)
			return s.Cast(s.Add(s.Exp(x), s.Neg(x)), dtype.F64)
		}, "cast+exp+neg+add+cast"},
		rewrite{"a value that is an output too", func(s *sketch) graph.Value {
			x := s.Exp(s.in(3))
			s.Output("x", x)
			return s.Neg(x)
		}, "exp; neg"},
		rewrite{"cheap work before a broadcast", func(s *sketch) graph.Value { return s.Add(s.in(4, 5), s.Abs(s.in(5))) }, "abs+add"},
		rewrite{"dear work before a broadcast", func(s *sketch) graph.Value { return s.Add(s.in(4, 5), s.Exp(s.in(5))) }, "exp; add"},
		rewrite{"over a reshape", func(s *sketch) graph.Value {
			y := s.Reshape(s.MatMul(s.in(6, 4), s.weight(4, 5)), shape.Of(2, 3, 5))
			return s.Tanh(s.Add(s.Add(y, s.weight(5)), s.in(2, 3, 5)))
		}, "matmul+add+add+tanh"},
		rewrite{"a reshape that regroups the columns", func(s *sketch) graph.Value {
			return s.Add(s.Reshape(s.MatMul(s.in(3, 4), s.weight(4, 6)), shape.Of(3, 2, 3)), s.weight(3))
		}, "matmul; add"},
		rewrite{"a product that is read twice", func(s *sketch) graph.Value {
			y := s.MatMul(s.in(4, 4), s.weight(4, 4))
			return s.MatMul(s.Relu(y), y)
		}, "matmul; max; matmul"},
		rewrite{"a concat of products", func(s *sketch) graph.Value {
			x := s.in(3, 4)
			return s.Concat(1, s.MatMul(x, s.weight(4, 2)), s.Exp(x), s.Relu(s.MatMul(x, s.weight(4, 17))))
		}, "matmul; exp; matmul+max"},
	)
}

func TestProjections(t *testing.T) {
	attend := func(project func(s *sketch, x graph.Value, i int) graph.Value) func(*sketch) graph.Value {
		return func(s *sketch) graph.Value {
			x := s.in(5, 8)
			var heads [3]graph.Value
			for i := range heads {
				heads[i] = s.Permute(s.Reshape(project(s, x, i), shape.Of(5, 2, -1)), 1, 0, 2)
			}
			return s.Permute(s.Attention(heads[0], heads[1], heads[2], graph.AttentionOptions{Scale: 0.02}), 1, 0, 2)
		}
	}
	plain := func(s *sketch, x graph.Value, i int) graph.Value { return s.MatMul(x, s.weight(8, 4+i/2*2)) }
	check(t,
		rewrite{"no bias", attend(plain), "matmul; attention"},
		rewrite{"biases", attend(func(s *sketch, x graph.Value, i int) graph.Value {
			return s.Add(plain(s, x, i), s.weight(1, 4+i/2*2))
		}), "matmul+add; attention"},
		rewrite{"biases along the rows", attend(func(s *sketch, x graph.Value, i int) graph.Value {
			return s.Add(plain(s, x, i), s.weight(5, 1))
		}), "matmul+add; matmul+add; matmul+add; attention"},
		rewrite{"one has an epilogue", attend(func(s *sketch, x graph.Value, i int) graph.Value {
			if i == 1 {
				return s.Tanh(plain(s, x, i))
			}
			return plain(s, x, i)
		}), "matmul; matmul+tanh; attention"},
	)
}
