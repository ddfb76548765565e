package oip

import (
	"cmp"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/serve/internal/budget"
	pb "github.com/kn/kn/serve/internal/inferencepb"
	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/tensor"
)

// DecodedSize bounds what protobuf allocates to decode a ModelInferRequest, which can be a hundred times its length.
func DecodedSize(message []byte) int64 {
	return weigh(message, (*pb.ModelInferRequest)(nil).ProtoReflect().Descriptor(), nil)
}

// weigh stops where a message is malformed, as decoding will. packed has the bytes of the lists of numbers in one
// input so far: if a list comes in parts, all of it is copied for each part.
func weigh(message []byte, of protoreflect.MessageDescriptor, packed *int64) (size int64) {
	const perMessage, perValue = 256, 64
	for len(message) > 0 {
		number, wire, length := protowire.ConsumeField(message)
		if length < 0 {
			break
		}
		field := of.Fields().ByNumber(number)
		switch {
		case field == nil || wire != protowire.BytesType:
			size += 16 + 2*int64(length)
		case field.Kind() == protoreflect.MessageKind:
			inner, _ := protowire.ConsumeBytes(message[tagLength(message):])
			size += perMessage + weigh(inner, field.Message(), cmp.Or(packed, new(int64)))
		case !field.IsPacked():
			size += perValue + int64(length)
		case field.Kind() == protoreflect.FloatKind || field.Kind() == protoreflect.DoubleKind:
			*packed += int64(length)
			size += *packed
		default:
			*packed += 8 * int64(length)
			size += *packed
		}
		message = message[length:]
	}
	return size
}

func tagLength(field []byte) int {
	_, _, length := protowire.ConsumeTag(field)
	return length
}

// FromGRPC reads a request.
func FromGRPC(given *pb.ModelInferRequest, memory *budget.Account) (*Request, error) {
	if err := checkParameters(given.GetParameters()); err != nil {
		return nil, err
	}
	raw := given.GetRawInputContents()
	if len(raw) > 0 && len(raw) != len(given.GetInputs()) {
		return nil, refusal.Bad("there are %d inputs, but %d raw_input_contents", len(given.GetInputs()), len(raw))
	}
	r := &Request{ID: given.GetId(), Inputs: map[string]*tensor.Tensor{}}
	for i, input := range given.GetInputs() {
		var t *tensor.Tensor
		l, err := newLayout(input.GetDatatype(), input.GetShape())
		switch err = cmp.Or(checkParameters(input.GetParameters()), err); {
		case err != nil:
		case len(raw) == 0:
			t, err = l.fromContents(input.GetContents(), memory)
		case proto.Size(input.GetContents()) > 0:
			err = refusal.Bad("it has contents, as well as raw_input_contents")
		default:
			t, err = l.fromRaw(raw[i], memory)
		}
		if err := r.add(input.GetName(), t, err); err != nil {
			return nil, err
		}
	}
	for _, output := range given.GetOutputs() {
		if err := checkParameters(output.GetParameters()); err != nil {
			return nil, err
		}
		r.Outputs = append(r.Outputs, Output{Name: output.GetName()})
	}
	return r, nil
}

func checkParameters(parameters map[string]*pb.InferParameter) error {
	for _, name := range []string{"classification", "shared_memory_region", "sequence_id"} {
		if p := parameters[name]; p.GetInt64Param() != 0 || p.GetUint64Param() != 0 || p.GetStringParam() != "" {
			return unsupported(name)
		}
	}
	return nil
}

func (l layout) fromContents(c *pb.InferTensorContents, memory *budget.Account) (*tensor.Tensor, error) {
	switch l.dtype {
	case dtype.Bool:
		return whole(l, c.GetBoolContents())
	case dtype.I8:
		return narrowed[int8](l, c.GetIntContents(), memory)
	case dtype.I16:
		return narrowed[int16](l, c.GetIntContents(), memory)
	case dtype.I32:
		return whole(l, c.GetIntContents())
	case dtype.I64:
		return whole(l, c.GetInt64Contents())
	case dtype.U8:
		return narrowed[uint8](l, c.GetUintContents(), memory)
	case dtype.U16:
		return narrowed[uint16](l, c.GetUintContents(), memory)
	case dtype.U32:
		return whole(l, c.GetUintContents())
	case dtype.U64:
		return whole(l, c.GetUint64Contents())
	case dtype.F32:
		return whole(l, c.GetFp32Contents())
	case dtype.F64:
		return whole(l, c.GetFp64Contents())
	case dtype.String:
		return l.stringsFromContents(c, memory)
	}
	return nil, refusal.Bad("%s can only be sent in raw_input_contents", TypeName(l.dtype))
}

func (l layout) stringsFromContents(c *pb.InferTensorContents, memory *budget.Account) (*tensor.Tensor, error) {
	if len(c.GetBytesContents()) != l.count {
		return nil, l.wrongCount(len(c.GetBytesContents()))
	}
	values, err := l.roomForStrings(proto.Size(c), memory)
	if err != nil {
		return nil, err
	}
	for _, value := range c.GetBytesContents() {
		values = append(values, string(value))
	}
	return l.ofStrings(values), nil
}

func whole[T dtype.Element](l layout, values []T) (*tensor.Tensor, error) {
	if len(values) != l.count {
		return nil, l.wrongCount(len(values))
	}
	return tensor.Of(values).Reshape(l.dims...), nil
}

func narrowed[T int8 | int16 | uint8 | uint16, Wide int32 | uint32](
	l layout, values []Wide, memory *budget.Account,
) (*tensor.Tensor, error) {
	if err := memory.Take(int64(len(values) * l.dtype.Size())); err != nil {
		return nil, err
	}
	narrow := make([]T, len(values))
	for i, x := range values {
		if narrow[i] = T(x); Wide(narrow[i]) != x {
			return nil, refusal.Bad("element %d, %d, is not of the type %s", i, x, TypeName(l.dtype))
		}
	}
	return whole(l, narrow)
}

// ToGRPC gives each output in the raw form, which is the one that all clients read and all types have.
func (r Response) ToGRPC(memory *budget.Account) (*pb.ModelInferResponse, error) {
	answer := &pb.ModelInferResponse{ModelName: r.Model, ModelVersion: r.Version, Id: r.ID}
	for _, output := range r.Outputs {
		t := output.Tensor
		if err := memory.Take(Size(t)); err != nil { // for the message, once encoded
			return nil, err
		}
		described := &pb.ModelInferResponse_InferOutputTensor{Name: output.Name, Datatype: TypeName(t.DType())}
		for _, size := range t.Dims() {
			described.Shape = append(described.Shape, int64(size))
		}
		answer.Outputs, answer.RawOutputContents = append(answer.Outputs, described), append(answer.RawOutputContents, rawOf(t))
	}
	return answer, nil
}
