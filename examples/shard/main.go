// Shard splits the hidden layer of a small network over two models, and shows that their results add up to the whole's.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/shard"
	"github.com/kn/kn/tensor"
)

const features, hidden, classes, replicas = 8, 32, 3, 2

func main() {
	whole, summed, err := compare(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("one model:  %.4f\ntwo shards: %.4f\n", whole, summed)
}

func compare(ctx context.Context, options ...kn.Option) (whole, summed []float32, err error) {
	random := rand.New(rand.NewPCG(1, 2))
	x, up, down := draw(random, 2, features), draw(random, features, hidden), draw(random, hidden, classes)
	if whole, err = run(ctx, x, up, down, options); err != nil {
		return nil, nil, err
	}

	// Each replica has some of the hidden units: those columns of the first matrix, and those rows of the second.
	ups, upErr := shard.Split(up, shard.Cut{Axis: 1, Ways: replicas})
	downs, downErr := shard.Split(down, shard.Cut{Axis: 0, Ways: replicas})
	if err := errors.Join(upErr, downErr); err != nil {
		return nil, nil, err
	}
	summed = make([]float32, len(whole))
	for i := range replicas {
		part, err := run(ctx, x, ups[i], downs[i], options)
		if err != nil {
			return nil, nil, err
		}
		for j, v := range part {
			summed[j] += v
		}
	}
	return whole, summed, nil
}

func run(ctx context.Context, x, up, down *tensor.Tensor, options []kn.Option) ([]float32, error) {
	g := graph.New()
	in := g.Input("x", dtype.F32, shape.Of("batch", features))
	g.Output("y", g.MatMul(g.Relu(g.MatMul(in, g.Const(up))), g.Const(down)))
	m, err := kn.Compile(g, options...)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	out, err := m.Run(ctx, kn.Tensors{"x": x})
	if err != nil {
		return nil, err
	}
	return tensor.Data[float32](out["y"])
}

func draw(random *rand.Rand, rows, cols int) *tensor.Tensor {
	data := make([]float32, rows*cols)
	for i := range data {
		data[i] = random.Float32() - 0.5
	}
	return tensor.Of(data, rows, cols)
}
