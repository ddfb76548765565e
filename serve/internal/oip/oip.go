// Package oip turns the messages of the Open Inference Protocol into tensors and back, for HTTP and for gRPC.
package oip

import (
	"fmt"
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/tensor"
)

// A Request is one inference.
type Request struct {
	ID     string
	Inputs map[string]*tensor.Tensor
	// Outputs are those that were asked for. None means all.
	Outputs []Output
	// Binary is the form of the outputs if none were named.
	Binary bool
}

// An Output is a result, or the wish for one.
type Output struct {
	Name   string
	Binary bool // over HTTP, it follows the JSON
	Tensor *tensor.Tensor
}

// A Response answers a Request.
type Response struct {
	ID, Model, Version string
	Outputs            []Output
}

var typeNames = [...]string{
	dtype.Bool: "BOOL", dtype.String: "BYTES",
	dtype.I8: "INT8", dtype.I16: "INT16", dtype.I32: "INT32", dtype.I64: "INT64",
	dtype.U8: "UINT8", dtype.U16: "UINT16", dtype.U32: "UINT32", dtype.U64: "UINT64",
	dtype.F16: "FP16", dtype.BF16: "BF16", dtype.F32: "FP32", dtype.F64: "FP64",
}

// TypeName returns the protocol's name for t.
func TypeName(t dtype.Type) string { return typeNames[t] }

// A layout is what a request says of an input, apart from its elements.
type layout struct {
	dtype dtype.Type
	dims  []int
	count int
}

// maxRank is the most that kn's limit on axes can be raised to.
const maxRank = 64

func newLayout(datatype string, shape []int64) (layout, error) {
	at := slices.Index(typeNames[:], datatype)
	if at <= 0 {
		return layout{}, refusal.Bad("the datatype %.40q is not one of %v", datatype, typeNames[1:])
	} else if len(shape) > maxRank {
		return layout{}, refusal.Bad("the shape has %d axes, and may have at most %d", len(shape), maxRank)
	}
	l := layout{dtype: dtype.Type(at), dims: make([]int, len(shape)), count: 1}
	span := int64(1) // the count if no axis were empty
	for i, size := range shape {
		if size < 0 {
			return layout{}, refusal.Bad("the shape %v has a negative size", shape)
		} else if size > math.MaxInt/stringBytes/span {
			return layout{}, refusal.TooLarge("the shape %v has too many elements", shape)
		}
		l.dims[i], l.count, span = int(size), l.count*int(size), span*max(size, 1)
	}
	return l, nil
}

func (l layout) wrongCount(have any) error {
	return refusal.Bad("the shape %v has %d elements, but the data has %v", l.dims, l.count, have)
}

// add stores an input, or says which one an error is about.
func (r *Request) add(name string, t *tensor.Tensor, err error) error {
	switch {
	case err != nil:
	case t.Err() != nil:
		err = refusal.Bad("%v", t.Err())
	case r.Inputs[name] != nil:
		err = refusal.Bad("it is given twice")
	default:
		r.Inputs[name] = t
		return nil
	}
	return fmt.Errorf("input %.200q: %w", name, err)
}

// unsupported refuses a parameter of one of Triton's extensions, to ignore which would give another answer.
func unsupported(parameter string) error {
	return refusal.Bad("the parameter %q is not supported", parameter)
}
