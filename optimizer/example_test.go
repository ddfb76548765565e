package optimizer_test

import (
	"fmt"
	"log"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/optimizer"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/shape"
)

func ExampleOptimize() {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of("n"))
	g.Output("y", g.Exp(g.Mul(x, g.Sigmoid(x))))

	optimized, err := optimizer.Optimize(g, cpu.New())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(optimized)
	// Output:
	// %0:f32[n] = input "x"
	// %1:f32[n] = fused{silu [0]; exp [1]} %0
	// output "y" %1
}
