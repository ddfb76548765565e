package hubtest

import (
	"slices"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

// Model returns an ONNX file with no inputs, whose output repeats the value, and its external data, which belongs
// at location.
func Model(value float32, location string) (model, data []byte) {
	weights := slices.Repeat([]float32{value}, 4096)
	m := onnxtest.New(17)
	m.Output(m.Op("Identity", tensor.Of(weights, len(weights))))
	m.Graph.Initializers[0].External = map[string]string{"location": location}
	return m.Encode(), elem.Bytes(weights)
}

// WholeModel returns an ONNX file that has no external data.
func WholeModel() []byte {
	m := onnxtest.New(17)
	return m.Output(m.Op("Identity", 1.0)).Encode()
}
