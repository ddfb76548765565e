package importer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// DetachWeights turns initializers of the main graph into its last inputs, and returns copies of their contents.
// No names means all those of a float type. It must come before any Build.
func (m *Model) DetachWeights(names []string) (map[string]array.Array, error) {
	g, contents := m.proto.Graph, map[string]array.Array{}
	for _, t := range g.Initializers {
		if !slices.Contains(names, t.Name) && (len(names) > 0 || !t.DType.IsFloat()) {
			continue
		}
		if _, taken := contents[t.Name]; taken {
			return nil, fmt.Errorf("the value %q is defined twice", t.Name)
		}
		if t.Coding != 0 {
			return nil, fmt.Errorf("the weight %q is %v, and making that an input is %w", t.Name, t.Coding, errors.ErrUnsupported)
		}
		if err := ir.Try(func() { contents[t.Name] = ir.Must(ir.Must(m.weights.of(t).Load()).Clone()) }); err != nil {
			return nil, err
		}
		stated := &onnxpb.Type{Category: onnxpb.TensorValue, DataType: onnxpb.DataTypeOf(t.DType), HasRank: true}
		for _, size := range t.Dims {
			stated.Dims = append(stated.Dims, onnxpb.Dim{Size: int64(size)})
		}
		g.Inputs = slices.DeleteFunc(g.Inputs, func(in onnxpb.ValueInfo) bool { return in.Name == t.Name })
		g.Inputs = append(g.Inputs, onnxpb.ValueInfo{Name: t.Name, Type: stated})
	}
	for _, name := range names {
		if _, found := contents[name]; !found {
			return nil, fmt.Errorf("the model has no weight named %q", name)
		}
	}
	g.Initializers = slices.DeleteFunc(g.Initializers, func(t *onnxpb.Tensor) bool {
		_, detached := contents[t.Name]
		return detached
	})
	return contents, nil
}
