package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// A Summary is a model in figures. Scripts depend on its JSON keys, which docs/debugging.md explains.
type Summary struct {
	IRVersion      int64            `json:"ir_version"`
	Opsets         map[string]int64 `json:"opsets"`
	Inputs         []Port           `json:"inputs"`
	Outputs        []Port           `json:"outputs"`
	Nodes          int              `json:"nodes"`
	Operators      map[string]int   `json:"operators"`
	Parameters     int              `json:"parameters"`
	ParameterBytes int              `json:"parameter_bytes"`
	// UnpackedParameters counts each weight where several share a byte.
	UnpackedParameters int `json:"unpacked_parameters"`

	Sizes           map[string]int `json:"sizes"`
	AssumedSizes    []string       `json:"assumed_sizes"`
	AssumedInputs   []string       `json:"assumed_inputs"`
	DependsOnInputs bool           `json:"depends_on_inputs"`
	Kernels         *int           `json:"kernels"`
	Operations      *float64       `json:"operations"`
	ArenaBytes      *int           `json:"arena_bytes"`
	DependsOnData   bool           `json:"depends_on_data"`

	Supported            bool     `json:"supported"`
	UnsupportedOperators []string `json:"unsupported_operators"`
	Unsupported          []string `json:"unsupported"`
	Errors               []string `json:"errors"`

	// Err is the first error in the file, or in sizes of which the user has chosen some.
	Err                error `json:"-"`
	given, assumptions string
	causes             map[string]string // of the messages in Unsupported and Errors
}

// A Port is an input or an output. Each size is a number or a formula, and the shape is nil if the rank is unknown.
type Port struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Shape []any  `json:"shape"`
}

func (p Port) typeText() string {
	if p.Shape == nil {
		return p.Type
	}
	sizes := make([]string, len(p.Shape))
	for i, size := range p.Shape {
		sizes[i] = fmt.Sprint(size)
	}
	return p.Type + "[" + strings.Join(sizes, ",") + "]"
}

// portOf takes the type of the imported value if there is one, and otherwise what the file states.
func portOf(info onnxpb.ValueInfo, imported ir.Type) Port {
	p := Port{Name: info.Name}
	switch stated := info.Type; {
	case imported.DType.Valid():
		p.Type, p.Shape = imported.DType.String(), []any{}
		for _, size := range imported.Shape {
			if n, fixed := size.Int(); fixed {
				p.Shape = append(p.Shape, n)
			} else if name, isSymbol := size.Name(); isSymbol {
				p.Shape = append(p.Shape, name)
			} else {
				p.Shape = append(p.Shape, size.String())
			}
		}
	case stated == nil:
	case stated.Category != onnxpb.TensorValue:
		p.Type = stated.Category.String()
	default:
		p.Type = stated.DataType.String()
		if t, err := stated.DataType.DType(); err == nil {
			p.Type = t.String()
		}
		if stated.HasRank {
			p.Shape = []any{}
		}
		for _, dim := range stated.Dims {
			if dim.Size >= 0 {
				p.Shape = append(p.Shape, dim.Size)
			} else {
				p.Shape = append(p.Shape, cmp.Or(dim.Name, "?"))
			}
		}
	}
	return p
}

// importedTypes gives the type of a value of the outermost graph, or the zero Type if it was not imported.
func importedTypes(m *sample.Model, l *lister) func(name string) ir.Type {
	return func(name string) (t ir.Type) {
		if v := m.Values[name]; v != nil {
			t = l.typeOf(v)
		}
		return t
	}
}

