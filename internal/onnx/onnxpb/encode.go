package onnxpb

import (
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
)

// An encoding is the fields of a message so far.
type encoding []byte

func (e encoding) int(number protowire.Number, values ...int64) encoding {
	for _, value := range values {
		e = protowire.AppendVarint(protowire.AppendTag(e, number, protowire.VarintType), uint64(value))
	}
	return e
}

func (e encoding) float(number protowire.Number, values ...float32) encoding {
	for _, value := range values {
		e = protowire.AppendFixed32(protowire.AppendTag(e, number, protowire.Fixed32Type), math.Float32bits(value))
	}
	return e
}

func (e encoding) string(number protowire.Number, values ...string) encoding {
	for _, value := range values {
		e = e.bytes(number, []byte(value))
	}
	return e
}

func (e encoding) bytes(number protowire.Number, value []byte) encoding {
	return protowire.AppendBytes(protowire.AppendTag(e, number, protowire.BytesType), value)
}

func messages[M interface{ encode() encoding }](e encoding, number protowire.Number, list ...M) encoding {
	for _, m := range list {
		e = e.bytes(number, m.encode())
	}
	return e
}

// EncodeTensor returns a TensorProto with the elements of a, which may be strided. The name may be empty.
func EncodeTensor(name string, a array.Array) ([]byte, error) {
	a, err := a.Dense()
	if err != nil {
		return nil, err
	}
	return Hold(name, a).encode(), nil
}

func (t *Tensor) encode() (e encoding) {
	kind, dims := DataTypeOf(t.DType), t.Dims
	if t.Coding != 0 {
		kind, dims = DataTypeOfCoding(t.Coding), t.CodedDims
	}
	for _, n := range dims {
		e = e.int(tensorDims, int64(n))
	}
	if e = e.int(tensorType, int64(kind)); t.Name != "" {
		e = e.string(tensorName, t.Name)
	}
	if t.External != nil {
		for _, key := range slices.Sorted(maps.Keys(t.External)) {
			e = e.bytes(tensorExternal, encoding{}.string(1, key).string(2, t.External[key]))
		}
		return e.int(tensorWhere, 1)
	}
	if t.DType == dtype.String {
		for i := range t.Held.Len() {
			e = e.string(tensorStrings, t.Held.StringAt(i))
		}
		return e
	}
	data := t.Held.Bytes()
	e = e.bytes(tensorRaw, data)
	array.Reorder(e[len(e)-len(data):], t.DType, bigEndian)
	return e
}

// Encode returns the file for a model whose tensors are external, or held and dense.
func (m *Model) Encode() []byte {
	e := messages(encoding{}.int(1, m.IRVersion), 7, m.Graph)
	return messages(messages(e, 8, m.Opsets...), 25, m.Functions...)
}

func (o Opset) encode() encoding { return encoding{}.string(1, o.Domain).int(2, o.Version) }

func (g *Graph) encode() encoding {
	e := messages(messages(nil, 1, g.Nodes...).string(2, g.Name), 5, g.Initializers...)
	return messages(messages(messages(e, 11, g.Inputs...), 12, g.Outputs...), 15, g.SparseInitializers...)
}

func (s *SparseTensor) encode() encoding {
	return messages(messages(nil, 1, s.Values), 2, s.Indices).int(3, s.Dims...)
}

func (f *Function) encode() encoding {
	e := encoding{}.string(1, f.Name).string(4, f.Inputs...).string(5, f.Outputs...).string(6, f.Attributes...)
	e = messages(messages(e, 7, f.Nodes...), 9, f.Opsets...).string(10, f.Domain)
	return messages(e, 11, f.Defaults...).string(13, f.Overload)
}

func (n *Node) encode() encoding {
	e := encoding{}.string(1, n.Inputs...).string(2, n.Outputs...).string(3, n.Name).string(4, n.Op)
	return messages(e, 5, n.Attributes...).string(7, n.Domain).string(8, n.Overload)
}

func (a *Attribute) encode() encoding {
	e := encoding{}.string(1, a.Name).int(20, int64(a.Kind))
	if a.Reference != "" {
		return e.string(21, a.Reference)
	}
	switch a.Kind {
	case FloatKind:
		return e.float(2, a.Float)
	case IntKind:
		return e.int(3, a.Int)
	case StringKind:
		return e.string(4, a.String)
	case TensorKind:
		return messages(e, 5, a.Tensor)
	case GraphKind:
		return messages(e, 6, a.Graph)
	case SparseKind:
		return messages(e, 22, a.Sparse)
	case TypeKind:
		return messages(e, 14, a.Type)
	}
	return e.float(7, a.Floats...).int(8, a.Ints...).string(9, a.Strings...)
}

func (v ValueInfo) encode() encoding {
	e := encoding{}.string(1, v.Name)
	if v.Type == nil {
		return e
	}
	return messages(e, 2, v.Type)
}

func (t *Type) encode() encoding {
	var inner encoding
	if t.Element != nil {
		inner = messages(inner, 1, t.Element)
	} else if inner = inner.int(1, int64(t.DataType)); t.HasRank {
		inner = inner.bytes(2, messages(nil, 1, t.Dims...))
	}
	return encoding{}.bytes(protowire.Number(t.Category), inner)
}

func (d Dim) encode() encoding {
	switch {
	case d.Name != "":
		return encoding{}.string(2, d.Name)
	case d.Size >= 0:
		return encoding{}.int(1, d.Size)
	}
	return nil
}
