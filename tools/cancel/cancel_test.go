package main

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
)

// A counting context is cancelled once it has been asked a number of times.
type counting struct {
	context.Context
	looks, cancelAt int64
}

func (c *counting) Err() error {
	if atomic.AddInt64(&c.looks, 1) > c.cancelAt {
		return context.Canceled
	}
	return nil
}

func compile(t *testing.T, b *bench, backend *kn.Backend) *kn.Model {
	m, err := kn.Compile(b.Graph, kn.WithBackend(backend))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m
}

// With one thread, most of these operations are one chunk, so the looks come from within the kernel.
func TestEveryKernelLooksAsItGoesAndStopsAtOnce(t *testing.T) {
	const elements, leastLooks = 1 << 20, 5
	for _, op := range operations {
		t.Run(op.name, func(t *testing.T) {
			t.Parallel()
			b := newBench(op.build, elements)
			var want kn.Tensors
			for _, backend := range []*kn.Backend{ref.New(), cpu.New(cpu.WithThreads(1)), cpu.New(cpu.WithThreads(3))} {
				m := compile(t, b, backend)
				early := &counting{Context: t.Context(), cancelAt: leastLooks - 1}
				const mostLooks = leastLooks + 3 // each thread may have asked before it hears of the others' answer
				if _, err := m.Run(early, b.inputs); !errors.Is(err, context.Canceled) || early.looks > mostLooks {
					t.Errorf("%s: after %d looks the run gave %v", backend.Name(), early.looks, err)
				}
				got, err := m.Run(t.Context(), b.inputs)
				if want == nil {
					want = got
				}
				if err = errors.Join(err, cases.Agree([]string{"y"}, got, want, cases.NearPeak(1e-4))); err != nil {
					t.Errorf("%s, after a cancelled run: %v", backend.Name(), err)
				}
			}
		})
	}
}

func TestAnEndlessLoopStops(t *testing.T) {
	for _, stacks := range []bool{false, true} {
		b, ctx := newBench(endless(stacks), 1), &counting{Context: t.Context(), cancelAt: 1000}
		if _, err := compile(t, b, cpu.New()).Run(ctx, b.inputs); !errors.Is(err, context.Canceled) || ctx.looks != 1001 {
			t.Errorf("after %d looks the run gave %v", ctx.looks, err)
		}
	}
}
