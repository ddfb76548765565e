package cpu

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels/simd"
	"github.com/kn/kn/shape"
)

func newRun(ctx context.Context, threads int) *run {
	r := &run{ctx: ctx, workers: make([]worker, threads)}
	for i := range r.workers {
		r.workers[i].run = r
	}
	return r
}

func TestTeamRunsEachChunkOnce(t *testing.T) {
	const threads = 5
	team := newTeam(threads)
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			team.running.Add(1)
			defer team.running.Add(-1)
			r := newRun(t.Context(), threads)
			for round := range 2000 {
				counts := make([]int, 1+round%23)
				team.do(&task{chunks: len(counts), run: func(_ *worker, chunk int) { counts[chunk]++ }}, r)
				if slices.Min(counts) != 1 || slices.Max(counts) != 1 {
					t.Errorf("the chunks ran %v times", counts)
					return
				}
			}
		})
	}
	callers.Wait()
}

func TestCancellationSkipsTheRemainingChunks(t *testing.T) {
	const threads = 3
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	team, r := newTeam(threads), newRun(ctx, threads)
	team.running.Add(1)
	var started atomic.Int32
	team.do(&task{chunks: 1000, run: func(*worker, int) { cancel(); started.Add(1) }}, r)
	if failure := r.failure.Load(); failure == nil || !errors.Is(*failure, context.Canceled) || started.Load() > threads {
		t.Errorf("%d chunks started, and the failure is %v", started.Load(), failure)
	}
}

func TestPanicBecomesAnError(t *testing.T) {
	r := newRun(t.Context(), 1)
	newTeam(1).do(&task{chunks: 1, run: func(*worker, int) { panic("a bug") }}, r)
	if failure := r.failure.Load(); failure == nil || !strings.Contains((*failure).Error(), "a bug") {
		t.Errorf("the failure is %v", failure)
	}
}

func TestSplitsCoverEverythingOnce(t *testing.T) {
	for n := 1; n < 100; n++ {
		for _, s := range []split{splitBy(n, 1, 7, 3), splitBy(n, 6, 24, 1), splitBy(n, 16, 1, 50)} {
			next := 0
			for i := range s.parts {
				first, end := s.part(i)
				if first != next || end <= first || end-first > s.largest() || first%s.unit != 0 {
					t.Fatalf("%+v: part %d is %d to %d", s, i, first, end)
				}
				next = end
			}
			if next != n {
				t.Fatalf("%+v ends at %d", s, next)
			}
		}
	}
}

func TestDepthBlocksKeepEveryStep(t *testing.T) {
	steps := func(segments []simd.Segment) (offsets []int) {
		for _, s := range segments {
			offsets = append(offsets, array.Axes(s.Offset + s.Len)[s.Offset:]...)
		}
		return offsets
	}
	segments := []simd.Segment{{Offset: 5, Len: 21}, {Offset: 40, Len: 3}, {Offset: 100, Len: 70}}
	for limit := 1; limit < 100; limit++ {
		var got []int
		for _, block := range splitDepth(segments, limit, 4) {
			if got = append(got, steps(block.segments)...); len(got) != block.end || len(steps(block.segments)) != block.end-block.start {
				t.Fatalf("limit %d: the block %+v has the wrong depths", limit, block)
			}
		}
		if !slices.Equal(got, steps(segments)) {
			t.Fatalf("limit %d: the blocks read %v", limit, got)
		}
	}
}

func TestWeightsArePackedOnceAndFreed(t *testing.T) {
	var loads atomic.Int32
	weights := ir.Defer(dtype.F32, []int{4, 4}, func([]byte) (array.Array, error) {
		loads.Add(1)
		return array.New(dtype.F32, 4, 4)
	})
	var b ir.Builder
	w := b.Apply(ir.Constant{Data: weights})
	b.Output("y", b.MatMul(b.MatMul(b.Input("x", ir.Type{DType: dtype.F32, Shape: shape.Of("n", 4)}), w), w))
	e := backend.EngineOf(New(WithThreads(2))).(*engine)
	for round := range int32(2) { // the second finds nothing left of the first
		var programs []backend.Program
		for range 2 {
			p, err := e.Prepare(b.Graph(), &backend.Owner{})
			if err != nil {
				t.Fatal(err)
			}
			programs = append(programs, p)
		}
		for _, p := range programs {
			if err := p.Close(); err != nil {
				t.Fatal(err)
			}
		}
		if loads.Load() != round+1 {
			t.Errorf("after round %d the weights were loaded %d times", round, loads.Load())
		}
	}
}

func TestBadSettings(t *testing.T) {
	refusal := func(option Option) string {
		_, err := backend.EngineOf(New(option)).Prepare(&ir.Graph{}, &backend.Owner{})
		if err == nil {
			return ""
		}
		return err.Error()
	}
	if got := refusal(WithThreads(-1)); !strings.Contains(got, "threads") {
		t.Errorf("negative threads gave %q", got)
	}
	t.Setenv("KN_CPU", "abacus")
	if got := refusal(nil); !strings.Contains(got, "abacus") || !strings.Contains(got, "portable") {
		t.Errorf("an unknown instruction set gave %q", got)
	}
}
