package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// A settler decides, from an example of the inputs, what a graph cannot leave open: axes, ranks, ill-typed branches.
type settler struct {
	example variant.Example
	origins variant.Origins
	guards  []variant.Guard
	// assumptions are guards on sizes that need no example, since nearly every run meets them.
	assumptions []variant.Guard
	assumed     map[ir.Condition]bool
	// enforces makes the graph itself fail for inputs that would give other answers, since nobody tests its guards.
	enforces bool
}

// Build returns a graph that fails for inputs which need another. If it depends on more than the example has, the
// error is a [variant.LackError].
func (m *Model) Build(example variant.Example) (*ir.Graph, error) {
	im := m.newImporter(example)
	im.enforces = true
	v, err := im.build()
	return v.Graph, err
}

// Variants returns the graph for usual inputs, unless there is none without an example. The family has the others, and
// is nil if that graph serves every run.
func (m *Model) Variants() (usual variant.Variant, _ *variant.Family, err error) {
	im := m.newImporter(variant.Example{})
	im.enforces = true
	if usual, err = im.build(); isLack(err) {
		usual = variant.Variant{}
	} else if err != nil {
		return usual, nil, err
	}
	f, err := m.family()
	if err != nil || usual.Graph != nil && !usual.Presumes && len(im.assumptions)+len(f.Optional)+len(variant.Ties(f.Inputs)) == 0 {
		return usual, nil, err
	}
	return usual, f, nil
}

// build returns the graph so far, even with an error.
func (im *importer) build() (variant.Variant, error) {
	err := ir.Try(im.importGraph)
	return im.variantSoFar(), err
}

func (im *importer) variantSoFar() variant.Variant {
	return variant.Variant{Graph: im.Graph(), Guards: slices.Concat(im.guards, im.assumptions), Reliance: im.reliance}
}

func (m *Model) family() (*variant.Family, error) {
	inputs, err := m.required()
	f := &variant.Family{Inputs: inputs, Optional: m.optional(), Retain: m.retain}
	for _, out := range m.listedOutputs() {
		if c, ok := containerOf(out); ok {
			err = cmp.Or(err, ir.Try(func() { f.Outputs = append(f.Outputs, m.packedPorts(c, map[string]bool{})...) }))
		} else {
			f.Outputs = append(f.Outputs, outputPort(out))
		}
	}
	f.Build = func(example variant.Example) (variant.Variant, error) { return m.newImporter(example).buildOrProbe() }
	return f, err
}

// outputPort gives the zero Type for an annotation that is missing or makes no sense.
func outputPort(info onnxpb.ValueInfo) (p variant.Port) {
	if info.Type == nil || ir.Try(func() { p = statedPort(info, map[string]bool{}) }) != nil {
		return variant.Port{Name: info.Name}
	}
	return p
}

// noteInputs records the inputs of the graph, and makes sure that the example fits them.
func (im *importer) noteInputs() {
	im.origins = variant.Origins{
		Inputs: map[*ir.Value]bool{}, Symbols: map[string]bool{}, Binds: map[string]*ir.Node{}, Limits: im.model.limits,
	}
	inputs := im.Graph().Inputs
	for _, p := range inputs {
		im.origins.Inputs[p.Value] = true
		given, isGiven := im.example.Values[p.Name]
		fits := given.DType == p.Value.DType && len(given.Dims) == p.Value.Rank()
		for axis, size := range p.Value.Shape {
			want, known := size.Int()
			name, isSymbol := size.Name()
			if isSymbol {
				im.origins.Symbols[name] = true
				want, known = im.example.Sizes[name]
			}
			if fits && !known {
				im.example.Sizes[name] = given.Dims[axis]
			}
			fits = fits && (!known || given.Dims[axis] == want)
		}
		if isGiven && !fits {
			ir.Failf("the value for input %q is %s, which does not fit %v or the other sizes",
				p.Name, given.Describe(), p.Value.Type)
		}
	}
	for name := range im.example.Values {
		if !slices.ContainsFunc(inputs, func(p ir.Port) bool { return p.Name == name }) {
			ir.Failf("a value is given for %q, which is not an input", name)
		}
	}
	for name, n := range im.example.Sizes {
		if !im.origins.Symbols[name] || n < 0 {
			ir.Failf("the size %q is given as %d, but it is negative or no input has it", name, n)
		}
	}
}

