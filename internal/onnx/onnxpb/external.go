package onnxpb

import (
	"maps"
	"slices"
)

// ExternalLocations returns where the model says that its external data is: sorted, and each spelling once.
func (m *Model) ExternalLocations() []string {
	found := locations{}
	found.addGraph(m.Graph)
	for _, f := range m.Functions {
		found.addAttributes(f.Defaults)
		found.addNodes(f.Nodes)
	}
	return slices.Sorted(maps.Keys(found))
}

type locations map[string]bool

func (l locations) addGraph(g *Graph) {
	if g == nil {
		return
	}
	for _, t := range g.Initializers {
		l.addTensor(t)
	}
	for _, t := range g.SparseInitializers {
		l.addSparse(t)
	}
	l.addNodes(g.Nodes)
}

func (l locations) addNodes(nodes []*Node) {
	for _, n := range nodes {
		l.addAttributes(n.Attributes)
	}
}

func (l locations) addAttributes(attributes []*Attribute) {
	for _, a := range attributes {
		l.addTensor(a.Tensor)
		l.addSparse(a.Sparse)
		l.addGraph(a.Graph)
	}
}

func (l locations) addSparse(t *SparseTensor) {
	if t != nil {
		l.addTensor(t.Values)
		l.addTensor(t.Indices)
	}
}

func (l locations) addTensor(t *Tensor) {
	if t != nil && t.External != nil {
		l[t.External["location"]] = true
	}
}
