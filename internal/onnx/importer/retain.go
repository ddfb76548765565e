package importer

import (
	"slices"

	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// retain is [variant.Family.Retain], for every tensor that some graph of the model may need.
func (m *Model) retain(inMemory func(bytes int) (bool, error)) (release func(), err error) {
	tensors := tensorsOf(m.proto.Graph)
	for _, f := range m.proto.Functions {
		tensors = append(append(tensors, tensorsOfNodes(f.Nodes)...), tensorsOfAttributes(f.Defaults)...)
	}
	tensors = slices.DeleteFunc(tensors, func(t *onnxpb.Tensor) bool { return t == nil || isSettled(t) })
	bytes := 0
	for _, t := range tensors {
		bytes = min(bytes+t.Bytes(), quota.MaxElements)
	}
	holds, err := inMemory(bytes)
	if err != nil {
		return nil, err
	}
	for _, t := range tensors {
		// An error waits for the graph that needs the tensor, as there may be none.
		t.Err = m.weights.retain(t, holds)
	}
	if holds {
		m.weights.closeFiles()
	}
	return m.weights.closeFiles, nil
}

func (w *weights) retain(t *onnxpb.Tensor, inMemory bool) error {
	file, read, err := w.find(t)
	if err != nil {
		return err
	}
	if !inMemory {
		return file.KeepOpen()
	}
	t.Held, err = read(nil)
	return err
}

func (w *weights) closeFiles() {
	w.file.Close()
	for _, file := range w.external {
		file.Close()
	}
}

// tensorsOf leaves out the initializers that nothing reads. Here and below, some of the results are nil.
func tensorsOf(g *onnxpb.Graph) []*onnxpb.Tensor {
	isRead := map[string]bool{}
	for _, out := range g.Outputs {
		isRead[out.Name] = true
	}
	for _, n := range g.Nodes {
		for _, name := range namesRead(n) {
			isRead[name] = true
		}
	}
	tensors := tensorsOfNodes(g.Nodes)
	for _, t := range g.Initializers {
		if isRead[t.Name] {
			tensors = append(tensors, t)
		}
	}
	for _, s := range g.SparseInitializers {
		if isRead[s.Values.Name] {
			tensors = append(tensors, s.Values, s.Indices)
		}
	}
	return tensors
}

func tensorsOfNodes(nodes []*onnxpb.Node) (tensors []*onnxpb.Tensor) {
	for _, n := range nodes {
		tensors = append(tensors, tensorsOfAttributes(n.Attributes)...)
	}
	return tensors
}

func tensorsOfAttributes(attributes []*onnxpb.Attribute) (tensors []*onnxpb.Tensor) {
	for _, a := range attributes {
		if tensors = append(tensors, a.Tensor); a.Sparse != nil {
			tensors = append(tensors, a.Sparse.Values, a.Sparse.Indices)
		}
		if a.Graph != nil {
			tensors = append(tensors, tensorsOf(a.Graph)...)
		}
	}
	return tensors
}
