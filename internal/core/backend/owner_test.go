package backend

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/limits"
)

// withOwner runs a test on a made-up clock, in which a deadlock is a failure.
func withOwner(t *testing.T, limit int64, test func(t *testing.T, o *Owner)) {
	synctest.Test(t, func(t *testing.T) {
		bounds, err := quota.New(limits.Set{MemoryBytes: limit})
		failOn(t, err)
		o := &Owner{Limits: bounds}
		test(t, o)
		if o.Close(); o.runningBytes != 0 || o.idleBytes != 0 || len(o.queue) != 0 {
			t.Errorf("%d bytes are running, %d idle, and %d waiters are left", o.runningBytes, o.idleBytes, len(o.queue))
		}
	})
}

func failOn(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A request is a call of Admit.
type request struct {
	*Workspace
	err    error
	isDone atomic.Bool
}

// ask returns once the request is answered or waits.
func ask(ctx context.Context, o *Owner, least, most int) *request {
	r := &request{}
	go func() {
		r.Workspace, r.err = o.Admit(ctx, least, most)
		r.isDone.Store(true)
	}()
	synctest.Wait()
	return r
}

func (r *request) waits() bool {
	synctest.Wait()
	return !r.isDone.Load()
}

func (r *request) wantStarted(t *testing.T) *Workspace {
	t.Helper()
	if r.waits() {
		t.Fatal("the run waits")
	}
	failOn(t, r.err)
	return r.Workspace
}

func (r *request) wantWaiting(t *testing.T) *request {
	t.Helper()
	if !r.waits() {
		t.Fatalf("the run did not wait, and got the error %v", r.err)
	}
	return r
}

func (r *request) wantError(t *testing.T, want error) {
	t.Helper()
	if r.waits() {
		t.Fatal("the run waits")
	}
	if !errors.Is(r.err, want) {
		t.Fatalf("got %v, want %v", r.err, want)
	}
}

func start(t *testing.T, o *Owner, bytes int) *Workspace {
	t.Helper()
	return ask(t.Context(), o, bytes, bytes).wantStarted(t)
}

func TestARunWaitsOnlyForWhatOtherRunsHold(t *testing.T) {
	withOwner(t, 100, func(t *testing.T, o *Owner) {
		failOn(t, o.Claim(new(Holder), "weights", 40))
		first := start(t, o, 50)
		ask(t.Context(), o, 61, 61).wantError(t, limits.ErrExceeded)
		second := ask(t.Context(), o, 60, 60).wantWaiting(t)
		ask(t.Context(), o, 10, 61).wantStarted(t).Release() // it may never need the most
		first.Release()
		second.wantStarted(t).Release()
	})
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	withOwner(t, 100, func(t *testing.T, o *Owner) {
		defer start(t, o, 100).Release()
		ctx, cancel := context.WithCancel(t.Context())
		r := ask(ctx, o, 1, 1).wantWaiting(t)
		cancel()
		r.wantError(t, context.Canceled)
	})
}

func TestGrowingNeverWaits(t *testing.T) {
	withOwner(t, 100, func(t *testing.T, o *Owner) {
		a, b := start(t, o, 40), start(t, o, 40)
		failOn(t, a.Need(60))
		if err := b.Need(41); !errors.Is(err, limits.ErrExceeded) {
			t.Errorf("got %v", err)
		}
		a.Release()
		failOn(t, b.Need(100))
		b.Release()
	})
}

func TestSmallRunsPassALargeOneButDoNotStarveIt(t *testing.T) {
	withOwner(t, 100, func(t *testing.T, o *Owner) {
		first := start(t, o, 30)
		large := ask(t.Context(), o, 90, 90).wantWaiting(t)
		passing := start(t, o, 30)
		first.Release()
		late := ask(t.Context(), o, 30, 30).wantWaiting(t)
		passing.Release()
		large.wantStarted(t).Release()
		late.wantStarted(t).Release()
	})
}

func TestNewWeightsWaitForRunsAndRefuseThoseThatNoLongerFit(t *testing.T) {
	withOwner(t, 100, func(t *testing.T, o *Owner) {
		running := start(t, o, 80)
		claimed, holder := make(chan error, 1), new(Holder)
		go func() { claimed <- o.Claim(holder, "weights", 30) }()
		synctest.Wait()
		doomed := ask(t.Context(), o, 80, 80).wantWaiting(t)
		running.Release()
		failOn(t, <-claimed)
		doomed.wantError(t, limits.ErrExceeded)
		if !o.IsCrowdedByWeights(doomed.err) {
			t.Error("the weights are not blamed")
		}
		failOn(t, holder.Release())
		start(t, o, 100).Release()
	})
}

func TestABoundOnWorkspaces(t *testing.T) {
	withOwner(t, 100, func(t *testing.T, o *Owner) {
		o.BoundWorkspaces(1)
		large := start(t, o, 90)
		small := ask(t.Context(), o, 1, 1).wantWaiting(t)
		large.Release()
		if small.wantStarted(t).Release(); len(o.idle) != 1 {
			t.Errorf("%d workspaces are kept", len(o.idle))
		}
	})
}

// A block is a state that counts itself in a total.
type block struct {
	bytes int
	total *atomic.Int64
}

func (b *block) Free() { b.total.Add(int64(-b.bytes)) }

// occupy makes the workspace keep so many bytes, as a backend would.
func occupy(w *Workspace, bytes int, total *atomic.Int64) error {
	if w.State == nil {
		w.State = &block{total: total}
	}
	b := w.State.(*block)
	if bytes <= b.bytes {
		return nil
	}
	return w.Replace(b.bytes, bytes, 2*b.bytes, func(size int) error {
		total.Add(int64(size - b.bytes))
		b.bytes = size
		return nil
	})
}

func TestUnusedMemoryIsGivenBack(t *testing.T) {
	const large, small, long = 64 << 20, 1 << 10, 2 * sweepsToAge * sweepEvery
	withOwner(t, 1<<30, func(t *testing.T, o *Owner) {
		var total atomic.Int64
		runs := func(count, bytes int, during time.Duration) int64 {
			for end := time.Now().Add(during); !time.Now().After(end); {
				burst := make([]*Workspace, count)
				for i := range burst {
					burst[i] = start(t, o, bytes)
					failOn(t, errors.Join(burst[i].Need(bytes), occupy(burst[i], bytes, &total)))
				}
				time.Sleep(sweepEvery / 7)
				for _, w := range burst {
					w.Release()
				}
			}
			synctest.Wait()
			return total.Load()
		}
		for i, c := range []struct {
			count, bytes int
			during       time.Duration
			want         int64
		}{{4, large, long, 4 * large}, {1, large, 0, 4 * large}, {1, large, long, large}, {1, small, long, small}, {0, 0, long, 0}} {
			if got := runs(c.count, c.bytes, c.during); got != c.want {
				t.Errorf("after phase %d, %d bytes are kept, want %d", i, got, c.want)
			}
		}
		o.mutex.Lock()
		defer o.mutex.Unlock()
		if o.isDue {
			t.Error("the timer is still set")
		}
	})
}

func TestRandomRunsAllEndWithinTheLimit(t *testing.T) {
	const limit, weight = 1000, 100
	withOwner(t, limit, func(t *testing.T, o *Owner) {
		var total atomic.Int64
		var clients sync.WaitGroup
		for seed := range uint64(20) {
			clients.Go(func() {
				r := rand.New(rand.NewPCG(seed, 1))
				for range 200 {
					randomRun(t, o, r, limit-weight, &total)
				}
			})
		}
		for range 100 {
			holder := new(Holder)
			failOn(t, o.Claim(holder, "weights", weight))
			time.Sleep(time.Second)
			failOn(t, holder.Release())
		}
		clients.Wait()
		if o.Close(); total.Load() != 0 {
			t.Errorf("%d bytes were not freed", total.Load())
		}
	})
}

// randomRun must get all that it was promised, and may get more.
func randomRun(t *testing.T, o *Owner, r *rand.Rand, most int, total *atomic.Int64) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+r.IntN(20))*time.Second)
	defer cancel()
	promised := r.IntN(most >> r.IntN(5))
	w, err := o.Admit(ctx, promised, promised)
	if err != nil {
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		return
	}
	defer w.Release()
	kept := r.IntN(promised + 1)
	take := func() error {
		if err := occupy(w, kept, total); err != nil {
			return err
		}
		return w.Use(promised - kept)
	}
	if err = errors.Join(w.Need(promised), take()); err != nil && w.Shed() {
		err = take()
	}
	if err != nil {
		t.Errorf("a promise was broken: %v", err)
	}
	time.Sleep(time.Duration(r.IntN(1000)) * time.Millisecond)
	if err := w.Use(r.IntN(most / 4)); err != nil && !errors.Is(err, limits.ErrExceeded) {
		t.Error(err)
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if sum := o.heldBytes + o.runningBytes + o.idleBytes; sum > o.limit() || w.used+w.kept > w.share {
		t.Errorf("the model holds %d bytes, and a run %d with a share of %d", sum, w.used+w.kept, w.share)
	}
}
