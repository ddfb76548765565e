package onnxpb

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kn/kn/internal/core/filekind"
	"github.com/kn/kn/internal/core/quota"
)

// The numbers in this file and in encode.go are those of the fields in onnx.proto.

// ReadModel decodes a file of the given size. It keeps no reference to the file.
func ReadModel(file io.ReaderAt, size int64, bounds quota.Limits) (*Model, error) {
	d := &decoder{file: file, size: size, limits: bounds}
	m := d.model()
	if d.err == nil && m.Graph != nil {
		return m, nil
	}
	if d.err != nil && !errors.Is(d.err, errTruncated) && !errors.Is(d.err, errMalformed) {
		return nil, d.err
	}
	if seen, err := filekind.Peek(bufio.NewReader(io.NewSectionReader(file, 0, size))); err != nil {
		return nil, err
	} else if seen.What != "" {
		advice := map[filekind.Content]string{filekind.Checkpoint: "export the model to ONNX first"}
		return nil, fmt.Errorf("not an ONNX model: %w", seen.Refusal(advice))
	}
	if d.err == nil {
		return nil, errors.New("not an ONNX model: it has no graph")
	}
	return nil, fmt.Errorf("not a valid ONNX model: %w", d.err)
}

func (d *decoder) model() *Model {
	m := &Model{Metadata: Metadata{Properties: map[string]string{}}}
	for f := range d.fields(span{0, d.size}) {
		switch f.number {
		case 1:
			m.IRVersion = d.int(f)
		case 2:
			m.Producer = d.string(f)
		case 3:
			m.ProducerVersion = d.string(f)
		case 4:
			m.Domain = d.string(f)
		case 5:
			m.Version = d.int(f)
		case 6:
			m.Description = d.string(f)
		case 14:
			const entryBytes = 64
			d.spend(entryBytes)
			key, value := d.entry(f)
			m.Properties[key] = value
		case 7:
			m.Graph = d.graph(f)
		case 8:
			add(d, &m.Opsets, d.opset(f))
		case 25:
			add(d, &m.Functions, d.function(f))
		}
	}
	return m
}

func (d *decoder) domain(f field) string {
	if name := d.string(f); name != "ai.onnx" {
		return name
	}
	return ""
}

func (d *decoder) opset(message field) (o Opset) {
	for f := range d.message(message) {
		switch f.number {
		case 1:
			o.Domain = d.domain(f)
		case 2:
			o.Version = d.int(f)
		}
	}
	return o
}

func (d *decoder) graph(message field) *Graph {
	g := create[Graph](d)
	for f := range d.nested(message) {
		switch f.number {
		case 1:
			add(d, &g.Nodes, d.node(f))
		case 2:
			g.Name = d.string(f)
		case 5:
			add(d, &g.Initializers, d.tensor(f))
		case 11:
			add(d, &g.Inputs, d.valueInfo(f))
		case 12:
			add(d, &g.Outputs, d.valueInfo(f))
		case 15:
			add(d, &g.SparseInitializers, d.sparse(f))
		}
	}
	return g
}

func (d *decoder) sparse(message field) *SparseTensor {
	s := create[SparseTensor](d)
	for f := range d.message(message) {
		switch f.number {
		case 1:
			s.Values = d.tensor(f)
		case 2:
			s.Indices = d.tensor(f)
		case 3:
			s.Dims = d.appendInts(s.Dims, f)
		}
	}
	if s.Values == nil || s.Indices == nil {
		d.malformed(message.start)
	}
	return s
}

func (d *decoder) function(message field) *Function {
	fn := create[Function](d)
	for f := range d.message(message) {
		switch f.number {
		case 1:
			fn.Name = d.string(f)
		case 4:
			add(d, &fn.Inputs, d.string(f))
		case 5:
			add(d, &fn.Outputs, d.string(f))
		case 6:
			add(d, &fn.Attributes, d.string(f))
		case 7:
			add(d, &fn.Nodes, d.node(f))
		case 9:
			add(d, &fn.Opsets, d.opset(f))
		case 10:
			fn.Domain = d.domain(f)
		case 11:
			add(d, &fn.Defaults, d.attribute(f))
		case 13:
			fn.Overload = d.string(f)
		}
	}
	return fn
}

