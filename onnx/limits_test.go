package onnx_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/tensor"
)

// nestedIfs has depth subgraphs within each other.
func nestedIfs(depth int) *onnxtest.Model {
	m := onnxtest.New(17)
	m.Input("c", dtype.Bool)
	inner := m.Subgraph()
	inner.Output(inner.Op("Not", "c"))
	for level := range depth {
		outer, other := m.Subgraph(), m.Subgraph()
		if level == depth-1 {
			outer = m
		}
		other.Output(other.Op("Identity", "c"))
		inner = outer.Output(outer.Op("If", "c", onnxtest.Attrs{"then_branch": inner, "else_branch": other}))
	}
	return m
}

// doublingCalls has depth functions, each of which calls the next twice.
func doublingCalls(depth int) *onnxtest.Model {
	m := onnxtest.New(17)
	m.Output(m.Op("f0", m.Input("x", dtype.F32)))
	for i := range depth {
		body, callee := m.Subgraph(), fmt.Sprint("f", i+1)
		if i == depth-1 {
			callee = "Neg"
		}
		y := body.Op(callee, body.Op(callee, "x"))
		m.Functions = append(m.Functions, &onnxpb.Function{
			Name: fmt.Sprint("f", i), Inputs: []string{"x"}, Outputs: []string{y}, Nodes: body.Graph.Nodes,
		})
	}
	return m
}

// sharedRange has four weights of 64 KiB, which are all the same bytes of one file.
func sharedRange() fstest.MapFS {
	m := onnxtest.New(17)
	for _, name := range []string{"a", "b", "c", "d"} {
		m.Graph.Initializers = append(m.Graph.Initializers, &onnxpb.Tensor{
			Name: name, DType: dtype.U8, Dims: []int{64 << 10}, External: map[string]string{"location": "weights"},
		})
		m.Output(name)
	}
	files := m.FS()
	files["weights"] = &fstest.MapFile{Data: make([]byte, 64<<10)}
	return files
}

func ofRankFive(build func(m *onnxtest.Model) string) fstest.MapFS {
	m := onnxtest.New(17)
	return m.Output(build(m)).FS()
}

func TestEachLimitRefusesOnlyWhatIsOverIt(t *testing.T) {
	fileBytes := func(n int) limits.Set { return limits.Set{FileBytes: int64(n)} }
	rank := func(n int) limits.Set { return limits.Set{Rank: n} }
	nesting := func(n int) limits.Set { return limits.Set{Nesting: n} }
	nodes := func(n int) limits.Set { return limits.Set{Nodes: n} }
	for name, c := range map[string]struct {
		files  fstest.MapFS
		limit  func(int) limits.Set
		needed int
		words  string
	}{
		"file":          {twoSteps().FS(), fileBytes, len(twoSteps().Encode()), "FileBytes"},
		"external data": {sharedRange(), fileBytes, 64 << 10, "weights is too large"},
		"weights": {sharedRange(), func(n int) limits.Set { return limits.Set{MemoryBytes: int64(n)} }, 256 << 10,
			"MemoryBytes"},
		"nodes":          {twoSteps().FS(), nodes, 2, "Nodes"},
		"nodes of calls": {doublingCalls(5).FS(), nodes, 63, "Nodes"},
		"subgraphs":      {nestedIfs(40).FS(), nesting, 40, "Nesting"},
		"calls":          {doublingCalls(5).FS(), nesting, 5, "Nesting"},
		"rank of an input": {ofRankFive(func(m *onnxtest.Model) string { return m.Input("x", dtype.F32, 1, 1, 1, 1, 1) }),
			rank, 5, `input "x": the rank`},
		"rank of a weight": {ofRankFive(func(m *onnxtest.Model) string {
			return m.Op("Size", tensor.Zeros(dtype.F32, 1, 1, 1, 1, 1))
		}), rank, 5, `tensor "v1": the rank`},
		"rank of a result": {ofRankFive(func(m *onnxtest.Model) string {
			return m.Op("Unsqueeze", m.Input("x", dtype.F32), []int{0, 1, 2, 3, 4})
		}), rank, 5, "Unsqueeze"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := onnx.ImportFS(c.files, onnxtest.File, onnx.WithLimits(c.limit(c.needed))); err != nil {
				t.Errorf("at the limit: %v", err)
			}
			_, err := kn.OpenFS(c.files, onnxtest.File, kn.WithLimits(c.limit(c.needed-1)))
			if wantWords(t, err, c.words); !errors.Is(err, limits.ErrExceeded) {
				t.Errorf("over the limit, the error is %v", err)
			}
		})
	}
}

func TestASmallFileCannotDecodeToMuchMemory(t *testing.T) {
	const graphField, nodeField, attributeField = 7<<3 | 2, 1<<3 | 2, 5<<3 | 2
	emptyAttributes := bytes.Repeat([]byte{attributeField, 0}, 60)
	file := append([]byte{graphField, 122, nodeField, 120}, emptyAttributes...)
	_, err := onnx.ImportFS(fstest.MapFS{"m": {Data: file}}, "m", onnx.WithLimits(limits.Set{MemoryBytes: 4096}))
	wantWords(t, err, "the decoded file is too large")
}

func TestCallsCannotMultiplyAWideNodeWithoutBound(t *testing.T) {
	m := doublingCalls(10)
	innermost := m.Functions[len(m.Functions)-1].Nodes[0]
	innermost.Op, innermost.Inputs = "Sum", slices.Repeat([]string{"x"}, 1000)
	_, err := onnx.ImportFS(m.FS(), onnxtest.File, onnx.WithLimits(limits.Set{MemoryBytes: 1 << 20}))
	wantWords(t, err, "the graph is too large")
}

func TestAListCannotBeMadeHugeByBroadcasting(t *testing.T) {
	for length, words := range map[int]string{1 << 12: "the axes: the number of nodes", 1 << 30: "settling the graph"} {
		m := onnxtest.New(18)
		m.Output(m.Op("ReduceMax", m.Input("x", dtype.F32, 2), m.Op("Expand", 0, []int{length})))
		_, err := onnx.ImportFS(m.FS(), onnxtest.File, onnx.WithLimits(limits.Set{MemoryBytes: 1 << 20, Nodes: 100}))
		wantWords(t, err, words)
	}
}

func TestLimitsOutOfRange(t *testing.T) {
	for words, set := range map[string]limits.Set{
		"Nodes is -1, but cannot be negative": {Nodes: -1},
		"Rank is 65, but cannot be over 64":   {Rank: 65},
	} {
		_, err := kn.OpenFS(twoSteps().FS(), onnxtest.File, kn.WithLimits(set))
		wantWords(t, err, words)
	}
}
