package onnx

import (
	"errors"
	"fmt"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/variant"
	"github.com/kn/kn/tensor"
)

// An Option tells [Import] something about the inputs that the graph will be given.
//
// Most models need none. But a graph has fixed ranks and axes, and some files take them from inputs, or choose between
// branches of different ranks by a size. Then Import fails with an error that names what it lacks. The graph keeps all
// its inputs and symbols, and a run fails if they would have led to another graph. kn.Open needs no such options:
// it takes the values from each run.
type Option struct {
	apply func(*settings) error
}

type settings struct {
	variant.Example
	weights     map[string]*tensor.Tensor // if not nil, receives those that become inputs
	weightNames []string
}

// WithValue gives the contents of a small input.
func WithValue(input string, value *tensor.Tensor) Option {
	return Option{func(s *settings) (err error) {
		if s.Values[input], err = (*array.Handle)(value).Unwrap(); err != nil {
			return fmt.Errorf("the value for input %q: %w", input, err)
		}
		return nil
	}}
}

// WithSize gives a value to a symbol in the shapes of the inputs. An axis that has no name in the file has one such as
// "x.0", for the first axis of input x.
func WithSize(symbol string, size int) Option {
	return Option{func(s *settings) error {
		s.Sizes[symbol] = size
		return nil
	}}
}

// WithWeightsAsInputs makes the named initializers inputs of the graph, so that they can be differentiated and
// trained, and stores their values from the file in weights. No names means every initializer of a float type; give
// names if the import then lacks one that settles a shape, such as the scales of a Resize.
func WithWeightsAsInputs(weights map[string]*tensor.Tensor, names ...string) Option {
	return Option{func(s *settings) error {
		if weights == nil || s.weights != nil {
			return errors.New("WithWeightsAsInputs must be given once, with a map that is not nil")
		}
		s.weights, s.weightNames = weights, names
		return nil
	}}
}

func settingsFrom(options []Option) (s settings, err error) {
	s.Example = variant.Example{Values: map[string]array.Array{}, Sizes: map[string]int{}}
	for _, option := range options {
		if option.apply != nil && err == nil {
			err = option.apply(&s)
		}
	}
	return s, err
}
