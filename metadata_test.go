package kn_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

func TestMetadata(t *testing.T) {
	field := func(number protowire.Number, text string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), text))
	}
	file := onnxtest.New(18)
	file.Output(file.Input("x", dtype.F32))
	more := field(2, "tool") + field(3, "1.0") + field(4, "org.example") + "\x28\x07" + field(6, "An echo.") +
		field(14, field(1, "names")+field(2, "cat, dog"))
	m, err := kn.OpenBytes(append(file.Encode(), more...))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	clear(m.Metadata().Properties)
	want := kn.Metadata{
		Producer: "tool", ProducerVersion: "1.0", Domain: "org.example", Version: 7, Description: "An echo.",
		Properties: map[string]string{"names": "cat, dog"},
	}
	if diff := cmp.Diff(want, m.Metadata()); diff != "" {
		t.Error(diff)
	}
}

// The weights are too large to be read at the start, and the variant for an overridden default needs them again.
func TestOpenBytesLetsGoOfThem(t *testing.T) {
	file := onnxtest.New(18)
	weights := file.Const(tensor.Scalar[float32](3).Broadcast(1 << 21))
	scale := file.Input(file.Const(1.0), dtype.F32)
	data := file.Output(file.Op("ReduceMax", file.Op("Mul", weights, scale))).Encode()
	m, err := kn.OpenBytes(data)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	clear(data)
	out, err := m.Run(t.Context(), kn.Tensors{scale: tensor.Scalar[float32](2)})
	if got, _ := tensor.Data[float32](out[m.Outputs()[0].Name]); err != nil || got[0] != 6 {
		t.Errorf("got %v and %v", got, err)
	}
}
