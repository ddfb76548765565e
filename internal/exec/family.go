package exec

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/shape"
)

const (
	// maxVariants bounds the graphs that a Family keeps compiled. They share their weights and their workspaces.
	maxVariants = 8
	// maxVerdicts bounds what each remembers of the inputs that it was offered.
	maxVerdicts = 256
)

// A Family runs a model, whose graph may depend on its inputs. It compiles a variant when none of those that it keeps
// fits. It is safe for concurrent use, except for Close.
type Family struct {
	only       *member         // of a model with one graph, and else nil
	source     *variant.Family // of the others
	options    Options
	owner      *backend.Owner
	building   chan struct{} // a lock that can be waited for with a context, held while a variant is compiled
	closeFiles func()

	members  recent[*member] // its lock guards the rest
	closeErr error
	key      []byte // reused, like each member's symbols, so that finding a variant allocates nothing
}

// A member is a compiled variant.
type member struct {
	*Executable
	holderCount
	variant.Reliance
	family     *Family
	overridden []int
	guards     []variant.Guard
	broken     []variant.Tie // it serves only runs that break all these, and leaves the others to a better graph
	// The guards depend on these inputs, and on the symbols at these places.
	inputs, places []int
	symbols        []int
	verdicts       map[string]bool
}

func (m *member) free() { m.family.closeErr = errors.Join(m.family.closeErr, m.closeStages()) }

// NewFamily compiles the usual variant, which overrides no default, unless its graph is nil. A nil source says that
// there are no others.
func NewFamily(usual variant.Variant, source *variant.Family, options Options) (*Family, error) {
	f := &Family{
		source: source, options: options, owner: options.newOwner(), building: make(chan struct{}, 1), closeFiles: func() {},
	}
	if err := f.retain(usual.Graph != nil); err != nil {
		return nil, err
	}
	if usual.Graph == nil {
		return f, nil
	}
	m, err := f.newMember(usual, nil, nil)
	if err != nil {
		f.closeFiles()
		return nil, err
	}
	f.members.add(m, maxVariants)
	if f.members.release(m); source == nil {
		f.only = m
	}
	return f, nil
}

// retain frees the family from the paths of its files. If runs are sure to compile, it reads the weights into memory,
// and counts them: an open file would not survive a new one being copied over it. But most models with a usual graph
// never need another, so a second copy of their weights is made only if it is a trifle.
func (f *Family) retain(hasUsual bool) (err error) {
	const trifle, partOfLimit = 4 << 20, 16
	if f.source == nil {
		return nil
	}
	defer bug.Catch(&err)
	f.closeFiles, err = f.source.Retain(func(bytes int) (bool, error) {
		if hasUsual && int64(bytes) > min(trifle, f.options.Limits.Set().MemoryBytes/partOfLimit) {
			return false, nil
		}
		return true, f.owner.Claim(new(backend.Holder), f.source, bytes) // for as long as the owner lives
	})
	return err
}

// Run is like [Executable.Run], and updates a state unless that is nil. Of an input that is carried and not fed, only
// the type and the sizes count. The inputs end with those of [variant.Family.Optional] whose positions are in
// overridden, which must be in order.
func (f *Family) Run(ctx context.Context, state *State, overridden []int, inputs, outputs []array.Array) (err error) {
	if f.only != nil {
		return f.only.run(ctx, state, inputs, outputs, nothingToDrop)
	}
	defer bug.Catch(&err)
	c := call{overridden: overridden, inputs: inputs}
	m, err := f.acquire(ctx, c)
	if err != nil {
		return err
	}
	defer f.members.release(m)
	if m.Asks != "" || !m.IsMet(nil) {
		return f.runOnData(ctx, m, state, c, outputs)
	}
	return f.runMember(ctx, m, state, inputs, outputs)
}

func (f *Family) runMember(ctx context.Context, m *member, state *State, inputs, outputs []array.Array) error {
	for i := 0; state != nil && i < len(state.Carries); i++ {
		if c := state.Carries[i]; slices.Contains(m.inputs, c.Input) {
			return fmt.Errorf("the graph depends on the value of %q, so carrying it is %w", c.Name, errors.ErrUnsupported)
		}
	}
	err := m.run(ctx, state, inputs, outputs, func(refusal error) bool { return f.makeRoom(refusal, m) })
	return f.explain(err, m, inputs)
}

