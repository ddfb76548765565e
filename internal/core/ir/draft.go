package ir

import "errors"

// A Draft is a graph that a user is building, with the first error. graph.Graph is defined as a Draft, so that the
// engine can convert between the two while users see no fields.
type Draft struct {
	builder Builder
	err     error
}

// A Ref is a value of a Draft. graph.Value is defined as a Ref.
type Ref struct {
	draft *Draft
	value *Value
}

// NewDraft returns a draft that holds g, and can be built upon.
func NewDraft(g *Graph) *Draft {
	d := &Draft{}
	d.builder.graph = *g
	d.builder.Checks = g.checksSoFar()
	return d
}

// Err returns the first error. d may be nil.
func (d *Draft) Err() error {
	if d == nil {
		return errors.New("the graph is nil")
	}
	return d.err
}

// Graph returns what has been built, or the first error.
func (d *Draft) Graph() (*Graph, error) {
	if err := d.Err(); err != nil {
		return nil, err
	}
	return d.builder.Graph(), nil
}

// Build runs f unless there is an error already. If f fails, the draft keeps what describe makes of its error.
// f may itself call Build.
func (d *Draft) Build(f func(b *Builder), describe func(error) error) {
	if d.Err() != nil {
		return
	}
	if err := Try(func() { f(&d.builder) }); err != nil && d.err == nil {
		d.err = describe(err)
	}
}

// Ref returns a handle on a value of d.
func (d *Draft) Ref(v *Value) Ref { return Ref{d, v} }

// Resolve returns the value behind r, and fails unless it belongs to d.
func (d *Draft) Resolve(r Ref) *Value {
	if r.value == nil {
		Failf("an operand is the zero Value")
	}
	if r.draft != d {
		Failf("an operand belongs to another graph")
	}
	return r.value
}

// Type returns the type of the value, or the zero Type.
func (r Ref) Type() Type {
	if r.value == nil {
		return Type{}
	}
	return r.value.Type
}
