// Package batch limits how much work runs at once, and joins the jobs that had to wait.
//
// A queue has no goroutines. A job that finds a free slot runs at once in its caller's, so none waits for company.
// When a slot is given up, the first in line gets it, and runs the jobs that can join it together with its own.
package batch

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// ErrFull means that as many jobs wait as may.
var ErrFull = errors.New("the queue is full")

// Limits bound a queue.
type Limits struct {
	Slots   int // runs at once
	Waiting int // jobs in line
	// A batch has at most so many rows and bytes. A job with more runs alone.
	Rows  int
	Bytes int64
}

// An Observer is told what a queue does.
type Observer interface {
	Waiting(change int)
	Waited(time.Duration)
	Running(jobs int)
}

// A Job is some work for a queue.
type Job[T any] struct {
	Work T
	// Only jobs with the same key are joined, and none whose key is "".
	Key   string
	Rows  int
	Bytes int64
}

// A Queue runs jobs in the order of their coming, apart from those that join an earlier one.
type Queue[T any] struct {
	limits   Limits
	observer Observer
	run      func(context.Context, []T) error

	mutex sync.Mutex
	busy  int
	line  []*ticket[T]
	// The last run's start, and the nanoseconds for each byte of the last that succeeded.
	started time.Time
	pace    float64
}

const (
	// brisk is the time between runs below which starting one costs about as much as its work.
	brisk = time.Millisecond
	// Past a few jobs, a batch that takes longer than this gains no speed, and only keeps its first jobs waiting.
	longBatch = 150 * time.Millisecond
	fewJobs   = 4
)

// A ticket is a job in line.
type ticket[T any] struct {
	Job[T]
	ctx   context.Context
	since time.Time
	next  chan turn[T] // has room for one, and gets one each time that the ticket is taken out of the line
}

// A turn tells a caller to run a batch, whose first job is its own, or else how its job ended.
type turn[T any] struct {
	batch []*ticket[T]
	err   error
}

// New returns a queue that gives work to run, which stores the results in it.
// If that fails for several jobs, each is run again by itself, so an error is only ever a job's own.
func New[T any](limits Limits, observer Observer, run func(context.Context, []T) error) *Queue[T] {
	return &Queue[T]{limits: limits, observer: observer, run: run}
}

// Do runs a job. Once it returns, nothing uses the job's work. So although a job leaves the line as soon as ctx is
// done, one in a running batch waits for that to end, which it does early if all its contexts are done.
func (q *Queue[T]) Do(ctx context.Context, job Job[T]) error {
	t := &ticket[T]{Job: job, ctx: ctx, since: time.Now()}
	q.mutex.Lock()
	switch {
	case q.busy < q.limits.Slots:
		q.busy++
		if job.Key != "" && t.since.Sub(q.started) < brisk {
			// Runs this short never fill the slots: the other requests wait for a core instead. This lets those get in
			// line, and returns at once if there are none.
			q.mutex.Unlock()
			runtime.Gosched()
			q.mutex.Lock()
		}
		batch := q.takeBatch(t)
		q.mutex.Unlock()
		return q.lead(batch)
	case len(q.line) >= q.limits.Waiting:
		q.mutex.Unlock()
		return ErrFull
	}
	t.next = make(chan turn[T], 1)
	q.line = append(q.line, t)
	q.observer.Waiting(1)
	q.mutex.Unlock()

	var now turn[T]
	select {
	case now = <-t.next:
	case <-ctx.Done():
		if q.leave(t) {
			return ctx.Err()
		}
		now = <-t.next
	}
	if now.batch != nil {
		return q.lead(now.batch)
	}
	return now.err
}

// leave reports whether t was still in line.
func (q *Queue[T]) leave(t *ticket[T]) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	at := slices.Index(q.line, t)
	if at >= 0 {
		q.line = slices.Delete(q.line, at, at+1)
		q.observer.Waiting(-1)
	}
	return at >= 0
}

// lead runs a batch in a slot, and passes the slot on.
func (q *Queue[T]) lead(batch []*ticket[T]) (err error) {
	own, others, start, pace := batch[0], batch[1:], time.Now(), 0.0
	defer func() { q.passOn(others, pace) }() // also after a panic
	if len(others) > 0 && q.runJoined(batch) == nil {
		pace = paceOf(batch, start)
		for _, t := range others {
			t.next <- turn[T]{}
		}
		others = nil
		return nil
	}
	if err := own.ctx.Err(); err != nil {
		return err
	}
	q.observer.Running(1)
	if err = q.run(own.ctx, []T{own.Work}); err == nil && len(others) == 0 && own.Key != "" {
		pace = paceOf(batch, start)
	}
	return err
}

func paceOf[T any](batch []*ticket[T], start time.Time) float64 {
	var bytes int64
	for _, t := range batch {
		bytes += t.Bytes
	}
	return float64(time.Since(start)) / float64(max(bytes, 1))
}

func (q *Queue[T]) runJoined(batch []*ticket[T]) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var gone atomic.Int32
	work := make([]T, len(batch))
	for i, t := range batch {
		work[i] = t.Work
		stop := context.AfterFunc(t.ctx, func() {
			if int(gone.Add(1)) == len(batch) {
				cancel()
			}
		})
		defer stop()
	}
	q.observer.Running(len(batch))
	return q.run(ctx, work)
}

// passOn gives up a slot. The jobs of a batch that failed go back to the head of the line, to run alone.
func (q *Queue[T]) passOn(failed []*ticket[T], pace float64) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.pace = cmp.Or(pace, q.pace); len(failed) > 0 {
		for _, t := range failed {
			t.Key = ""
		}
		q.line = slices.Insert(q.line, 0, failed...)
		q.observer.Waiting(len(failed))
	}
	for q.busy--; q.busy < q.limits.Slots && len(q.line) > 0; q.busy++ {
		first := q.line[0]
		q.line = slices.Delete(q.line, 0, 1)
		q.observer.Waiting(-1)
		first.next <- turn[T]{batch: q.takeBatch(first)}
	}
}

// takeBatch returns first, and those in line that can join it.
func (q *Queue[T]) takeBatch(first *ticket[T]) []*ticket[T] {
	batch, rows, bytes := []*ticket[T]{first}, first.Rows, first.Bytes
	q.line = slices.DeleteFunc(q.line, func(t *ticket[T]) bool {
		joins := t.Key != "" && t.Key == first.Key && rows+t.Rows <= q.limits.Rows && bytes+t.Bytes <= q.limits.Bytes &&
			(len(batch) < fewJobs || float64(bytes+t.Bytes)*q.pace <= float64(longBatch))
		if joins {
			batch, rows, bytes = append(batch, t), rows+t.Rows, bytes+t.Bytes
		}
		return joins
	})
	q.started = time.Now()
	for _, t := range batch {
		q.observer.Waited(q.started.Sub(t.since))
	}
	q.observer.Waiting(1 - len(batch))
	return batch
}
