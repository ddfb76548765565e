package tensorio_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	path := filepath.Join(dir, "scores.pb")
	if err := tensorio.WriteFile(path, tensor.Of([]float32{0.25, 0.75}, 1, 2), "scores"); err != nil {
		log.Fatal(err)
	}
	t, name, err := tensorio.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(name, t)
	// Output: scores f32[1,2] [0.25 0.75]
}
