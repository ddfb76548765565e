package ir

import (
	"fmt"
	"sync"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// Data is the contents of a constant. Large weights are not held: they are read, or derived from others, each time
// that they are loaded, so that a backend which packs them ends up with the only copy.
type Data struct {
	DType dtype.Type
	Dims  []int
	// Loads counts the reads and derivations that one Load makes. It is 0 for data in memory.
	Loads int

	held array.Array
	load func(spare []byte) (array.Array, error)

	derived sync.Map // from the name of a derivation to its *Data
}

// Share returns the data first stored under a key, which names a derivation from d alone. Programs that derive the
// same weights from d then have one Data for them, and so a backend packs them once.
func (d *Data) Share(key string, derived *Data) *Data {
	first, _ := d.derived.LoadOrStore(key, derived)
	return first.(*Data)
}

// Hold returns data that is kept in memory. Nobody may write to a afterwards.
func Hold(a array.Array) *Data { return &Data{DType: a.DType, Dims: a.Dims, held: a} }

// Defer returns data that load produces on demand, perhaps from other data. load must be safe for concurrent use.
// See [Data.LoadOver] for its argument.
func Defer(t dtype.Type, dims []int, load func(spare []byte) (array.Array, error), from ...*Data) *Data {
	d := &Data{DType: t, Dims: dims, Loads: 1, load: load}
	for _, operand := range from {
		d.Loads += operand.Loads
	}
	return d
}

// Load returns the elements, which may be strided and must not be written.
func (d *Data) Load() (array.Array, error) { return d.LoadOver(nil) }

// LoadOver is Load, but may use the given memory, which is aligned, for the result or on the way to it.
func (d *Data) LoadOver(spare []byte) (array.Array, error) {
	if d.load == nil {
		return d.held, nil
	}
	return d.load(spare)
}

// LoadBytes returns the elements in row-major order. They must not be written.
func (d *Data) LoadBytes() ([]byte, error) {
	a, err := d.Load()
	if err == nil {
		a, err = a.Dense()
	}
	if err != nil {
		return nil, err
	}
	return a.Bytes(), nil
}

// Held returns the elements if they are in memory.
func (d *Data) Held() (array.Array, bool) { return d.held, d.load == nil }

// Len returns the number of elements.
func (d *Data) Len() int { return array.Count(d.Dims) }

// Constant is a tensor known when the graph is built.
type Constant struct{ *Data }

func (op Constant) String() string {
	if a, held := op.Held(); held && a.Len() == 1 {
		return fmt.Sprint("const ", a.At(0))
	}
	return "const"
}

// Infer implements [Op].
func (op Constant) Infer(_ *Checks, args []Type) []Type {
	arity(args, 0)
	return []Type{{op.DType, shape.FromInts(op.Dims)}}
}

// Data returns the contents of v if it is a constant, and otherwise nil.
func (v *Value) Data() *Data {
	op, _ := v.Node.Op.(Constant)
	return op.Data
}

// Uniform returns the element of v if it is a constant of one element, perhaps reshaped or broadcast.
func (v *Value) Uniform() (elem.Scalar, bool) {
	const maxViews = 8 // keeps the cost bounded on a long chain of views
	for i := 0; i < maxViews && IsView(v.Node.Op); i++ {
		v = v.Node.Args[0]
	}
	if d := v.Data(); d != nil && d.Len() == 1 {
		if a, held := d.Held(); held {
			return a.At(0), true
		}
	}
	return elem.Scalar{}, false
}
