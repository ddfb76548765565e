// Package sample makes up what a user has left open about a model's inputs: sizes that the model accepts, and contents.
package sample

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/internal/onnx/importer"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/shape"
)

// A Request is what the user has said.
type Request struct {
	// Inputs returns the tensors given for a model with these required and optional inputs. It may be nil.
	Inputs func(ports, optional []kn.Port) (kn.Tensors, error)
	Sizes  map[string]int
	Limits limits.Set
	// Ample asks for sizes that make kernels loop, rather than for the smallest.
	Ample bool
}

// A Model is a file and its graph, with a value for each size of its inputs.
type Model struct {
	*importer.Import
	File   *importer.Description
	Limits quota.Limits
	// Varies says that other inputs may lead to another graph.
	Varies bool
	Given  kn.Tensors
	Sizes  map[string]int
	// Assumed names the sizes that were made up, in the order of the inputs.
	Assumed []string
	// Ones names the inputs that were not given, and that decide the graph. They were taken to be all 1.
	Ones []string
	// Refusal says why the model does not accept the sizes, or has no graph for them.
	Refusal error

	// Ranked names the inputs that state no rank and were not given. Theirs was made up.
	Ranked []string

	types map[string]ir.Type
}

// Ports describes the inputs.
func (m *Model) Ports() []kn.Port { return describe(variant.PortsOf(m.Inputs)) }

// Open imports as much of a file as it can, and chooses the sizes that the request leaves open. It fails only if the
// file cannot be decoded or the request is at fault; see [Model.Err].
func Open(path string, request Request) (*Model, error) {
	bounds, err := quota.New(request.Limits)
	if err != nil {
		return nil, err
	}
	file, err := importer.Describe(path, bounds)
	if err != nil {
		return nil, err
	}
	start := Model{File: file, Limits: bounds, Given: kn.Tensors{}}
	if request.Inputs != nil {
		if start.Given, err = request.Inputs(describe(file.Inputs), describe(file.Optional)); err != nil {
			return nil, err
		}
	}
	var first *Model
	for _, rank := range likelyRanks {
		m := start
		if err := m.settle(request, rank); err != nil {
			return nil, err
		}
		if len(m.Ranked) == 0 || m.Err() == nil {
			return &m, nil
		}
		first = cmp.Or(first, &m)
	}
	return first, nil
}

// settle imports the graph for the inputs that are given, with a rank for any others that state none.
func (m *Model) settle(request Request, rank int) error {
	stated, given, err := m.stated()
	if err != nil {
		return err
	}
	for _, p := range stated {
		if p.AnyRank && m.Given[p.Name] == nil {
			m.Ranked = append(m.Ranked, p.Name)
		}
	}
	tied := variant.WithRanks(stated, given, rank)
	ports, _ := variant.Untie(tied, given)
	m.types = variant.TypesOf(ports)
	m.Import = m.File.Import(variant.Example{Types: m.types})
	if m.Sizes, m.Assumed, err = cases.SettleSymbols(m.Given, m.Ports(), request.Sizes); err != nil {
		return err
	}
	if err := checkGiven(ports, given); err != nil {
		return err
	}
	m.Varies = m.NeedsExample || slices.ContainsFunc(m.Presumed, func(g variant.Guard) bool {
		given := variant.Example{Sizes: m.Sizes}
		return g.Lacks(given, "") == nil && !g.Holds(given)
	})
	if m.choose(request.Ample); m.Refusal != nil {
		return checkGiven(tied, given) // the likely cause, if any
	} else if len(m.Ranked) > 0 && len(m.Problems) > 0 && !errors.Is(m.Problems[0], errors.ErrUnsupported) {
		m.Refusal, m.Problems = m.Problems[0], nil // another rank may well do
	}
	return nil
}

const (
	ampleBatch  = 2
	ampleLength = 32
	// maxEnlarged is the most lengths that are enlarged one by one, and maxFactor how far all are together.
	maxEnlarged, maxFactor = 8, 16
)

