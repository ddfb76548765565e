package backend

import (
	"errors"
	"fmt"
)

// The kinds of error that users tell apart. Package kn exports them.
var (
	ErrInput  = errors.New("bad input")
	ErrClosed = errors.New("already closed")
)

// BadInputf returns an error that is [ErrInput]: the caller's tensors or their contents are at fault.
func BadInputf(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

type inputError struct{ error }

func (e inputError) Unwrap() []error { return []error{e.error, ErrInput} }

// Fault returns err, if there is one, as the fault of the data: an index out of range, or a division by zero.
func Fault(err error) error {
	if err == nil {
		return nil
	}
	return inputError{err}
}