// makeRoom lets go of every variant but one, which may be nil, if their weights may be the cause of a refusal.
// It reports whether there were any. One that a run is using keeps its weights until that run ends.
func (f *Family) makeRoom(refusal error, kept *member) bool {
	return f.owner.IsCrowdedByWeights(refusal) && f.members.dropAllBut(kept)
}

// Measure is like [Executable.Measure], but the contents of small inputs matter too, and any probes are run.
func (f *Family) Measure(overridden []int, inputs []array.Array) (outputs [][]int, err error) {
	defer bug.Catch(&err)
	c := call{overridden: overridden, inputs: inputs}
	m, err := f.acquire(context.Background(), c)
	if err == nil && (m.Asks != "" || len(m.Answers) > 0) {
		f.members.release(m)
		m, err = f.probe(Seeded(context.Background(), 0), nil, c)
	}
	if err != nil {
		return nil, err
	}
	defer f.members.release(m)
	outputs, err = m.Measure(inputs)
	return outputs, f.explain(err, m, inputs)
}

// Kernels describes the variant that was used last, if any.
func (f *Family) Kernels() []string {
	m := f.members.find(func(*member) bool { return true })
	if m == nil {
		return nil
	}
	defer f.members.release(m)
	return m.Kernels()
}

// Close frees everything, once any variant that a cancelled run asked for is compiled.
// No run may be in progress or follow.
func (f *Family) Close() error {
	f.building <- struct{}{}
	defer func() { <-f.building }()
	f.owner.Close()
	f.members.dropAllBut(nil)
	f.closeFiles()
	return f.closeErr
}

