package main

import (
	"math"
	"math/rand/v2"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

const vocabulary, width, maxLength = 50, 16, 64

// decoder builds one attention layer with random weights. Like an exported language model, it takes the new tokens
// and the keys and values of those before them, and returns each new token's logits and the longer keys and values.
func decoder() *graph.Graph {
	g, random := graph.New(), rand.New(rand.NewPCG(1, 2))
	weights := func(rows, columns int) graph.Value {
		data := make([]float32, rows*columns)
		for i := range data {
			data[i] = random.Float32() - 0.5
		}
		return g.Const(tensor.Of(data, rows, columns))
	}

	past, fresh := shape.Symbol("past"), shape.Symbol("fresh")
	tokens := g.Input("tokens", dtype.I64, shape.Of(fresh))
	pastKeys := g.Input("past_keys", dtype.F32, shape.Of(past, width))
	pastValues := g.Input("past_values", dtype.F32, shape.Of(past, width))

	allPositions := g.Iota(dtype.I64, past.Add(fresh))
	positions := g.Narrow(allPositions, 0, past, fresh)
	x := g.Add(g.Gather(weights(vocabulary, width), tokens, 0), g.Gather(weights(maxLength, width), positions, 0))
	keys := g.Concat(0, pastKeys, g.MatMul(x, weights(width, width)))
	values := g.Concat(0, pastValues, g.MatMul(x, weights(width, width)))

	later := g.Greater(allPositions, g.Unsqueeze(positions, 1))
	mask := g.Select(later, g.Scalar(dtype.F32, math.Inf(-1)), g.Scalar(dtype.F32, 0))
	x = g.Add(x, g.Attention(g.MatMul(x, weights(width, width)), keys, values, graph.AttentionOptions{Mask: mask}))

	g.Output("logits", g.MatMul(x, weights(width, vocabulary)))
	g.Output("keys", keys)
	g.Output("values", values)
	return g
}
