package passes_test

import (
	"math"
	"testing"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
)

func TestActivations(t *testing.T) {
	gelu := func(root, one, half float64) func(*sketch) graph.Value {
		return func(s *sketch) graph.Value {
			x := s.in(3, 17)
			return s.times(s.Mul(x, s.plus(s.Erf(s.Div(x, s.number(root))), one)), half)
		}
	}
	geluTanh := func(cubic, power float64) func(*sketch) graph.Value {
		return func(s *sketch) graph.Value {
			x := s.in(3, 17)
			inner := s.Add(x, s.times(s.Pow(x, s.number(power)), cubic))
			return s.Mul(s.times(x, 0.5), s.plus(s.Tanh(s.times(inner, math.Sqrt(2/math.Pi))), 1))
		}
	}
	check(t,
		rewrite{"gelu", gelu(math.Sqrt2, 1, 0.5), "gelu"},
		rewrite{"gelu with the half on the gate", func(s *sketch) graph.Value {
			x := s.in(5)
			return s.Mul(s.Mul(s.number(0.5), s.Add(s.number(1), s.Erf(s.times(x, 1/math.Sqrt2)))), x)
		}, "gelu"},
		rewrite{"gated gelu", func(s *sketch) graph.Value { return s.Mul(gelu(math.Sqrt2, 1, 0.5)(s), s.in(17)) }, "gelu+mul"},
		rewrite{"another root", gelu(1.414, 1, 0.5), "no gelu"},
		rewrite{"another shift", gelu(math.Sqrt2, 2, 0.5), "no gelu"},
		rewrite{"another factor", gelu(math.Sqrt2, 1, 0.25), "no gelu"},
		rewrite{"gelu by tanh", geluTanh(0.044715, 3), "gelu_tanh"},
		rewrite{"another cubic", geluTanh(0.045, 3), "no gelu"},
		rewrite{"a square", geluTanh(0.044715, 2), "no gelu"},
		rewrite{"silu", func(s *sketch) graph.Value { x := s.in(9); return s.Mul(s.Sigmoid(x), x) }, "silu"},
		rewrite{"another gate", func(s *sketch) graph.Value { return s.Mul(s.in(9), s.Sigmoid(s.in(9))) }, "sigmoid+mul"},
	)
}

func TestRows(t *testing.T) {
	layerNorm := func(meanAxis, varianceAxis int) func(*sketch) graph.Value {
		return func(s *sketch) graph.Value {
			x := s.in(6, 6, 6)
			centred := s.Sub(x, s.ReduceKeeping(graph.ReduceMean, x, meanAxis))
			variance := s.ReduceKeeping(graph.ReduceMean, s.Pow(centred, s.number(2)), varianceAxis)
			return s.Add(s.Mul(s.Div(centred, s.Sqrt(s.plus(variance, 1e-3))), s.weight(6)), s.weight(6))
		}
	}
	softmax := func(sumAxis int) func(*sketch) graph.Value {
		return func(s *sketch) graph.Value {
			x := s.in(5, 5)
			e := s.Exp(s.Sub(x, s.ReduceKeeping(graph.ReduceMax, x, 1)))
			return s.Div(e, s.ReduceKeeping(graph.ReduceSum, e, sumAxis))
		}
	}
	rms := func(reduce func(s *sketch, squares graph.Value) graph.Value) func(*sketch) graph.Value {
		return func(s *sketch) graph.Value {
			x := s.in(4, 4)
			return s.Mul(s.weight(4), s.Mul(x, s.Reciprocal(s.Sqrt(s.plus(reduce(s, s.Mul(x, x)), 1e-3)))))
		}
	}
	check(t,
		rewrite{"layer norm", layerNorm(2, 2), "layer_norm+mul+add"},
		rewrite{"a middle axis", layerNorm(1, 1), "no norm"},
		rewrite{"the mean on another axis", layerNorm(1, 2), "no layer_norm"},
		rewrite{"rms norm", rms(func(s *sketch, x graph.Value) graph.Value { return s.ReduceKeeping(graph.ReduceMean, x, 1) }), "rms_norm+mul"},
		rewrite{"a sum", rms(func(s *sketch, x graph.Value) graph.Value { return s.ReduceKeeping(graph.ReduceSum, x, 1) }), "no norm"},
		rewrite{"row means used as columns", rms(func(s *sketch, x graph.Value) graph.Value {
			return s.Unsqueeze(s.ReduceMean(x, 1), 0)
		}), "no norm"},
		rewrite{"softmax", softmax(1), "softmax"},
		rewrite{"the sum on another axis", softmax(0), "no softmax"},
	)
}

