package runtime_test

import (
	"fmt"
	"log"

	"github.com/kn/kn"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
)

// Whoever makes a backend closes it, after the models that use it.
func ExampleBackend() {
	for _, backend := range []*kn.Backend{cpu.New(cpu.WithThreads(2)), ref.New()} {
		model, err := kn.Open("../examples/embed/colours.onnx", kn.WithBackend(backend))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(backend.Name(), "gives", model.Outputs())
		model.Close()
		backend.Close()
	}
	// Output:
	// cpu gives [y: f32[batch,3]]
	// ref gives [y: f32[batch,3]]
}
