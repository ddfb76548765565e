// Gcn trains a two-layer graph convolution network to find the two communities of a graph, and then runs it on graphs
// of other sizes. The edges are inputs, so one compiled model serves every graph.
package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"

	"github.com/kn/kn"
	"github.com/kn/kn/autodiff"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/sparse"
	"github.com/kn/kn/tensor"
)

const features, hidden, communities = 4, 8, 2

func main() {
	random := rand.New(rand.NewPCG(1, 2))
	weights, err := train(context.Background(), random)
	if err != nil {
		log.Fatal(err)
	}
	m, err := kn.Compile(classifier(weights))
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	for _, nodes := range []int{100, 1000, 10000} {
		in := drawGraph(random, nodes)
		out, err := m.Run(context.Background(), in)
		if err != nil {
			log.Fatal(err)
		}
		share, err := accuracy(out["community"])
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%d nodes, %d edges: %.1f%% right\n", nodes, in["from"].Len(), 100*share)
	}
}

// network returns each node's scores: Â·relu(Â·X·W1)·W2, where Â is the adjacency matrix scaled by the degrees.
func network(g *graph.Graph, w1, w2 graph.Value) graph.Value {
	x := g.Input("x", dtype.F32, shape.Of("nodes", features))
	from, to := g.Input("from", dtype.I32, shape.Of("edges")), g.Input("to", dtype.I32, shape.Of("edges"))
	ones := func(size string) graph.Value { return g.Broadcast(g.Scalar(dtype.F32, 1), shape.Of(size)) }

	a := sparse.NewCOO(g, shape.Of("nodes", "nodes"), to, from, ones("edges")).As(sparse.CSR)
	d := sparse.NewDiagonal(g, a.Shape(), g.Reciprocal(g.Sqrt(a.MatMul(ones("nodes")))))
	a = d.MatMulSparse(a).MatMulSparse(d)

	h := g.Relu(a.MatMul(g.MatMul(x, w1)))
	return a.MatMul(g.MatMul(h, w2))
}

func classifier(weights kn.Tensors) *graph.Graph {
	g := graph.New()
	g.Output("community", g.ArgMax(network(g, g.Const(weights["w1"]), g.Const(weights["w2"])), 1))
	return g
}

// train does gradient descent on one graph, and updates the weights in place.
func train(ctx context.Context, random *rand.Rand) (kn.Tensors, error) {
	const nodes, steps, rate = 400, 100, 1
	g := graph.New()
	w1 := g.Input("w1", dtype.F32, shape.Of(features, hidden))
	w2 := g.Input("w2", dtype.F32, shape.Of(hidden, communities))
	labels := g.Mod(g.Iota(dtype.I32, shape.Symbol("nodes")), g.Scalar(dtype.I32, communities))
	isRight := g.Equal(g.Unsqueeze(labels, 1), g.Iota(dtype.I32, shape.Fixed(communities)))
	loss := g.Neg(g.ReduceMean(g.Mul(g.LogSoftmax(network(g, w1, w2), 1), g.Cast(isRight, dtype.F32))))
	gradients := autodiff.Grad(g, loss, w1, w2)
	g.Output("w1", g.Sub(w1, g.Mul(gradients[0], g.Scalar(dtype.F32, rate))))
	g.Output("w2", g.Sub(w2, g.Mul(gradients[1], g.Scalar(dtype.F32, rate))))
	m, err := kn.Compile(g)
	if err != nil {
		return nil, err
	}
	defer m.Close()

	weights := kn.Tensors{
		"w1": tensor.Of(noise(random, features*hidden), features, hidden),
		"w2": tensor.Of(noise(random, hidden*communities), hidden, communities),
	}
	in := drawGraph(random, nodes)
	maps.Copy(in, weights)
	for range steps {
		if err := m.RunInto(ctx, in, weights); err != nil {
			return nil, err
		}
	}
	return weights, nil
}

// drawGraph puts node i in community i%2. Most edges stay within a community, and each node has one to itself.
// A node's own features are so noisy that by them alone about 69% at best can be placed.
func drawGraph(random *rand.Rand, nodes int) kn.Tensors {
	const edgesEach, crossing = 5, 0.05
	x := noise(random, nodes*features)
	var from, to []int32
	for i := range int32(nodes) {
		x[i*features] += float32(i%communities) - 0.5
		from, to = append(from, i), append(to, i)
		for range edgesEach {
			j := random.Int32N(int32(nodes/communities))*communities + i%communities
			if random.Float64() < crossing {
				j ^= 1
			}
			from, to = append(from, i, j), append(to, j, i)
		}
	}
	return kn.Tensors{"x": tensor.Of(x, nodes, features), "from": tensor.Of(from), "to": tensor.Of(to)}
}

func noise(random *rand.Rand, n int) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(random.NormFloat64())
	}
	return x
}

func accuracy(guesses *tensor.Tensor) (float64, error) {
	guessed, err := tensor.Data[int64](guesses)
	right := 0.0
	for i, community := range guessed {
		if int(community) == i%communities {
			right++
		}
	}
	return right / float64(len(guessed)), err
}
