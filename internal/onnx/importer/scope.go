package importer

import (
	"fmt"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// A value is what a name stands for: a tensor, as an *ir.Value, or something that exists only during the import,
// such as a sequence. Its String describes its type.
type value = fmt.Stringer

func asTensor(v value, what string) *ir.Value {
	if _, isCoded := v.(coded); isCoded {
		unsupportedf("%s is %v, a type that kn only casts, reshapes and uses in quantisation", what, v)
	}
	tensor, ok := v.(*ir.Value)
	if !ok {
		ir.Failf("%s must be a tensor, not %v", what, v)
	}
	return tensor
}

// An initializer becomes a constant when it is first used, so that an unused one can do no harm.
type initializer func(*importer) value

func (initializer) String() string { return "initializer" }

// A scope holds the names of one graph. Those of the graphs around it are visible too.
type scope struct {
	outer  *scope
	values map[string]value
}

// newScope returns a scope with the initializers of g. outer may be nil.
func (im *importer) newScope(outer *scope, g *onnxpb.Graph) *scope {
	s := &scope{outer: outer, values: map[string]value{}}
	for _, t := range g.Initializers {
		s.define(t.Name, initializer(func(im *importer) value { return im.anyWeight(t) }))
	}
	for _, t := range g.SparseInitializers {
		s.define(t.Values.Name, initializer(func(im *importer) value { return im.sparseWeight(t) }))
	}
	return s
}

func (s *scope) define(name string, v value) {
	if s.values[name] != nil {
		ir.Failf("the value %q is defined twice", name)
	}
	s.values[name] = v
}

// find returns nil for a name that is not defined.
func (s *scope) find(name string) value {
	for ; s != nil; s = s.outer {
		if v := s.values[name]; v != nil {
			return v
		}
	}
	return nil
}

func (s *scope) has(name string) bool { return s.find(name) != nil }

// lookUp returns the value of a name in the current scope.
func (im *importer) lookUp(name string) value {
	v := im.scope.find(name)
	switch build := v.(type) {
	case nil:
		ir.Failf("nothing defines the value %q", name)
	case initializer:
		v = build(im)
		im.scope.values[name] = v
	}
	return v
}
