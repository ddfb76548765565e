package array

import "errors"

// A Handle is an array or the error that took its place. tensor.Tensor is defined as a Handle, so that the engine
// can convert between the two while users see no fields.
type Handle struct {
	array Array
	err   error
}

// Wrap returns a handle on a, or on err if that is not nil.
func Wrap(a Array, err error) *Handle {
	if err != nil {
		return &Handle{err: err}
	}
	return &Handle{array: a}
}

var errNoTensor = errors.New("the tensor is nil or was never made")

// Unwrap returns what h holds. h may be nil or zero.
func (h *Handle) Unwrap() (Array, error) {
	if h == nil || h.err == nil && !h.array.DType.Valid() {
		return Array{}, errNoTensor
	}
	return h.array, h.err
}
