// Package onnxtest writes ONNX models for tests. Its functions panic on misuse.
package onnxtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/tensor"
)

// File is the name of the model in [Model.FS].
const File = "model.onnx"

// A Model is a file under construction. Its fields may be changed freely.
type Model struct {
	onnxpb.Model
	names *int // counts the names made so far, in subgraphs too
}

// Attrs are the attributes of a node. A value is an int, a float64, a string, a slice of one of those, a
// *tensor.Tensor, a dtype.Type, or a *Model that stands for a subgraph.
type Attrs map[string]any

// New returns an empty model that uses the given opset.
func New(opset int) *Model {
	opsets := []onnxpb.Opset{{Version: int64(opset)}}
	return &Model{onnxpb.Model{IRVersion: 10, Opsets: opsets, Graph: &onnxpb.Graph{}}, new(int)}
}

// Subgraph returns an empty graph whose new names differ from those of m.
func (m *Model) Subgraph() *Model { return &Model{onnxpb.Model{Graph: &onnxpb.Graph{}}, m.names} }

func (m *Model) newName() string {
	*m.names++
	return fmt.Sprint("v", *m.names)
}

// Input adds an input, and returns its name. A size is an int, a name, or nil to leave it unstated.
func (m *Model) Input(name string, t dtype.Type, sizes ...any) string {
	stated := &onnxpb.Type{Category: onnxpb.TensorValue, DataType: onnxpb.DataTypeOf(t), HasRank: true}
	for _, size := range sizes {
		dim := onnxpb.Dim{Size: -1}
		if n, ok := size.(int); ok {
			dim.Size = int64(n)
		} else if size != nil {
			dim.Name = size.(string)
		}
		stated.Dims = append(stated.Dims, dim)
	}
	m.Graph.Inputs = append(m.Graph.Inputs, onnxpb.ValueInfo{Name: name, Type: stated})
	return name
}

// Output adds outputs, and returns m.
func (m *Model) Output(names ...string) *Model {
	for _, name := range names {
		m.Graph.Outputs = append(m.Graph.Outputs, onnxpb.ValueInfo{Name: name})
	}
	return m
}

// Const adds an initializer, and returns its name. The value is a *tensor.Tensor, an int or []int for i64, or a
// float64 or []float64 for f32.
func (m *Model) Const(value any) string {
	name := m.newName()
	m.Graph.Initializers = append(m.Graph.Initializers, onnxpb.Hold(name, arrayOf(value)))
	return name
}

func arrayOf(value any) array.Array {
	switch value := value.(type) {
	case int:
		return array.Of([]int64{int64(value)})
	case []int:
		return array.Of(convert[int64](value), len(value))
	case float64:
		return array.Of([]float32{float32(value)})
	case []float64:
		return array.Of(convert[float32](value), len(value))
	}
	a, err := (*array.Handle)(value.(*tensor.Tensor).Clone()).Unwrap()
	if err != nil {
		panic(err)
	}
	return a
}

func convert[To int64 | float32, From int | float64](list []From) []To {
	converted := make([]To, len(list))
	for i, x := range list {
		converted[i] = To(x)
	}
	return converted
}

// Op adds a node with one output, and returns that. The operands are as for [Model.Ops].
func (m *Model) Op(op string, operands ...any) string { return m.Ops(op, 1, operands...)[0] }

// Ops adds a node, and returns its outputs. An operand is the name of a value, "" for an input that is left out,
// [Attrs], or a value for [Model.Const]. The operator's name may start with its domain, whose version 1 is then
// imported unless another is.
func (m *Model) Ops(op string, outputs int, operands ...any) []string {
	n := &onnxpb.Node{Op: op}
	if dot := strings.LastIndexByte(op, '.'); dot >= 0 {
		n.Domain, n.Op = op[:dot], op[dot+1:]
		if !slices.ContainsFunc(m.Opsets, func(o onnxpb.Opset) bool { return o.Domain == n.Domain }) {
			m.Opsets = append(m.Opsets, onnxpb.Opset{Domain: n.Domain, Version: 1})
		}
	}
	for _, operand := range operands {
		switch operand := operand.(type) {
		case string:
			n.Inputs = append(n.Inputs, operand)
		case Attrs:
			for _, name := range slices.Sorted(maps.Keys(operand)) {
				a := attributeOf(operand[name])
				a.Name, n.Attributes = name, append(n.Attributes, a)
			}
		default:
			n.Inputs = append(n.Inputs, m.Const(operand))
		}
	}
	for range outputs {
		n.Outputs = append(n.Outputs, m.newName())
	}
	m.Graph.Nodes = append(m.Graph.Nodes, n)
	return slices.Clone(n.Outputs)
}

func attributeOf(value any) *onnxpb.Attribute {
	switch value := value.(type) {
	case int:
		return &onnxpb.Attribute{Kind: onnxpb.IntKind, Int: int64(value)}
	case dtype.Type:
		return attributeOf(int(onnxpb.DataTypeOf(value)))
	case float64:
		return &onnxpb.Attribute{Kind: onnxpb.FloatKind, Float: float32(value)}
	case string:
		return &onnxpb.Attribute{Kind: onnxpb.StringKind, String: value}
	case []int:
		return &onnxpb.Attribute{Kind: onnxpb.IntsKind, Ints: convert[int64](value)}
	case []float64:
		return &onnxpb.Attribute{Kind: onnxpb.FloatsKind, Floats: convert[float32](value)}
	case []string:
		return &onnxpb.Attribute{Kind: onnxpb.StringsKind, Strings: value}
	case *Model:
		return &onnxpb.Attribute{Kind: onnxpb.GraphKind, Graph: value.Graph}
	}
	return &onnxpb.Attribute{Kind: onnxpb.TensorKind, Tensor: onnxpb.Hold("", arrayOf(value))}
}

// FS returns a file system that holds the model under the name [File].
func (m *Model) FS() fstest.MapFS { return fstest.MapFS{File: {Data: m.Encode()}} }
