package kn

import (
	"fmt"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/shape"
)

// Port describes an input or an output.
type Port struct {
	Name  string
	DType dtype.Type
	Shape shape.Shape
}

// String returns text such as "x: f32[batch,3]".
func (p Port) String() string { return fmt.Sprintf("%s: %v%v", p.Name, p.DType, p.Shape) }

func describe(ports []ir.Port) []Port {
	described := make([]Port, len(ports))
	for i, p := range ports {
		described[i] = Port{p.Name, p.Value.DType, p.Value.Shape}
	}
	return described
}

func clonePorts(ports []Port) []Port {
	ports = slices.Clone(ports)
	for i := range ports {
		ports[i].Shape = slices.Clone(ports[i].Shape)
	}
	return ports
}

// Inputs describes the inputs, in the graph's order.
func (m *Model) Inputs() []Port {
	if m == nil {
		return nil
	}
	return clonePorts(m.inputs)
}

// Outputs describes the outputs, in the graph's order. A size that depends on data is a symbol of its own.
// If the graph depends on the inputs (see [Open]), the types are those that the file states, if it does.
func (m *Model) Outputs() []Port {
	if m == nil {
		return nil
	}
	return clonePorts(m.outputs)
}

// OutputShapes returns the sizes that each output would have for these inputs, without running the model.
// A size that depends on the contents of the inputs is -1.
func (m *Model) OutputShapes(inputs Tensors) (map[string][]int, error) {
	args, err := m.begin(inputs, nil)
	if err != nil {
		return nil, err
	}
	defer m.end(args)
	dims, _, err := m.executable.Measure(args.inputs)
	if err != nil {
		return nil, err
	}
	shapes := make(map[string][]int, len(dims))
	for i, port := range m.outputs {
		shapes[port.Name] = slices.Clone(dims[i])
	}
	return shapes, nil
}

// Kernels describes each kernel that a run launches, in order. The text is for people, and may change.
// If the graph depends on the inputs, they are those of the last run.
func (m *Model) Kernels() []string {
	if m.hold() != nil {
		return nil
	}
	defer m.inUse.RUnlock()
	return m.executable.Kernels()
}
