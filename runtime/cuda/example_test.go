package cuda_test

import (
	"errors"
	"log"

	"github.com/kn/kn"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/cuda"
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

	model, err := kn.Open("model.onnx", kn.WithBackend(backend))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	log.Println("ready on", backend.Name())
}