// settle returns the contents of v for the example, and guards the graph against others.
// The question is nil if only running the model can tell them.
func (im *importer) settle(v *ir.Value, q *variant.Question, what string) array.Array {
	if _, isProbed := im.example.Answers[im.keyOf(v)]; isProbed || q == nil {
		return im.probed(v, what)
	}
	if lack := q.Lacks(im.example, what); lack != nil {
		ir.Failf("%w", lack)
	}
	answer, err := q.Answer(im.example)
	if errors.Is(err, variant.ErrTooLarge) {
		return im.probed(v, what)
	} else if err != nil {
		ir.Failf("%s: %w", what, err)
	}
	if im.guards = append(im.guards, variant.Guard{Question: q, Want: answer}); im.enforces {
		im.enforce(v, answer, what)
	}
	return answer
}

// enforce makes the graph fail unless v has the contents that it was built for.
func (im *importer) enforce(v *ir.Value, answer array.Array, what string) {
	differs := im.Binary(elem.NotEqual, im.Conform(v, shape.FromInts(answer.Dims)), im.Const(answer))
	im.Guard(fmt.Sprintf("the number of changes in %s since the import", what), im.sumOf(differs))
}

// isTrue settles a condition.
func (im *importer) isTrue(test *ir.Value, what string) bool {
	answer, isConstant := im.constant(test)
	if !isConstant {
		answer = im.settle(test, im.askAboutSettings(test), what)
	}
	return answer.At(0).Int() != 0
}

// assumeAtLeast reports whether the graph may be built as if a >= b, which is so in all but rare runs. Those get
// another graph. It may not if the example says otherwise, or if the sizes depend on data.
func (im *importer) assumeAtLeast(what string, a, b shape.Size) bool {
	condition := ir.Condition{A: a, Relation: ir.IsAtLeast, B: b}
	holds, asked := im.assumed[condition]
	if !asked {
		if q := variant.AskAtLeast(a, b, im.origins); q != nil && !b.AtLeast(a.Add(one)) {
			holds = q.Lacks(im.example, what) != nil || ir.Must(q.Answer(im.example)).At(0).Int() != 0
			im.assumptions = append(im.assumptions, variant.Guard{Question: q, Want: array.Of([]bool{holds})})
		}
		im.assumed[condition] = holds
	}
	if holds {
		im.Require(what, a, ir.IsAtLeast, b)
	}
	return holds
}

// sumOf counts the true elements.
func (im *importer) sumOf(mask *ir.Value) *ir.Value {
	return im.Reduce(elem.ReduceSum, im.Cast(mask, dtype.I64), array.Axes(mask.Rank())...)
}

func (im *importer) contentsOf(v *ir.Value, what string) array.Array {
	a, ok := im.constant(v)
	if !ok {
		a = im.settle(v, variant.Ask(v, im.origins), what)
	}
	im.allowList(what, a.Len())
	return a
}

// askAboutSettings is [variant.Ask] for a value that could also be left to the run. It returns nil unless the inputs
// that it depends on are a few integers, which are likely to be settings that seldom change.
func (im *importer) askAboutSettings(v *ir.Value) *variant.Question {
	const few = 8
	q := variant.Ask(v, im.origins)
	isData := func(input *ir.Value) bool {
		count, fixed := input.Shape.Count().Int()
		return input.DType.IsFloat() || !fixed || count > few
	}
	if q == nil || slices.ContainsFunc(q.Inputs, isData) {
		return nil
	}
	return q
}

// isOne settles whether a size is 1, for an operator whose rank depends on that. One that depends on data is presumed
// not to be, until a run has failed and probes have begun.
func (im *importer) isOne(size shape.Size) bool {
	test, what := im.is(im.Dim(size), elem.Equal, 1), "whether the size "+size.String()+" is 1"
	if _, isConstant := im.constant(test); isConstant || im.example.Answers != nil || im.askAboutSettings(test) != nil {
		return im.isTrue(test, what)
	}
	im.reliance.Presumes = true
	im.enforce(test, array.FromScalar(elem.ScalarOf(false)), what)
	return false
}