// lengths returns the assumed sizes that do not look like a batch size.
func (m *Model) lengths() []string {
	leading := map[shape.Size]bool{}
	for _, p := range m.Inputs {
		if p.Value.Rank() > 1 {
			leading[p.Value.Shape[0]] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(m.Assumed), func(name string) bool { return leading[shape.Symbol(name)] })
}

func (m *Model) choose(ample bool) {
	batch, length, lengths := 1, 1, m.lengths()
	if ample {
		batch, length = ampleBatch, ampleLength
	}
	for _, name := range m.Assumed {
		m.Sizes[name] = batch
	}
	for _, name := range lengths {
		m.Sizes[name] = length
	}
	start := *m
	*m = *start.scaled(1)
	// Without a graph there are no checks to steer by, so the lengths are doubled until there is one.
	for factor := 2; m.Varies && m.Refusal != nil && len(lengths) > 0 && factor*length <= maxAssumed; factor *= 2 {
		if next := start.scaled(factor, lengths...); next.Refusal == nil {
			*m = *next
		}
	}
}

// Alternatives yields m, and then the same model with larger assumed sizes, for needs that only a run reveals: a
// decoder's mask must be as long as its past and its new tokens together.
func (m *Model) Alternatives(yield func(*Model) bool) {
	offer := func(other *Model) bool { return other.Err() != nil || yield(other) }
	lengths, more := m.lengths(), yield(m)
	for i := 0; more && len(lengths) > 1 && i < min(len(lengths), maxEnlarged); i++ {
		more = offer(m.scaled(2, lengths[i]))
	}
	for factor := 2; more && len(lengths) > 0 && factor <= maxFactor; factor *= 2 {
		more = offer(m.scaled(factor, lengths...))
	}
}

// scaled returns a copy in which some sizes are multiplied, and then all the assumed ones mended.
func (m *Model) scaled(factor int, names ...string) *Model {
	other := *m
	other.Sizes = maps.Clone(m.Sizes)
	for _, name := range names {
		other.Sizes[name] *= factor
	}
	other.mend()
	return &other
}

func (m *Model) mend() {
	m.Refusal = nil
	if m.Varies {
		m.importVariant()
	}
	if m.Graph == nil {
		return
	}
	before := maps.Clone(m.Sizes)
	if m.Refusal = fit(m.Graph, m.Sizes, m.Assumed); m.Varies && m.Refusal == nil && !maps.Equal(before, m.Sizes) {
		if m.importVariant(); m.Graph != nil {
			m.Refusal = fit(m.Graph, m.Sizes, nil)
		}
	}
}

func (m *Model) importVariant() {
	example := variant.Example{Values: map[string]array.Array{}, Sizes: m.Sizes, Types: m.types}
	for _, p := range m.Inputs {
		if t := m.Given[p.Name]; t != nil {
			example.Values[p.Name], _ = (*array.Handle)(t).Unwrap() // checkGiven has seen to it
			continue
		}
		m.Refusal = ir.Try(func() {
			one := ir.Must(array.FromScalar(elem.ScalarOf(true)).Cast(p.Value.DType))
			example.Values[p.Name] = one.Broadcast(ir.NewSizes(m.Sizes).Dims(p.Value.Type))
		})
		if m.Refusal != nil {
			return
		}
	}
	m.Import, m.Ones = m.File.Import(example), nil
	if m.Probe != nil {
		m.Refusal = m.importByProbes(example)
	}
	if m.Graph == nil && len(m.Problems) > 0 && !errors.Is(m.Problems[0], errors.ErrUnsupported) {
		m.Refusal, m.Problems = m.Problems[0], nil // other inputs may well do
	}
	for _, guard := range m.Guards {
		for _, v := range guard.Inputs {
			if name := variant.InputName(v); m.Given[name] == nil && !slices.Contains(m.Ones, name) {
				m.Ones = append(m.Ones, name)
			}
		}
	}
}

// GivenSizes returns the sizes that were not assumed.
func (m *Model) GivenSizes() map[string]int {
	given := maps.Clone(m.Sizes)
	for _, name := range m.Assumed {
		delete(given, name)
	}
	return given
}

// Assumptions returns text such as "batch=1, length=32", or "" if nothing was made up.
func (m *Model) Assumptions() string {
	var parts []string
	for _, name := range m.Ranked {
		parts = append(parts, fmt.Sprintf("input %s of rank %d", printable.Text(name), m.types[name].Rank()))
	}
	for _, name := range m.Assumed {
		parts = append(parts, fmt.Sprintf("%s=%d", printable.Text(name), m.Sizes[name]))
	}
	for _, name := range m.Ones {
		parts = append(parts, fmt.Sprintf("input %s all 1", printable.Text(name)))
	}
	return strings.Join(parts, ", ")
}

// Err says why the model cannot run with its sizes, or returns nil.
func (m *Model) Err() error {
	switch {
	case len(m.File.Missing) > 0:
		return &onnx.UnsupportedError{Operators: m.File.Missing}
	case len(m.Problems) > 0:
		return m.Problems[0]
	}
	return m.Blame(m.Refusal)
}

// Blame adds what was made up to an error that it may have caused.
func (m *Model) Blame(err error) error {
	if assumed := m.Assumptions(); err != nil && assumed != "" {
		return fmt.Errorf("assuming %s (--dim and -i give others): %w", assumed, err)
	}
	return err
}
