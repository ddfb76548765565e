// Package demo holds the model of "kncli demo", which tells four figures apart, and draws images for it.
// train.py made the model.
package demo

import (
	"bytes"
	"context"
	"embed"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/tensor"
)

const modelFile = "figures.onnx"

//go:embed figures.onnx
var files embed.FS

// Figures names the model's classes, in order.
var Figures = []string{"circle", "square", "triangle", "cross"}

// Open compiles the model.
func Open(options ...kn.Option) (*kn.Model, error) { return kn.OpenFS(files, modelFile, options...) }

// Operators lists the operator of each node in the model's file.
func Operators() ([]string, error) {
	data, err := files.ReadFile(modelFile)
	if err != nil {
		return nil, err
	}
	model, err := onnxpb.ReadModel(bytes.NewReader(data), int64(len(data)), quota.Limits{})
	if err != nil {
		return nil, err
	}
	operators := make([]string, len(model.Graph.Nodes))
	for i, node := range model.Graph.Nodes {
		operators[i] = node.Op
	}
	return operators, nil
}

// Inputs returns the model's inputs for one image.
func Inputs(image Image) kn.Tensors { return kn.Tensors{"image": tensor.Of(image, 1, 1, side, side)} }

// Predict returns the figure that the model sees in the image, and the probability that it gives to it.
func Predict(ctx context.Context, model *kn.Model, image Image) (figure string, probability float32, err error) {
	outputs, err := model.Run(ctx, Inputs(image))
	if err != nil {
		return "", 0, err
	}
	probabilities, err := tensor.Data[float32](outputs["probabilities"])
	if err != nil {
		return "", 0, err
	}
	best := max(slices.Index(probabilities, slices.Max(probabilities)), 0) // a NaN is at no index
	return Figures[best], probabilities[best], nil
}