// acquire returns the variant for some inputs, which the caller must release. Runs of other variants go on while
// one is compiled. So does the compiling when ctx is done, or runs with short deadlines would never get their variant.
func (f *Family) acquire(ctx context.Context, c call) (*member, error) {
	if m := f.find(c); m != nil {
		return m, nil
	}
	if _, _, err := f.declare(c.overridden, c.inputs); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	example, err := detach(c.inputs)
	if err != nil {
		return nil, err
	}
	detached := call{slices.Clone(c.overridden), example, maps.Clone(c.known)}
	select {
	case f.building <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	type outcome struct {
		*member
		err error
	}
	built, abandoned := make(chan outcome), ctx.Done()
	go func() {
		defer func() { <-f.building }()
		m, err := f.findOrAdd(detached)
		select {
		case built <- outcome{m, err}:
		case <-abandoned:
			if err == nil {
				f.members.release(m)
			}
		}
	}()
	select {
	case o := <-built:
		return o.member, o.err
	case <-abandoned:
		return nil, ctx.Err()
	}
}

// detach returns inputs that share no memory with the caller's. Those too large for a graph to depend on keep only
// their sizes.
func detach(inputs []array.Array) (detached []array.Array, err error) {
	detached = make([]array.Array, len(inputs))
	for i, in := range inputs {
		if in.Len() > variant.MaxElements {
			detached[i] = array.FromScalar(elem.Scalar{DType: in.DType}).Broadcast(in.Dims)
		} else if detached[i], err = in.Clone(); err != nil {
			return nil, err
		}
	}
	return detached, nil
}

func (f *Family) findOrAdd(c call) (_ *member, err error) {
	defer bug.Catch(&err)
	if m := f.find(c); m != nil {
		return m, nil
	}
	m, err := f.compile(c)
	if err != nil && f.makeRoom(err, nil) {
		m, err = f.compile(c)
	}
	if err != nil {
		return nil, f.blameTies(err, c.overridden, c.inputs)
	}
	f.members.add(m, maxVariants)
	if again := f.find(c); again != nil { // so that the next run like this one finds its verdict
		f.members.release(again)
	}
	return m, nil
}

func (f *Family) find(c call) *member {
	serves := func(m *member) bool {
		holds := func(t variant.Tie) bool { return !t.IsBroken(c.inputs) }
		if m == f.only {
			return true
		} else if !slices.Equal(m.overridden, c.overridden) || slices.ContainsFunc(m.broken, holds) || !c.mayServe(m.Reliance) {
			return false
		}
		misfit, _, _ := m.signature.firstMisfit(c.inputs, m.symbols)
		return misfit < 0 && f.fits(m, c.inputs)
	}
	if m := f.members.find(func(m *member) bool { return m.Asks == "" && serves(m) }); m != nil {
		return m
	}
	return f.members.find(func(m *member) bool { return m.Asks != "" && serves(m) })
}

// fits reports whether the guards of m hold. They are evaluated once for each set of what they depend on.
func (f *Family) fits(m *member, inputs []array.Array) bool {
	if len(m.guards) == 0 {
		return true
	}
	f.key = f.key[:0]
	for _, place := range m.places {
		f.key = binary.AppendUvarint(f.key, uint64(m.symbols[place]))
	}
	for _, i := range m.inputs {
		if inputs[i].Len() > variant.MaxElements {
			return false
		}
		dense, err := inputs[i].Dense()
		if err != nil {
			return false
		}
		f.key = append(f.key, dense.Bytes()...)
	}
	verdict, known := m.verdicts[string(f.key)]
	if !known {
		example := exampleOf(m.signature.inputs, inputs)
		verdict = !slices.ContainsFunc(m.guards, func(g variant.Guard) bool { return !g.Holds(example) })
		if len(m.verdicts) == maxVerdicts {
			clear(m.verdicts)
		}
		m.verdicts[string(f.key)] = verdict
	}
	return verdict
}

// exampleOf takes inputs that fit the ports.
func exampleOf(ports []port, inputs []array.Array) variant.Example {
	example := variant.Example{Values: map[string]array.Array{}, Sizes: map[string]int{}}
	for i, in := range ports {
		example.Values[in.name] = inputs[i]
		for axis, size := range in.Shape {
			if name, isSymbol := size.Name(); isSymbol {
				example.Sizes[name] = inputs[i].Dims[axis]
			}
		}
	}
	return example
}

func (f *Family) compile(c call) (*member, error) {
	declared, broken, err := f.declare(c.overridden, c.inputs)
	if err != nil {
		return nil, err
	}
	ports := make([]port, len(declared))
	for i, p := range declared {
		if err := f.options.Limits.CheckRank(p.Rank()); err != nil {
			return nil, fmt.Errorf("input %q: %w", p.Name, err)
		}
		ports[i] = port{p.Name, p.Type}
	}
	example := exampleOf(ports, c.inputs)
	example.Types, example.Answers = variant.TypesOf(declared), c.known
	v, err := f.source.Build(example)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, bug.Err) {
		return nil, err
	} else if err != nil {
		return nil, backend.BadInputf("with these inputs: %w", err)
	}
	return f.newMember(v, c.overridden, broken)
}

func (f *Family) newMember(v variant.Variant, overridden []int, broken []variant.Tie) (*member, error) {
	e, err := compileFor(f.owner, v.Graph, f.options)
	if err != nil {
		return nil, err
	}
	e.isProbe = v.Asks != ""
	m := &member{
		Executable: e, Reliance: v.Reliance, family: f, overridden: overridden, guards: v.Guards, broken: broken,
		symbols: make([]int, len(e.sizes.sizes)), verdicts: map[string]bool{},
	}
	for _, guard := range v.Guards {
		for _, in := range guard.Inputs {
			named := func(p port) bool { return p.name == variant.InputName(in) }
			m.inputs = append(m.inputs, slices.IndexFunc(e.signature.inputs, named))
		}
		for _, name := range guard.Sizes {
			m.places = append(m.places, e.sizes.places[shape.Symbol(name)])
		}
	}
	slices.Sort(m.inputs)
	slices.Sort(m.places)
	m.inputs, m.places = slices.Compact(m.inputs), slices.Compact(m.places)
	return m, nil
}
