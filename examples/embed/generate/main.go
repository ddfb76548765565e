// Generate writes colours.onnx, where a real project would export a trained model.
package main

import (
	"log"
	"os"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

func main() {
	// Each colour's score is five times its own channel. Alpha counts for none.
	weights := tensor.Of([]float32{
		5, 0, 0,
		0, 5, 0,
		0, 0, 5,
		0, 0, 0,
	}, 4, 3)
	m := onnxtest.New(17)
	scores := m.Op("MatMul", m.Input("x", dtype.F32, "batch", 4), weights)
	m.Op("Softmax", scores)

	// ONNX requires a name for the graph and a type for its output.
	y := *m.Graph.Inputs[0].Type
	y.Dims = []onnxpb.Dim{y.Dims[0], {Size: 3}}
	m.Graph.Name, m.Graph.Nodes[1].Outputs[0] = "colours", "y"
	m.Graph.Outputs = []onnxpb.ValueInfo{{Name: "y", Type: &y}}
	if err := os.WriteFile("colours.onnx", m.Encode(), 0o666); err != nil {
		log.Fatal(err)
	}
}
