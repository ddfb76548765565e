package exec

import (
	"context"
	"math/rand/v2"
	"sync/atomic"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// A Seeder gives each run of a model the results of its [ir.Seed] nodes. All variants and instances share one.
type Seeder struct {
	seed uint64
	runs atomic.Uint64
}

// NewSeeder returns a seeder with the given seed, or with one of its own choice for nil.
func NewSeeder(seed *uint64) *Seeder {
	if seed == nil {
		return &Seeder{seed: rand.Uint64()}
	}
	return &Seeder{seed: *seed}
}

type seedKey struct{}

// Seeded returns a context under which every run draws as the first of a model with this seed does.
func Seeded(ctx context.Context, seed uint64) context.Context {
	return context.WithValue(ctx, seedKey{}, [2]uint64{seed, 0})
}

func (s *Seeder) next(ctx context.Context) [2]uint64 {
	if seed, isGiven := ctx.Value(seedKey{}).([2]uint64); isGiven {
		return seed
	}
	return [2]uint64{s.seed, s.runs.Add(1) - 1}
}

// pin returns a context under which all the graphs that one run goes through draw the same.
func (s *Seeder) pin(ctx context.Context) context.Context {
	return context.WithValue(ctx, seedKey{}, s.next(ctx))
}

type seedControl struct {
	seeder  *Seeder
	results []int
	source  *ir.Source
}

func (seedControl) kernels() []string { return nil }

func (c seedControl) run(f *frame) (err error) {
	if !f.hasSeed { // a run that begins again keeps its own
		f.seed, f.hasSeed = c.seeder.next(f.ctx), true
	}
	for i, slot := range c.results {
		if f.values[slot], err = f.hold(slot, value{data: backend.OnHost(elem.Bytes(f.seed[i : i+1]))}); err != nil {
			return err
		}
	}
	return nil
}
