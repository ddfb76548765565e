// Soakserve overloads a server on loopback with good requests, bad ones, clients that hang up, and reloads.
// It fails unless each request gets a right answer or a clear refusal, memory levels off, and no goroutine is left.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/kn/kn/limits"
	"github.com/kn/kn/serve"
)

const (
	queue       = 4
	generations = 2
	overload    = 10
	bodyBytes   = 256 << 10
	memoryBytes = 256 << 20
	rounds      = 6
)

func main() {
	duration := flag.Duration("time", time.Minute, "how long to go on")
	flag.Parse()
	log.SetFlags(0)
	before := runtime.NumGoroutine()
	if err := errors.Join(soak(*duration), awaitGoroutines(before)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("no wrong answer, no growth, and no goroutine left")
}

func soak(duration time.Duration) (err error) {
	folder, err := os.MkdirTemp("", "soakserve")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	models, err := writeModels(folder)
	if err != nil {
		return err
	}
	handler, err := serve.New(serve.Config{
		Models: models.served, Limits: serve.Limits{Queue: queue, Generations: generations, BodyBytes: bodyBytes},
		ModelLimits: limits.Set{MemoryBytes: memoryBytes},
		Logger:      slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, handler.Close()) }()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if err := handler.Load(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() { served <- handler.Serve(ctx, listener, nil) }()
	err = overloadInRounds(handler, models, listener.Addr().String(), duration)
	stop()
	return errors.Join(err, <-served)
}

func overloadInRounds(handler *serve.Handler, m *models, address string, duration time.Duration) error {
	capacity := len(m.served) * (max(generations, runtime.GOMAXPROCS(0)) + queue) // requests that run or wait
	var heaps []uint64
	outcomes := map[string]int{}
	for round := range rounds {
		c, end := newClient(address, m), time.Now().Add(duration/rounds)
		errs := make([]error, overload*capacity+1)
		var all sync.WaitGroup
		for i := range errs {
			random := rand.New(rand.NewPCG(uint64(round), uint64(i)))
			all.Go(func() {
				for errs[i] == nil && time.Now().Before(end) {
					if i == 0 {
						errs[i] = m.reload(handler, random, c.count)
					} else {
						errs[i] = c.ask(random)
					}
				}
			})
		}
		all.Wait()
		c.close()
		if err := errors.Join(errs...); err != nil {
			return err
		}
		for outcome, n := range c.outcomes {
			outcomes[outcome] += n
		}
		heaps = append(heaps, liveHeap())
		fmt.Printf("round %d: %d clients, %.1f MB live\n", round+1, overload*capacity, float64(heaps[round])/1e6)
	}
	for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
		fmt.Printf("%8d %s\n", outcomes[outcome], outcome)
	}
	for _, needed := range neededOutcomes() {
		if outcomes[needed] == 0 {
			return fmt.Errorf("nothing ended as %q, so that is not tested: give more time", needed)
		}
	}
	// What models keep for later runs comes and goes, so the least of some rounds says what stays.
	if early, late := slices.Min(heaps[1:rounds/2]), slices.Min(heaps[rounds-2:]); late > early+early/4+2<<20 {
		return fmt.Errorf("live memory grew from %d to %d bytes", early, late)
	}
	return nil
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func awaitGoroutines(count int) error {
	for start := time.Now(); runtime.NumGoroutine() > count; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > 10*time.Second {
			return errors.Join(errors.New("goroutines are left"), pprof.Lookup("goroutine").WriteTo(os.Stderr, 1))
		}
	}
	return nil
}
