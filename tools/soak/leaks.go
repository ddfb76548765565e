package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/kn/kn"
)

const megabyte = 1 << 20

// liveMegabytes collects several times, since caches that hang on weak pointers are let go one collection late.
func liveMegabytes() float64 {
	for range 3 {
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / megabyte
}

// share has goroutines share a model, and fails if the heap grows once the caches have filled.
func (l *load) share(m model, goroutines, runs int) error {
	const rounds, slack = 10, 1 // megabytes
	heap := make([]float64, rounds)
	for round := range rounds {
		if err := l.serve(m, goroutines, (runs+round)/rounds, uint64(round)); err != nil {
			return err
		}
		heap[round] = liveMegabytes()
	}
	log.Printf("%d runs on %d goroutines: %d right, %d refused, %d cancelled",
		runs, goroutines, l.right.Load(), l.refused.Load(), l.cancelled.Load())
	log.Printf("live heap after each tenth, MB: %.1f", heap)
	// Caches gain and lose entries, so what must not rise is the floor.
	if early, late := slices.Max(heap[:rounds/2]), slices.Min(heap[rounds-2:]); late > 1.05*early+slack {
		return fmt.Errorf("the heap grew from %.1f to %.1f MB", early, late)
	}
	return nil
}

// openFiles returns 0 where the system does not list them.
func openFiles() int {
	entries, _ := os.ReadDir("/dev/fd")
	return len(entries)
}

// settledGoroutines waits a while for the number to fall to the one wanted, since helpers end by themselves.
func settledGoroutines(want int) int {
	for tries := 0; tries < 200 && runtime.NumGoroutine() > want; tries++ {
		time.Sleep(10 * time.Millisecond)
	}
	return runtime.NumGoroutine()
}

// reopen opens, runs and closes models, and fails if that leaves anything behind.
func (l *load) reopen(open func(i int) (model, error), times int) error {
	const warmUps, slack = 4, 0.25 // megabytes
	goroutines, files, heap := runtime.NumGoroutine(), 0, 0.0
	for i := range warmUps + times {
		if i == warmUps {
			files, heap = openFiles(), liveMegabytes()
		}
		m, err := open(i)
		if err != nil {
			return err
		}
		r, got := l.requests[i%len(l.requests)], kn.Tensors{}
		err = l.judge(r, got, m.RunInto(context.Background(), r.inputs, got))
		if err = errors.Join(err, m.Close()); err != nil {
			return err
		}
		// The collector closes a file that was dropped, so a count at the end would miss it.
		if now := openFiles(); i >= warmUps && now > files {
			return fmt.Errorf("the open files went from %d to %d", files, now)
		}
	}
	goroutinesNow, heapNow := settledGoroutines(goroutines), liveMegabytes()
	log.Printf("%d opens and closes: live heap %.2f to %.2f MB, goroutines %d to %d, files %d to %d",
		times, heap, heapNow, goroutines, goroutinesNow, files, openFiles())
	switch {
	case goroutinesNow > goroutines:
		return fmt.Errorf("the goroutines went from %d to %d", goroutines, goroutinesNow)
	case heapNow > heap+slack:
		return fmt.Errorf("closed models left %.2f MB on the heap", heapNow-heap)
	}
	return nil
}
