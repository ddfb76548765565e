package cuda_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/cuda"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// A program that would rather use the CPU than fail has to say so.
func ExampleOpen() {
	backend, err := cuda.Open(0)
	if errors.Is(err, cuda.ErrNoDriver) || errors.Is(err, cuda.ErrNoDevice) {
		backend = cpu.New()
	} else if err != nil {
		log.Fatal(err)
	}
	defer backend.Close()

	g := graph.New()
	g.Output("y", g.Relu(g.Input("x", dtype.F32, shape.Of("n"))))
	model, err := kn.Compile(g, kn.WithBackend(backend))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	out, err := model.Run(context.Background(), kn.Tensors{"x": tensor.Of([]float32{-1, 2})})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["y"]))
	// Output: [0 2] <nil>
}
