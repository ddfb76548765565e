// Embed carries its model inside its binary. The model names the primary colour that is nearest to a pixel.
package main

import (
	"context"
	"embed"
	"fmt"
	"log"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/tensor"
)

//go:generate go run ./generate

//go:embed colours.onnx
var files embed.FS

var colours = []string{"red", "green", "blue"}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	model, err := kn.OpenFS(files, "colours.onnx")
	if err != nil {
		return err
	}
	defer model.Close()

	rgba := []float32{
		0.9, 0.2, 0.1, 1,
		0.1, 0.4, 0.6, 1,
	}
	out, err := model.Run(ctx, kn.Tensors{"x": tensor.Of(rgba, 2, 4)})
	if err != nil {
		return err
	}
	for pixel := range 2 {
		chances, err := tensor.Data[float32](out["y"].Index(0, pixel))
		if err != nil {
			return err
		}
		best := slices.Index(chances, slices.Max(chances))
		fmt.Printf("pixel %d is %s (%.2f)\n", pixel, colours[best], chances[best])
	}
	return nil
}
