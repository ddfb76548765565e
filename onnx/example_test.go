package onnx_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kn/kn"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

// An imported graph can be built upon: here the likeliest class becomes another output.
func ExampleImport() {
	g, err := onnx.Import("../examples/embed/colours.onnx")
	if err != nil {
		log.Fatal(err)
	}
	g.Output("class", g.ArgMax(g.Outputs()["y"], -1))

	model, err := kn.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(context.Background(), kn.Tensors{"x": tensor.Of([]float32{0, 0, 1, 1, 0, 1, 0, 1}, 2, 4)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[int64](out["class"]))
	// Output: [2 1] <nil>
}
