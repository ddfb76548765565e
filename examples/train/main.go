// Train fits a small classifier to three interleaved spirals. One run of the model is one step of gradient descent
// with momentum, and writes the new weights over the old.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"

	"github.com/kn/kn"
	"github.com/kn/kn/autodiff"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

const (
	classes, hidden  = 3, 32
	steps, batchSize = 1000, 64
	rate, momentum   = 0.1, 0.9
)

var parameters = []struct {
	name string
	dims []int
}{{"w1", []int{hidden, 2}}, {"b1", []int{hidden}}, {"w2", []int{classes, hidden}}, {"b2", []int{classes}}}

func main() {
	if _, err := train(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// network returns a graph whose inputs are the weights, the points x and their labels.
func network() *graph.Graph {
	g := graph.New()
	for _, p := range parameters {
		g.Input(p.name, dtype.F32, shape.FromInts(p.dims))
	}
	w := g.Inputs()
	x, labels := g.Input("x", dtype.F32, shape.Of("batch", 2)), g.Input("labels", dtype.I64, shape.Of("batch"))
	logits := g.Linear(g.Tanh(g.Linear(x, w["w1"], w["b1"])), w["w2"], w["b2"])
	oneHot := g.Cast(g.Equal(g.Unsqueeze(labels, 1), g.Iota(dtype.I64, shape.Fixed(classes))), dtype.F32)
	g.Output("loss", g.Neg(g.ReduceMean(g.ReduceSum(g.Mul(oneHot, g.LogSoftmax(logits, 1)), 1))))
	g.Output("accuracy", g.ReduceMean(g.Cast(g.Equal(g.ArgMax(logits, 1), labels), dtype.F32)))
	return g
}

// withUpdate adds an output for the next value of each weight and of its velocity, named as its input is.
func withUpdate(g *graph.Graph) *graph.Graph {
	var weights []graph.Value
	for _, p := range parameters {
		weights = append(weights, g.Inputs()[p.name])
	}
	for i, gradient := range autodiff.Grad(g, g.Outputs()["loss"], weights...) {
		name := parameters[i].name
		velocity := g.Input("velocity "+name, dtype.F32, gradient.Shape())
		velocity = g.Add(g.Mul(velocity, g.Scalar(dtype.F32, momentum)), gradient)
		g.Output("velocity "+name, velocity)
		g.Output(name, g.Sub(weights[i], g.Mul(velocity, g.Scalar(dtype.F32, rate))))
	}
	return g
}

// train reports its progress to w, and returns the accuracy on new points.
func train(ctx context.Context, w io.Writer) (float32, error) {
	step, err := kn.Compile(withUpdate(network()))
	if err != nil {
		return 0, err
	}
	defer step.Close()
	evaluate, err := kn.Compile(network())
	if err != nil {
		return 0, err
	}
	defer evaluate.Close()

	random := rand.New(rand.NewPCG(1, 2))
	in, out, held := kn.Tensors{}, kn.Tensors{}, kn.Tensors{}
	for _, p := range parameters {
		// The same tensors are inputs and outputs, so each step updates them in place.
		weight, velocity := normal(random, p.dims), tensor.Zeros(dtype.F32, p.dims...)
		in[p.name], out[p.name], held[p.name] = weight, weight, weight
		in["velocity "+p.name], out["velocity "+p.name] = velocity, velocity
	}
	held["x"], held["labels"] = spirals(random, 1000)
	loss, accuracy := make([]float32, 1), make([]float32, 1)
	scores := kn.Tensors{"loss": tensor.Of(loss).Reshape(), "accuracy": tensor.Of(accuracy).Reshape()}
	for i := 0; ; i++ {
		if i%(steps/5) == 0 {
			if err := evaluate.RunInto(ctx, held, scores); err != nil {
				return 0, err
			}
			fmt.Fprintf(w, "step %4d: loss %.3f, accuracy %.1f%%\n", i, loss[0], 100*accuracy[0])
		}
		if i == steps {
			return accuracy[0], nil
		}
		in["x"], in["labels"] = spirals(random, batchSize)
		if err := step.RunInto(ctx, in, out); err != nil {
			return 0, err
		}
	}
}

func normal(random *rand.Rand, dims []int) *tensor.Tensor {
	count := 1
	for _, size := range dims {
		count *= size
	}
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(random.NormFloat64() / math.Sqrt(float64(dims[len(dims)-1])))
	}
	return tensor.Of(values, dims...)
}

// spirals draws points, and says which arm each lies on.
func spirals(random *rand.Rand, count int) (x, labels *tensor.Tensor) {
	var points []float32
	var arms []int64
	for range count {
		arm, radius := random.Int64N(classes), 0.2+2*random.Float64()
		sin, cos := math.Sincos(2*math.Pi*float64(arm)/classes + 2*radius + 0.2*random.NormFloat64())
		points, arms = append(points, float32(radius*cos), float32(radius*sin)), append(arms, arm)
	}
	return tensor.Of(points, count, 2), tensor.Of(arms)
}
