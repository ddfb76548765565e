package exec

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/bug"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/variant"
	"github.com/kn/kn/shape"
)

const (
	// maxVariants bounds the graphs that a Family keeps compiled. They share their weights, but not their arenas.
	maxVariants = 8
	// maxVerdicts bounds what each remembers of the inputs that it was offered.
	maxVerdicts = 256
)

// A Family runs a model whose graph depends on its inputs. It compiles a variant when none of those that it keeps
// fits. It is safe for concurrent use, except for Close.
type Family struct {
	source    *variant.Family
	options   Options
	owner     *backend.Owner
	table     sizeTable
	signature signature
	building  chan struct{} // a lock that can be waited for with a context, held while a variant is compiled

	mutex    sync.Mutex
	members  []*member // the one used last comes first
	closeErr error
	sizes    []int // reused, like key, so that finding a variant allocates nothing
	key      []byte
}

// A member is a compiled variant.
type member struct {
	*Executable
	guards []variant.Guard
	// The guards depend on these inputs, and on the sizes at these places.
	inputs, sizes []int
	verdicts      map[string]bool
	holders       int // the runs using it, and the family while it is kept
}

// NewFamily returns a family that has compiled nothing yet.
func NewFamily(source *variant.Family, options Options) *Family {
	f := &Family{source: source, options: options, table: newSizeTable(), building: make(chan struct{}, 1)}
	f.owner = &backend.Owner{Limits: options.Limits}
	f.signature, _ = newSignature(source.Declared, &f.table) // each variant tests the checks
	f.sizes = make([]int, len(f.table.sizes))
	return f
}

// Run is like [Executable.Run].
func (f *Family) Run(ctx context.Context, inputs, outputs []array.Array) (err error) {
	defer bug.Catch(&err)
	m, err := f.acquire(ctx, inputs)
	if err != nil {
		return err
	}
	defer f.release(m)
	return m.Run(ctx, inputs, outputs)
}

// Measure is like [Executable.Measure], but the contents of small inputs matter too.
func (f *Family) Measure(inputs []array.Array) (outputs [][]int, arenaBytes int, err error) {
	defer bug.Catch(&err)
	m, err := f.acquire(context.Background(), inputs)
	if err != nil {
		return nil, 0, err
	}
	defer f.release(m)
	return m.Measure(inputs)
}

// Kernels describes the variant that was used last, if any.
func (f *Family) Kernels() []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(f.members) == 0 {
		return nil
	}
	return f.members[0].Kernels()
}

// Close frees everything, once any variant that a cancelled run asked for is compiled.
// No run may be in progress or follow.
func (f *Family) Close() error {
	f.building <- struct{}{}
	defer func() { <-f.building }()
	for _, m := range f.members {
		f.letGo(m)
	}
	f.members = nil
	return f.closeErr
}

func (f *Family) release(m *member) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.letGo(m)
}

func (f *Family) letGo(m *member) {
	if m.holders--; m.holders == 0 {
		f.closeErr = errors.Join(f.closeErr, m.Close())
	}
}

// acquire returns the variant for some inputs, which the caller must release. Runs of other variants go on while
// one is compiled. So does the compiling when ctx is done, or runs with short deadlines would never get their variant.
func (f *Family) acquire(ctx context.Context, inputs []array.Array) (*member, error) {
	if m, err := f.find(inputs); m != nil || err != nil {
		return m, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	example, err := detach(inputs)
	if err != nil {
		return nil, err
	}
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
		m, err := f.findOrAdd(example)
		select {
		case built <- outcome{m, err}:
		case <-abandoned:
			if err == nil {
				f.release(m)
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

func (f *Family) findOrAdd(inputs []array.Array) (_ *member, err error) {
	defer bug.Catch(&err)
	if m, err := f.find(inputs); m != nil || err != nil {
		return m, err
	}
	m, err := f.compile(inputs)
	if err != nil {
		return nil, err
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if err := f.signature.read(inputs, f.sizes); err == nil {
		f.fits(m, inputs) // so that the next run like this one finds its verdict
	}
	if f.members = slices.Insert(f.members, 0, m); len(f.members) > maxVariants {
		f.letGo(f.members[maxVariants])
		f.members = slices.Delete(f.members, maxVariants, len(f.members))
	}
	return m, nil
}

func (f *Family) find(inputs []array.Array) (*member, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if err := f.signature.read(inputs, f.sizes); err != nil {
		return nil, err
	}
	for i, m := range f.members {
		if f.fits(m, inputs) {
			copy(f.members[1:], f.members[:i])
			f.members[0] = m
			m.holders++
			return m, nil
		}
	}
	return nil, nil
}

// fits reports whether the guards of m hold. They are evaluated once for each set of what they depend on.
func (f *Family) fits(m *member, inputs []array.Array) bool {
	f.key = f.key[:0]
	for _, place := range m.sizes {
		f.key = binary.AppendUvarint(f.key, uint64(f.sizes[place]))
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
		example := f.example(inputs)
		verdict = !slices.ContainsFunc(m.guards, func(g variant.Guard) bool { return !g.Holds(example) })
		if len(m.verdicts) == maxVerdicts {
			clear(m.verdicts)
		}
		m.verdicts[string(f.key)] = verdict
	}
	return verdict
}

// example takes inputs that fit the signature.
func (f *Family) example(inputs []array.Array) variant.Example {
	example := variant.Example{Values: map[string]array.Array{}, Sizes: map[string]int{}}
	for i, in := range f.signature.inputs {
		example.Values[in.name] = inputs[i]
		for axis, size := range in.Shape {
			if name, isSymbol := size.Name(); isSymbol {
				example.Sizes[name] = inputs[i].Dims[axis]
			}
		}
	}
	return example
}

func (f *Family) compile(inputs []array.Array) (*member, error) {
	g, guards, err := f.source.Build(f.example(inputs))
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, bug.Err) {
		return nil, err
	} else if err != nil {
		return nil, backend.BadInputf("with these inputs: %w", err)
	}
	m := &member{guards: guards, verdicts: map[string]bool{}, holders: 2}
	for _, guard := range guards {
		for _, v := range guard.Inputs {
			named := func(p port) bool { return p.name == variant.InputName(v) }
			m.inputs = append(m.inputs, slices.IndexFunc(f.signature.inputs, named))
		}
		for _, name := range guard.Sizes {
			m.sizes = append(m.sizes, f.table.places[shape.Symbol(name)])
		}
	}
	slices.Sort(m.inputs)
	slices.Sort(m.sizes)
	m.inputs, m.sizes = slices.Compact(m.inputs), slices.Compact(m.sizes)
	m.Executable, err = compileFor(f.owner, g, f.options)
	return m, err
}
