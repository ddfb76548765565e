package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensor"
)

// An Option changes how a file is imported. Most models need none.
type Option func(*settings)

type settings struct {
	variant.Example
	limits      quota.Limits
	outputs     []string
	weights     map[string]*tensor.Tensor // if not nil, receives those that become inputs
	weightNames []string
	err         error
}

func (s *settings) fail(err error) { s.err = errors.Join(s.err, err) }

// WithLimits replaces the default limits on the file. To limit runs too, give kn.Compile its option of this name.
func WithLimits(set limits.Set) Option {
	return func(s *settings) {
		var err error
		s.limits, err = quota.New(set)
		s.fail(err)
	}
}

// WithOutputs makes the named values of the main graph the outputs, in place of the file's. The nodes that they do not
// depend on are dropped, and need not be supported. All inputs stay.
func WithOutputs(names ...string) Option {
	names = slices.Clone(names)
	return func(s *settings) { s.outputs = append(s.outputs, names...) }
}

// WithValue gives the contents of a small input.
//
// A graph has fixed ranks and axes, but some files take them from inputs, or choose between branches of different ranks
// by a size. Then [Import] fails with an error that names what it lacks. The graph keeps all its inputs and symbols,
// and a run fails if they would have led to another graph. kn.Open needs no such option: it looks at each run.
func WithValue(input string, value *tensor.Tensor) Option {
	return func(s *settings) {
		var err error
		if s.Values[input], err = (*array.Handle)(value).Unwrap(); err != nil {
			s.fail(fmt.Errorf("the value for input %q: %w", input, err))
		}
	}
}

// WithSize is like [WithValue], for a symbol in the shapes of the inputs. An axis that has no name in the file has one
// such as "x.0", for the first axis of input x.
//
// Without it, a size that a Reshape computes from the inputs' sizes is taken not to be 0 or -1 where that would have a
// special meaning, and a run in which it is fails.
func WithSize(symbol string, size int) Option {
	return func(s *settings) { s.Sizes[symbol] = size }
}

// WithWeightsAsInputs makes the named initializers inputs of the graph, so that they can be differentiated and
// trained, and stores their values from the file in weights. No names means every initializer of a float type; give
// names if the import then lacks one that settles a shape, such as the scales of a Resize.
func WithWeightsAsInputs(weights map[string]*tensor.Tensor, names ...string) Option {
	return func(s *settings) {
		if weights == nil || s.weights != nil {
			s.fail(errors.New("WithWeightsAsInputs must be given once, with a map that is not nil"))
		}
		s.weights, s.weightNames = weights, names
	}
}

func settingsFrom(options []Option) (s settings, err error) {
	s.Example = variant.Example{Values: map[string]array.Array{}, Sizes: map[string]int{}}
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	return s, s.err
}
