package cpu_test

import (
	"fmt"
	"log"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/shape"
)

func ExampleNew() {
	g := graph.New()
	g.Output("y", g.Relu(g.Neg(g.Input("x", dtype.F32, shape.Of("n")))))

	m, err := kn.Compile(g, kn.WithBackend(cpu.New(cpu.WithThreads(2), cpu.WithoutWinograd())))
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	fmt.Println(m.Kernels())
	// Output: [neg+max f32[n]]
}
