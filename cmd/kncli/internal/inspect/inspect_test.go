package inspect_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/drawing"
	"github.com/kn/kn/cmd/kncli/internal/inspect"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/cmd/kncli/internal/sample/sampletest"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var text strings.Builder
	if err := write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// expect compares the keys that want has, as JSON, and returns all of them.
func expect(t *testing.T, m *sample.Model, want string) (keys []string) {
	t.Helper()
	var got, wanted map[string]any
	if err := json.Unmarshal([]byte(written(t, inspect.Summarize(m).WriteJSON)), &got); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(want), &wanted); err != nil {
		t.Fatal(err)
	}
	keys = slices.Sorted(maps.Keys(got))
	maps.DeleteFunc(got, func(key string, _ any) bool { _, asked := wanted[key]; return !asked })
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	return keys
}

func list(t *testing.T, m *sample.Model, view string) *inspect.Listing {
	t.Helper()
	l, err := inspect.List(m, view)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func ones(dims ...int) *tensor.Tensor { return tensor.Scalar[float32](1).Broadcast(dims...).Clone() }

// rename gives the last node of m a name, and its result the same.
func rename(m *onnxtest.Model, name string) string {
	n := m.Graph.Nodes[len(m.Graph.Nodes)-1]
	n.Name, n.Outputs[0] = name, name
	return name
}

func layers() *onnxtest.Model {
	m := onnxtest.New(17)
	m.Op("MatMul", m.Input("x", dtype.F32, "batch", 8), ones(8, 32))
	m.Op("Relu", rename(m, "wide"))
	m.Op("MatMul", rename(m, "hidden"), ones(32, 2))
	return m.Output(rename(m, "y"))
}

func TestSummary(t *testing.T) {
	m := sampletest.Open(t, layers(), sample.Request{Sizes: map[string]int{"batch": 3}})
	// 3*32*(2*8+1) + 3*2*2*32 operations, and f32[3,32] in the arena.
	keys := expect(t, m, `{
		"opsets": {"ai.onnx": 17}, "nodes": 3, "operators": {"MatMul": 2, "Relu": 1},
		"inputs": [{"name": "x", "type": "f32", "shape": ["batch", 8]}],
		"outputs": [{"name": "y", "type": "f32", "shape": ["batch", 2]}],
		"parameters": 320, "parameter_bytes": 1280, "sizes": {"batch": 3}, "assumed_sizes": [], "assumed_inputs": [],
		"kernels": 2, "operations": 2016, "arena_bytes": 384, "depends_on_inputs": false, "depends_on_data": false,
		"supported": true, "unsupported_operators": [], "unsupported": [], "errors": []}`)
	page, err := os.ReadFile("../../../../docs/debugging.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range keys {
		if !bytes.Contains(page, []byte("`"+key+"`")) {
			t.Errorf("the manual does not explain the key %s", key)
		}
	}
	expect(t, sampletest.Open(t, layers(), sample.Request{}), `{"assumed_sizes": ["batch"], "operations": 672}`)
}

func TestStagesShareTheArena(t *testing.T) {
	m := onnxtest.New(17)
	x, flag := m.Input("x", dtype.F32, 4, 8), m.Input("flag", dtype.Bool)
	widen := func(g *onnxtest.Model, v any, width int) any {
		return g.Op("MatMul", g.Op("Relu", g.Op("MatMul", v, ones(8, width))), ones(width, 8))
	}
	before, then, otherwise := widen(m, x, 32), m.Subgraph(), m.Subgraph()
	widen(then, before, 64)
	widen(otherwise, before, 16)
	m.Op("If", flag, onnxtest.Attrs{
		"then_branch": then.Output(rename(then, "t")), "else_branch": otherwise.Output(rename(otherwise, "e")),
	})
	// The widest of the three hidden layers is f32[4,64].
	expect(t, sampletest.Open(t, m.Output(rename(m, "y")), sample.Request{}), `{"kernels": 6, "arena_bytes": 1024}`)
}

func TestViews(t *testing.T) {
	m := sampletest.Open(t, layers(), sample.Request{Sizes: map[string]int{"batch": 3}})
	for view, lines := range map[string][]string{
		"onnx":      {"# the graph in the file, with batch=3", "hidden: f32[3,32] = Relu(wide)  # hidden", "output y: f32[3,2]"},
		"imported":  {`%2: f32[3,32] = max(%1, {0})  # Relu "hidden"`, "output y: f32[3,2] = %3"},
		"optimized": {`%1: f32[3,32] = matmul+max(x, f32[8,32])  # MatMul "wide" +1`, "output y: f32[3,2] = %2"},
		"plan": {
			`%1: f32[3,32] = #1 matmul+max(x, f32[8,32]) operations=1632 384 B at offset 0  # MatMul "wide" +1`,
			"      %1      1       0    384      1-2",
		},
	} {
		got := written(t, list(t, m, view).WriteText)
		for _, line := range lines {
			if !slices.Contains(strings.Split(got, "\n"), line) {
				t.Errorf("%q is not a line of\n%s", line, got)
			}
		}
	}
}

// arrows lists the edges of a diagram and of all within it, by the titles of their boxes.
func arrows(d drawing.Diagram) (found []string) {
	for _, e := range d.Edges {
		found = append(found, d.Boxes[e.From].Title+">"+d.Boxes[e.To].Title)
	}
	for _, b := range d.Boxes {
		for _, part := range b.Parts {
			found = append(found, part.Title+"("+strings.Join(arrows(part), " ")+")")
		}
	}
	return found
}

// looping runs a body with a branch, which takes a value from the outermost graph.
func looping(trips func(m *onnxtest.Model) any) *onnxtest.Model {
	m := onnxtest.New(17)
	x, flag := m.Input("x", dtype.F32, 4), m.Input("flag", dtype.F32)
	m.Op("Less", flag, 0.0)
	low, body := rename(m, "low"), m.Subgraph()
	body.Input("i", dtype.I64)
	going, state := body.Input("go", dtype.Bool), body.Input("state", dtype.F32, 4)
	then, otherwise := body.Subgraph(), body.Subgraph()
	then.Op("Tanh", then.Op("Mul", state, x))
	otherwise.Op("Sin", state)
	body.Op("If", low, onnxtest.Attrs{
		"then_branch": then.Output(rename(then, "t")), "else_branch": otherwise.Output(rename(otherwise, "e")),
	})
	m.Op("Loop", trips(m), "", x, onnxtest.Attrs{"body": body.Output(going, rename(body, "next"))})
	return m.Output(rename(m, "y"))
}

func TestControlFlow(t *testing.T) {
	m := sampletest.Open(t, looping(func(*onnxtest.Model) any { return 5 }), sample.Request{})
	// One comparison, and 5 trips of the dearer branch.
	expect(t, m, `{"operators": {"Less": 1, "Loop": 1, "If": 1, "Mul": 1, "Tanh": 1, "Sin": 1},
		"kernels": 3, "operations": 41, "depends_on_data": false}`)
	for view, want := range map[string]string{
		"onnx": "flag>Less x>Loop Less>Loop Loop>y body(low>If state>If x>If go>go If>next " +
			"else_branch(state>Sin Sin>e) then_branch(state>Mul x>Mul Mul>Tanh Tanh>t))",
		"plan": "flag>#1 less x>loop #1 less>loop loop>y body(%1>if %3>if x>if if>output 0 " +
			"then(%3>#2 mul+tanh x>#2 mul+tanh #2 mul+tanh>output 0) else(%3>#3 sin #3 sin>output 0))",
	} {
		if got := strings.Join(arrows(list(t, m, view).Diagram()), " "); got != want {
			t.Errorf("%s: got\n%s, want\n%s", view, got, want)
		}
	}
	byData := looping(func(m *onnxtest.Model) any { return m.Op("ArgMax", "x") })
	expect(t, sampletest.Open(t, byData, sample.Request{}), `{"supported": true, "depends_on_data": true}`)
}

func summing() *onnxtest.Model {
	m := onnxtest.New(17)
	m.Op("ReduceSum", m.Input("x", dtype.F32, 2, 3), m.Input("axes", dtype.I64, 1), onnxtest.Attrs{"keepdims": 0})
	return m.Output(rename(m, "y"))
}

func TestAGraphThatDependsOnItsInputs(t *testing.T) {
	m := summing()
	expect(t, sampletest.Open(t, m, sample.Request{}),
		`{"depends_on_inputs": true, "assumed_inputs": ["axes"], "outputs": [{"name": "y", "type": "f32", "shape": [2]}]}`)
	expect(t, sampletest.Open(t, m, sampletest.Giving(kn.Tensors{"axes": tensor.Of([]int64{0})})),
		`{"assumed_inputs": [], "outputs": [{"name": "y", "type": "f32", "shape": [3]}]}`)
	if s := inspect.Summarize(sampletest.Open(t, m, sampletest.Giving(kn.Tensors{"axes": tensor.Of([]int64{7})}))); s.Err == nil {
		t.Error("axis 7 is accepted")
	}

	// A guess that the model refuses is no fault of the file.
	vector := onnxtest.New(17)
	vector.Output(vector.Op("CumSum", vector.Input("x", dtype.F32, 3), vector.Input("axis", dtype.I64)))
	s := inspect.Summarize(sampletest.Open(t, vector, sample.Request{}))
	if s.Err != nil || !s.Supported || len(s.Errors) != 1 || !strings.HasPrefix(s.Errors[0], "assuming input axis all 1") {
		t.Errorf("got %+v", s)
	}
}

func lacking() *onnxtest.Model {
	m := onnxtest.New(17)
	x := m.Input("x", dtype.F32, "n")
	m.Input("wave", dtype.F32, 1)
	m.Graph.Inputs[1].Type.DataType = 14
	m.Functions = []*onnxpb.Function{{
		Name: "Twice", Domain: "local", Inputs: []string{"a"}, Outputs: []string{"b"},
		Nodes: []*onnxpb.Node{{Op: "Hidden", Inputs: []string{"a"}, Outputs: []string{"b"}}},
	}}
	called := m.Op("Twice", x)
	m.Graph.Nodes[0].Domain = "local"
	m.Op("Relu", x, onnxtest.Attrs{"colour": 1})
	odd := rename(m, "odd")
	return m.Output(m.Op("Relu", m.Op("Frobnicate", m.Op("Add", x, ones(1)))), m.Op("Neg", called), odd)
}

func TestAllThatIsUnsupportedIsListed(t *testing.T) {
	model := sampletest.Open(t, lacking(), sample.Request{})
	expect(t, model, `{"supported": false, "unsupported_operators": ["Frobnicate", "Hidden"], "errors": [],
		"operators": {"Add": 1, "Frobnicate": 1, "Hidden": 1, "Neg": 1, "Relu": 2, "local.Twice": 1},
		"inputs": [{"name": "x", "type": "f32", "shape": ["n"]}, {"name": "wave", "type": "complex64", "shape": [1]}],
		"parameters": 1, "kernels": null, "operations": null, "arena_bytes": null}`)
	s := inspect.Summarize(model)
	if len(s.Unsupported) != 2 || !strings.Contains(s.Unsupported[0], "complex64") || !strings.Contains(s.Unsupported[1], "colour") {
		t.Errorf("got %q", s.Unsupported)
	}
	if text := written(t, list(t, model, "onnx").WriteText); strings.Count(text, "(unsupported)") != 2 || s.Err != nil {
		t.Errorf("got %v and\n%s", s.Err, text)
	}
	if _, err := inspect.List(model, "plan"); err == nil || !strings.Contains(err.Error(), "Frobnicate, Hidden") {
		t.Errorf("the plan gave %v", err)
	}
}

func TestNamesStayText(t *testing.T) {
	for _, name := range []string{"\x1b]0;x\a\u009b\n\x00\xff\u202e", `</title>&"\`, "%1", strings.Repeat("long", 1e4)} {
		m := onnxtest.New(17)
		m.Op("Softmax", m.Input(name, dtype.F32, name, 2))
		m.Op("Neg", rename(m, name+"1"))
		m.Output(rename(m, name+"2"))
		var outputs []string
		model := sampletest.Open(t, m, sample.Request{})
		for _, view := range inspect.Views {
			l := list(t, model, view)
			svg := written(t, l.Diagram().WriteSVG)
			if err := xml.Unmarshal([]byte(svg), &struct{}{}); err != nil || len(svg) > 1e4 || len(l.Diagram().Edges) != 3 {
				t.Errorf("%v in %s", err, svg)
			}
			outputs = append(outputs, svg, written(t, l.WriteText), written(t, l.Diagram().WriteDOT))
		}
		m.Op(name, name, onnxtest.Attrs{name: name})
		unsupported := sampletest.Open(t, m, sample.Request{})
		outputs = append(outputs, written(t, list(t, unsupported, "onnx").WriteText))
		for _, s := range []*inspect.Summary{inspect.Summarize(model), inspect.Summarize(unsupported)} {
			var back inspect.Summary
			text := written(t, s.WriteJSON)
			if err := json.Unmarshal([]byte(text), &back); err != nil || back.Inputs[0].Name != strings.ToValidUTF8(name, "\ufffd") {
				t.Errorf("%v in %s", err, text)
			}
			outputs = append(outputs, text, written(t, s.WriteText))
		}
		for _, text := range outputs {
			isControl := func(r rune) bool { return !strconv.IsPrint(r) && r != '\n' && r != '\t' }
			if !utf8.ValidString(text) || strings.ContainsFunc(text, isControl) {
				t.Errorf("got %q", text)
			}
		}
	}
}