func TestAttention(t *testing.T) {
	type weigh func(s *sketch, q, k graph.Value) graph.Value
	attend := func(weights weigh) func(*sketch) graph.Value {
		return func(s *sketch) graph.Value {
			return s.MatMul(weights(s, s.in(2, 3, 8, 8), s.in(2, 3, 8, 8)), s.in(2, 3, 8, 8))
		}
	}
	scores := func(s *sketch, q, k graph.Value) graph.Value { return s.Div(s.MatMul(q, s.Transpose(k)), s.number(3)) }
	replacingNaN := func(with float64) weigh {
		return func(s *sketch, q, k graph.Value) graph.Value {
			hidden := s.Less(s.in(8, 1), s.number(0))
			p := s.Softmax(s.Add(scores(s, q, k), s.Select(hidden, s.number(math.Inf(-1)), s.number(0))), -1)
			return s.Select(s.NotEqual(p, p), s.number(with), p)
		}
	}
	check(t,
		rewrite{"plain", attend(func(s *sketch, q, k graph.Value) graph.Value { return s.Softmax(scores(s, q, k), -1) }), "attention"},
		rewrite{"the mask first", attend(func(s *sketch, q, k graph.Value) graph.Value {
			return s.Softmax(s.Add(s.in(2, 1, 1, 8), scores(s, q, k)), -1)
		}), "attention"},
		rewrite{"scaled operands, and keys transposed as one batch", attend(func(s *sketch, q, k graph.Value) graph.Value {
			kT := s.Reshape(s.Transpose(s.Reshape(s.Permute(s.in(2, 8, 3, 8), 0, 2, 1, 3), shape.Of(6, 8, 8))), k.Shape())
			return s.Softmax(s.MatMul(s.times(q, 0.6), s.times(kT, 0.7)), -1)
		}), "attention"},
		rewrite{"grouped heads", func(s *sketch) graph.Value {
			repeated := func() graph.Value { return s.RepeatEach(s.in(2, 2, 5, 8), 1, shape.Fixed(3)) }
			return s.Attention(s.in(2, 6, 4, 8), repeated(), repeated(), graph.AttentionOptions{Mask: s.in(2, 1, 4, 5)})
		}, "attention"},
		rewrite{"keys and values grouped differently", func(s *sketch) graph.Value {
			k, v := s.RepeatEach(s.in(2, 2, 5, 8), 1, shape.Fixed(3)), s.Repeat(s.in(2, 2, 5, 8), 1, shape.Fixed(3))
			return s.Attention(s.in(2, 6, 4, 8), k, v, graph.AttentionOptions{})
		}, "copy; copy; attention"},
		rewrite{"fully masked rows", attend(replacingNaN(0)), "less+select; attention"},
		rewrite{"NaN replaced by something else", attend(replacingNaN(0.5)), "no attention"},
		rewrite{"softmax over queries", attend(func(s *sketch, q, k graph.Value) graph.Value { return s.Softmax(scores(s, q, k), 2) }), "no attention"},
		rewrite{"log softmax", attend(func(s *sketch, q, k graph.Value) graph.Value { return s.LogSoftmax(scores(s, q, k), -1) }), "no attention"},
		rewrite{"a scaled mask", attend(func(s *sketch, q, k graph.Value) graph.Value {
			return s.Softmax(s.times(s.Add(scores(s, q, k), s.in(8, 8)), 0.3), -1)
		}), "mul; attention"},
		rewrite{"heads merged into the batch, and two masks", func(s *sketch) graph.Value {
			biased := s.Add(scores(s, s.in(6, 4, 8), s.in(6, 5, 8)), s.in(6, 1, 5))
			p := s.Softmax(s.Add(s.Reshape(biased, shape.Of(2, 3, 4, 5)), s.in(2, 1, 4, 5)), -1)
			return s.MatMul(s.Reshape(p, shape.Of(6, 4, 5)), s.in(6, 5, 7))
		}, "add; attention"},
		rewrite{"a reshape that regroups the rows", attend(func(s *sketch, q, k graph.Value) graph.Value {
			return s.Reshape(s.Softmax(s.Reshape(scores(s, q, k), shape.Of(2, 3, 4, 16)), -1), q.Shape())
		}), "no attention"},
		rewrite{"one key's weight repeated", attend(func(s *sketch, q, _ graph.Value) graph.Value {
			return s.Broadcast(s.Softmax(scores(s, q, s.in(2, 3, 1, 8)), -1), q.Shape())
		}), "no attention"},
		rewrite{"a mask that selects", attend(func(s *sketch, q, k graph.Value) graph.Value {
			return s.Softmax(s.Select(s.Less(s.in(8, 8), s.number(1)), scores(s, q, k), s.number(-1e38)), -1)
		}), "less+select; attention"},
		rewrite{"a mask that selects a score of 0", attend(func(s *sketch, q, k graph.Value) graph.Value {
			return s.Softmax(s.Select(s.Less(s.in(8, 8), s.number(1)), scores(s, q, k), s.number(0)), -1)
		}), "no attention"},
		rewrite{"a scale after a mask that selects", attend(func(s *sketch, q, k graph.Value) graph.Value {
			return s.Softmax(s.Mul(s.Select(s.Less(s.in(8, 8), s.number(1)), scores(s, q, k), s.number(-9)), s.number(0.5)), -1)
		}), "no attention"},
		rewrite{"the weights are an output", attend(func(s *sketch, q, k graph.Value) graph.Value {
			p := s.Softmax(scores(s, q, k), -1)
			s.Output("weights", p)
			return p
		}), "no attention"},
	)
}
