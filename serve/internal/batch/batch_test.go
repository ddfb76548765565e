package batch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A rig is a queue with one slot, whose runs each wait to be let through. A run that has the work "bad" fails.
type rig struct {
	*Queue[string]
	gate    chan struct{}
	mutex   sync.Mutex
	runs    []string
	results map[string]error
	waiting int
}

func (r *rig) Waiting(change int) { r.waiting += change }
func (*rig) Waited(time.Duration) {}
func (*rig) Running(int)          {}

var errBad = errors.New("bad")

func newRig(limits Limits) *rig {
	r := &rig{gate: make(chan struct{}), results: map[string]error{}}
	limits.Slots = 1
	r.Queue = New(limits, r, func(ctx context.Context, work []string) error {
		r.runs = append(r.runs, strings.Join(work, "+"))
		select {
		case <-r.gate:
		case <-ctx.Done():
			return ctx.Err()
		}
		if slices.Contains(work, "panic") {
			panic("on purpose")
		} else if slices.Contains(work, "bad") {
			return errBad
		}
		return nil
	})
	return r
}

func (r *rig) add(ctx context.Context, work, key string, rows int) {
	go func() {
		err := errBad
		defer func() {
			_ = recover()
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.results[work] = err
		}()
		err = r.Do(ctx, Job[string]{Work: work, Key: key, Rows: rows, Bytes: int64(len(work))})
	}()
	synctest.Wait()
}

func (r *rig) finish(t *testing.T, runs string, failures map[string]error) {
	t.Helper()
	close(r.gate)
	synctest.Wait()
	if got := strings.Join(r.runs, " "); got != runs {
		t.Errorf("the runs were %q, want %q", got, runs)
	}
	for work, err := range r.results {
		if !errors.Is(err, failures[work]) {
			t.Errorf("%s ended with %v, want %v", work, err, failures[work])
		}
	}
	if r.waiting != 0 || r.busy != 0 {
		t.Errorf("%d wait and %d run at the end", r.waiting, r.busy)
	}
}

var roomy = Limits{Waiting: 100, Rows: 100, Bytes: 100}

func TestThoseThatWaitAreJoinedWithinTheLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(Limits{Waiting: 100, Rows: 4, Bytes: 5})
		if r.add(t.Context(), "a", "k", 1); len(r.runs) != 1 {
			t.Error("a lone job waits")
		}
		for _, job := range []struct {
			work, key string
			rows      int
		}{{"b", "k", 2}, {"c", "other", 1}, {"d", "k", 3}, {"large", "k", 1}, {"e", "k", 2}, {"f", "", 1}, {"g", "", 1}, {"h", "k", 9}} {
			r.add(t.Context(), job.work, job.key, job.rows)
		}
		r.finish(t, "a b+e c d large f g h", nil)
	})
}

func TestOnlyTheGuiltyJobFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(roomy)
		for _, work := range []string{"a", "b", "bad", "c"} {
			r.add(t.Context(), work, "k", 1)
		}
		r.finish(t, "a b+bad+c b bad c", map[string]error{"bad": errBad})
	})
}

func TestAPanicStrandsNoOtherJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(roomy)
		for _, work := range []string{"a", "panic", "b"} {
			r.add(t.Context(), work, "k", 1)
		}
		r.finish(t, "a panic+b b", map[string]error{"panic": errBad})
	})
}

func TestAJobThatLeavesMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(Limits{Waiting: 1})
		ctx, cancel := context.WithCancel(t.Context())
		r.add(t.Context(), "a", "", 1)
		r.add(ctx, "leaves", "", 1)
		r.add(t.Context(), "refused", "", 1)
		cancel()
		synctest.Wait()
		r.add(t.Context(), "b", "", 1)
		r.finish(t, "a b", map[string]error{"leaves": context.Canceled, "refused": ErrFull})
	})
}

func TestABatchStopsOnlyWhenAllHaveLeft(t *testing.T) {
	for _, all := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(roomy)
			first, leaveFirst := context.WithCancel(t.Context())
			second, leaveSecond := context.WithCancel(t.Context())
			defer leaveSecond()
			r.add(t.Context(), "a", "k", 1)
			r.add(first, "b", "k", 1)
			r.add(second, "c", "k", 1)
			r.gate <- struct{}{}
			synctest.Wait()
			var failures map[string]error
			if leaveFirst(); all {
				leaveSecond()
				failures = map[string]error{"b": context.Canceled, "c": context.Canceled}
			}
			synctest.Wait()
			r.finish(t, "a b+c", failures)
		})
	}
}

func TestSlowWorkGetsSmallBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(roomy)
		for _, work := range "abcdefg" {
			r.add(t.Context(), string(work), "k", 1)
		}
		time.Sleep(longBatch / 5)
		r.finish(t, "a b+c+d+e+f g", nil)
	})
}