// Summarize compiles the model, if it can be, and so reads all its weights.
func Summarize(m *sample.Model) *Summary {
	s := &Summary{
		IRVersion: m.File.IRVersion, Opsets: map[string]int64{}, Operators: map[string]int{},
		Inputs: []Port{}, Outputs: []Port{}, Unsupported: []string{}, Errors: []string{},
		Sizes: m.Sizes, AssumedSizes: append([]string{}, m.Assumed...), AssumedInputs: append([]string{}, m.Ones...),
		DependsOnInputs: m.Varies, UnsupportedOperators: append([]string{}, m.File.Missing...),
		given: givenText(m), assumptions: m.Assumptions(), causes: map[string]string{},
	}
	s.describeFile(m)
	problems := m.Problems
	if m.Graph != nil && m.Refusal == nil {
		err := compile(m, "", true, func(r exec.Routine) {
			c := costOf(r)
			s.Kernels, s.Operations, s.ArenaBytes, s.DependsOnData = &c.kernels, &c.operations, &c.arenaBytes, c.open
		})
		if err != nil && m.Refusal == nil {
			problems = []error{err}
		}
	}
	s.Supported = len(problems) == 0 && len(m.File.Missing) == 0
	for _, err := range problems {
		s.causes[err.Error()] = causeOf(err)
		if errors.Is(err, errors.ErrUnsupported) {
			s.Unsupported = append(s.Unsupported, err.Error())
		} else {
			s.Errors, s.Err = append(s.Errors, err.Error()), cmp.Or(s.Err, err)
		}
	}
	if refusal := m.Blame(m.Refusal); refusal != nil {
		s.Errors = append(s.Errors, refusal.Error())
		if isGuess := len(m.Assumed) == len(m.Sizes) && len(m.Given) == 0 && (m.Varies || len(m.Sizes)+len(m.Ranked) > 0); !isGuess {
			s.Err = cmp.Or(s.Err, refusal)
		}
	}
	return s
}

// causeOf leaves out the nodes and tensors that an error names.
func causeOf(err error) string {
	if inner := errors.Unwrap(err); errors.Unwrap(inner) != nil || inner != nil && !errors.Is(inner, errors.ErrUnsupported) {
		return causeOf(inner)
	}
	return err.Error()
}

func (s *Summary) describeFile(m *sample.Model) {
	for _, o := range m.File.Opsets {
		domain := cmp.Or(o.Domain, "ai.onnx")
		s.Opsets[domain] = max(s.Opsets[domain], o.Version)
	}
	typeOf := importedTypes(m, &lister{})
	g := m.File.Graph
	for _, in := range g.FedInputs() {
		s.Inputs = append(s.Inputs, portOf(in, typeOf(in.Name)))
	}
	for _, out := range g.Outputs {
		s.Outputs = append(s.Outputs, portOf(out, typeOf(out.Name)))
	}
	s.count(g)
	for _, f := range m.File.Functions {
		s.count(&onnxpb.Graph{Nodes: f.Nodes})
	}
}

func (s *Summary) count(g *onnxpb.Graph) {
	perByte := packing(g.Nodes)
	for _, t := range g.Initializers {
		if s.countTensor(t); t.Err == nil && t.DType == dtype.U8 && perByte[t.Name] > 1 {
			s.UnpackedParameters += (perByte[t.Name] - 1) * array.Count(t.Dims)
		}
	}
	for _, t := range g.SparseInitializers {
		s.countTensor(t.Values)
	}
	for _, n := range g.Nodes {
		s.Nodes++
		s.Operators[operatorOf(n)]++
		for _, a := range n.Attributes {
			switch {
			case a.Graph != nil:
				s.count(a.Graph)
			case a.Tensor != nil:
				s.countTensor(a.Tensor)
			case a.Sparse != nil:
				s.countTensor(a.Sparse.Values)
			}
		}
	}
}

// packedInputs are the inputs of ONNX Runtime's operators whose bytes may each hold several weights.
var packedInputs = map[string][]int{"MatMulNBits": {1}, "GatherBlockQuantized": {0}, "QMoE": {2, 5, 8}}

// packing returns how many weights share a byte in each such input.
func packing(nodes []*onnxpb.Node) map[string]int {
	perByte := map[string]int{}
	for _, n := range nodes {
		bits := int64(4)
		for _, a := range n.Attributes {
			if a.Name == "bits" || a.Name == "expert_weight_bits" {
				bits = max(a.Int, 1)
			}
		}
		for _, i := range packedInputs[n.Op] {
			if i < len(n.Inputs) {
				perByte[n.Inputs[i]] = int(8 / bits)
			}
		}
	}
	return perByte
}

func (s *Summary) countTensor(t *onnxpb.Tensor) {
	if t.Err == nil {
		s.Parameters, s.ParameterBytes = s.Parameters+array.Count(t.Dims), s.ParameterBytes+t.Bytes()
		s.UnpackedParameters += array.Count(t.Dims)
	}
}