func (d *decoder) node(message field) *Node {
	d.nodes++
	d.fail(d.limits.CheckNodes(d.nodes))
	n := create[Node](d)
	for f := range d.message(message) {
		switch f.number {
		case 1:
			add(d, &n.Inputs, d.string(f))
		case 2:
			add(d, &n.Outputs, d.string(f))
		case 3:
			n.Name = d.string(f)
		case 4:
			n.Op = d.string(f)
		case 5:
			add(d, &n.Attributes, d.attribute(f))
		case 7:
			n.Domain = d.domain(f)
		case 8:
			n.Overload = d.string(f)
		}
	}
	return n
}

func (d *decoder) attribute(message field) *Attribute {
	a := create[Attribute](d)
	var seen AttributeKind // the oldest files do not state the kind
	for f := range d.message(message) {
		switch f.number {
		case 1:
			a.Name = d.string(f)
		case 2:
			a.Float, seen = math.Float32frombits(uint32(d.expect(f, protowire.Fixed32Type).value)), FloatKind
		case 3:
			a.Int, seen = d.int(f), IntKind
		case 4:
			a.String, seen = d.string(f), StringKind
		case 5:
			a.Tensor, seen = d.tensor(f), TensorKind
		case 6:
			a.Graph, seen = d.graph(f), GraphKind
		case 7:
			for bits := range d.repeated(f, protowire.Fixed32Type) {
				add(d, &a.Floats, math.Float32frombits(uint32(bits)))
				seen = FloatsKind
			}
		case 8:
			a.Ints, seen = d.appendInts(a.Ints, f), IntsKind
		case 9:
			add(d, &a.Strings, d.string(f))
			seen = StringsKind
		case 14:
			a.Type, seen = d.valueType(f), TypeKind
		case 20:
			a.Kind = AttributeKind(d.int(f))
		case 21:
			a.Reference = d.string(f)
		case 22:
			a.Sparse, seen = d.sparse(f), SparseKind
		}
	}
	if a.Kind == 0 {
		a.Kind = seen
	}
	lacksMessage := a.Kind == TensorKind && a.Tensor == nil || a.Kind == GraphKind && a.Graph == nil ||
		a.Kind == SparseKind && a.Sparse == nil || a.Kind == TypeKind && a.Type == nil
	if lacksMessage && a.Reference == "" {
		d.malformed(message.start)
	}
	return a
}

func (d *decoder) valueInfo(message field) (v ValueInfo) {
	for f := range d.message(message) {
		switch f.number {
		case 1:
			v.Name = d.string(f)
		case 2:
			v.Type = d.valueType(f)
		}
	}
	return v
}

func (d *decoder) valueType(message field) *Type {
	t := create[Type](d)
	for f := range d.nested(message) {
		switch category := Category(f.number); category {
		case TensorValue:
			t.Category = category
			d.tensorType(f, t)
		case SequenceValue, OptionalValue:
			t.Category = category
			for inner := range d.message(f) {
				if inner.number == 1 {
					t.Element = d.valueType(inner)
				}
			}
		case MapValue, SparseValue:
			t.Category = category
		}
	}
	return t
}

func (d *decoder) tensorType(message field, t *Type) {
	for f := range d.message(message) {
		switch f.number {
		case 1:
			t.DataType = DataType(d.int(f))
		case 2:
			t.HasRank = true
			for axis := range d.message(f) {
				if axis.number == 1 {
					add(d, &t.Dims, d.dim(axis))
				}
			}
		}
	}
}

func (d *decoder) dim(message field) Dim {
	dim := Dim{Size: -1}
	for f := range d.message(message) {
		switch f.number {
		case 1:
			dim = Dim{Size: d.int(f)}
		case 2:
			dim = Dim{Size: -1, Name: d.string(f)}
		}
	}
	return dim
}
