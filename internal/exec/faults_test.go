package exec

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/runtime"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
)

func TestAPanicWhileCompilingIsAnError(t *testing.T) {
	var b ir.Builder
	x := input(&b, "x", dtype.F32, 4, 4)
	for i := range 8 {
		broken := ir.Defer(dtype.F32, []int{4, 4}, func([]byte) (array.Array, error) { panic("planted") })
		b.Output(fmt.Sprint("y", i), b.MatMul(x, b.Apply(ir.Constant{Data: broken})))
	}
	for _, on := range []*runtime.Backend{cpu.New(cpu.WithThreads(4)), ref.New()} {
		if _, err := Compile(b.Graph(), Options{Engine: backend.EngineOf(on)}); !errors.Is(err, bug.Err) {
			t.Errorf("%s: %v", on.Name(), err)
		}
	}
}

// A treacherous context panics when it is asked for the nth time, on whichever thread that is.
type treacherous struct {
	context.Context
	left atomic.Int32
}

func (c *treacherous) Err() error {
	if c.left.Add(-1) == 0 {
		panic("planted")
	}
	return nil
}

func TestAPanicInARunIsAnErrorAndTheModelGoesOn(t *testing.T) {
	const n = 1 << 17
	var b ir.Builder
	x := input(&b, "x", dtype.F32, n)
	loop := b.Loop(ir.LoopSpec{Trips: shape.Fixed(5), Carried: []*ir.Value{x}}, func(_ *ir.Value, state, _ []*ir.Value) []*ir.Value {
		return []*ir.Value{b.Add(state[0], b.Like(x, 1))}
	})
	b.Output("y", b.Reduce(elem.ReduceSum, loop[0], 0))
	zeros := array.Of(make([]float32, n), n)
	for _, on := range []*runtime.Backend{cpu.New(cpu.WithThreads(4)), ref.New()} {
		e, err := Compile(b.Graph(), Options{Engine: backend.EngineOf(on)})
		if err != nil {
			t.Fatal(err)
		}
		for nth := range int32(16) {
			ctx := &treacherous{Context: t.Context()}
			ctx.left.Store(nth + 1)
			if err := e.Run(ctx, []array.Array{zeros}, make([]array.Array, 1)); !errors.Is(err, bug.Err) {
				t.Errorf("%s, at look %d: %v", on.Name(), nth, err)
			}
			expect(t, e, []float32{5 * n}, zeros)
		}
	}
}

// family negates its input, once build has returned.
func family(t *testing.T, build func(variant.Example)) *Family {
	var declared ir.Builder
	input(&declared, "x", dtype.F32, 1)
	f, err := NewFamily(variant.Variant{}, &variant.Family{
		Retain: func(func(int) (bool, error)) (func(), error) { return func() {}, nil },
		Inputs: variant.PortsOf(declared.Graph().Inputs),
		Build: func(example variant.Example) (variant.Variant, error) {
			build(example)
			var b ir.Builder
			b.Output("y", b.Unary(elem.Neg, input(&b, "x", dtype.F32, 1)))
			return variant.Variant{Graph: b.Graph()}, nil
		},
	}, Options{Engine: backend.EngineOf(cpu.New())})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func negate(ctx context.Context, f *Family, x []float32) error {
	outputs := make([]array.Array, 1)
	if err := f.Run(ctx, nil, nil, []array.Array{array.Of(x, 1)}, outputs); err != nil {
		return err
	}
	if got := outputs[0].At(0).Float(); got != -float64(x[0]) {
		return fmt.Errorf("the negation of %v is %v", x[0], got)
	}
	return nil
}

func TestACancelledRunLeavesItsVariantToBeCompiled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	returned, examples := make(chan struct{}), []float64{}
	f := family(t, func(example variant.Example) {
		cancel()
		<-returned
		examples = append(examples, example.Values["x"].At(0).Float())
	})
	x := []float32{1}
	if err := negate(ctx, f, x); !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled run gave %v", err)
	}
	x[0] = 2 // the caller has its memory back
	close(returned)
	if err := negate(t.Context(), f, x); err != nil || len(examples) != 1 || examples[0] != 1 {
		t.Errorf("the next run gave %v, and variants were built for %v", err, examples)
	}
}

func TestAPanicWhileBuildingAVariantIsAnError(t *testing.T) {
	f := family(t, func(example variant.Example) {
		if example.Values["x"].At(0).Float() == 0 {
			panic("planted")
		}
	})
	if err := negate(t.Context(), f, []float32{0}); !errors.Is(err, bug.Err) || errors.Is(err, backend.ErrInput) {
		t.Errorf("the first run gave %v", err)
	}
	if err := negate(t.Context(), f, []float32{1}); err != nil {
		t.Error(err)
	}
}
