package oip

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kn/kn/serve/internal/budget"
	"github.com/kn/kn/serve/internal/decode"
	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/tensor"
)

// JSONLengthHeader says where the JSON ends in a body that has binary tensors after it.
const JSONLengthHeader = "Inference-Header-Content-Length"

type jsonRequest struct {
	ID         string                  `json:"id"`
	Parameters jsonParameters          `json:"parameters"`
	Inputs     decode.List[jsonInput]  `json:"inputs"`
	Outputs    decode.List[jsonOutput] `json:"outputs"`
}

type jsonInput struct {
	Name       string             `json:"name"`
	Datatype   string             `json:"datatype"`
	Shape      decode.List[int64] `json:"shape"`
	Parameters jsonParameters     `json:"parameters"`
	Data       jsontext.Value     `json:"data"`
}

type jsonOutput struct {
	Name       string         `json:"name"`
	Parameters jsonParameters `json:"parameters"`
}

type jsonParameters struct {
	BinarySize     *int64         `json:"binary_data_size"`
	Binary         *bool          `json:"binary_data"`
	BinaryOutput   bool           `json:"binary_data_output"`
	Classification int64          `json:"classification"`
	SharedMemory   string         `json:"shared_memory_region"`
	Sequence       jsontext.Value `json:"sequence_id"`
}

func (p jsonParameters) check() error {
	switch sequence := string(p.Sequence); {
	case p.Classification != 0:
		return unsupported("classification")
	case p.SharedMemory != "":
		return unsupported("shared_memory_region")
	case sequence != "" && sequence != "0" && sequence != `""` && sequence != "null":
		return unsupported("sequence_id")
	}
	return nil
}

// FromHTTP reads a request's body. jsonLength is the value of its [JSONLengthHeader], or "".
func FromHTTP(body []byte, jsonLength string, memory *budget.Account) (*Request, error) {
	var raw []byte
	if jsonLength != "" {
		n, err := strconv.Atoi(jsonLength)
		if err != nil || n <= 0 || n > len(body) {
			return nil, refusal.Bad("%s is %.40q, but must be the length of the JSON that starts the body of %d bytes",
				JSONLengthHeader, jsonLength, len(body))
		}
		body, raw = body[:n], body[n:]
	}
	// The text is copied, and a shape grows: 8 bytes for each "1,". Each "{}," of the two lists becomes a struct.
	brackets := int64(min(bytes.Count(body, []byte("{")), 2*decode.MaxItems))
	if err := memory.Take(int64(len(body)) + min(8*int64(len(body)), brackets*8*decode.MaxItems) + 512*brackets); err != nil {
		return nil, err
	}
	var given jsonRequest
	if err := cmp.Or(decode.JSON(body, &given), given.Parameters.check()); err != nil {
		return nil, err
	} else if given.Inputs == nil {
		return nil, refusal.Bad(`the body must have "inputs", a list of objects with a name, a shape, a datatype and data`)
	}
	r := &Request{ID: given.ID, Inputs: map[string]*tensor.Tensor{}, Binary: given.Parameters.BinaryOutput}
	for _, input := range given.Inputs {
		t, err := input.read(&raw, memory)
		if err := r.add(input.Name, t, err); err != nil {
			return nil, err
		}
	}
	if len(raw) > 0 {
		return nil, refusal.Bad("the body ends in %d bytes that no binary_data_size accounts for", len(raw))
	}
	for _, output := range given.Outputs {
		if err := output.Parameters.check(); err != nil {
			return nil, err
		}
		r.Outputs = append(r.Outputs, Output{Name: output.Name, Binary: *cmp.Or(output.Parameters.Binary, &r.Binary)})
	}
	return r, nil
}

// read takes what is the input's from the start of raw.
func (in jsonInput) read(raw *[]byte, memory *budget.Account) (*tensor.Tensor, error) {
	l, err := newLayout(in.Datatype, in.Shape)
	size, hasData := in.Parameters.BinarySize, in.Data != nil && in.Data.Kind() != 'n'
	switch err = cmp.Or(in.Parameters.check(), err); {
	case err != nil:
		return nil, err
	case in.Shape == nil:
		return nil, refusal.Bad("it has no shape")
	case hasData == (size != nil):
		return nil, refusal.Bad("it must have either data, or the parameter binary_data_size")
	case hasData:
		return l.fromJSON(in.Data, memory)
	case *size < 0 || *size > int64(len(*raw)):
		return nil, refusal.Bad("binary_data_size is %d, but %d bytes are left after the JSON, whose length %s gives",
			*size, len(*raw), JSONLengthHeader)
	}
	own := (*raw)[:*size]
	*raw = (*raw)[*size:]
	return l.fromRaw(own, memory)
}

// ToHTTP returns the parts of a body: its JSON, and then each binary tensor.
func (r Response) ToHTTP(memory *budget.Account) (parts [][]byte, err error) {
	room := 128 + 6*int64(len(r.ID)+len(r.Model))
	for _, output := range r.Outputs {
		room += 128 + 6*int64(len(output.Name)) + 21*int64(len(output.Tensor.Dims()))
		if !output.Binary {
			room += longestJSON(output.Tensor)
		}
	}
	if err := memory.Take(room); err != nil {
		return nil, err
	}
	parts = make([][]byte, 1, 1+len(r.Outputs))
	out := appendField(make([]byte, 0, room), `{"model_name":`, r.Model)
	out = appendField(out, `,"model_version":`, r.Version)
	out = append(appendField(out, `,"id":`, r.ID), `,"outputs":[`...)
	for _, output := range r.Outputs {
		t := output.Tensor
		out = appendField(out, `{"name":`, output.Name)
		out = append(appendField(out, `,"datatype":`, TypeName(t.DType())), `,"shape":[`...)
		for _, size := range t.Dims() {
			out = append(strconv.AppendInt(out, int64(size), 10), ',')
		}
		out = append(bytes.TrimSuffix(out, []byte(",")), ']')
		if output.Binary {
			raw := rawOf(t)
			parts = append(parts, raw)
			out = append(strconv.AppendInt(append(out, `,"parameters":{"binary_data_size":`...), int64(len(raw)), 10), '}')
		} else if out, err = appendElements(append(out, `,"data":`...), t); err != nil {
			return nil, err
		}
		out = append(out, "},"...)
	}
	parts[0] = append(bytes.TrimSuffix(out, []byte(",")), "]}"...)
	return parts, nil
}

func appendField(out []byte, before, value string) []byte {
	out, _ = jsontext.AppendQuote(append(out, before...), value) // it mends what is not UTF-8
	return out
}
