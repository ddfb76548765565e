// Command soak uses a model as a busy server would, and fails on a wrong result, a wrong error or a leak.
//
//	go run ./tools/soak [-runs N] [-goroutines N] [-opens N] [-largest N] [MODEL]
//
// Without a model it uses its own, whose results it works out by itself. The results of a given one come from the
// reference backend, on drawn inputs whose symbolic sizes vary.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/runtime/ref"
)

var (
	runs       = flag.Int("runs", 100_000, "runs of the shared model")
	goroutines = flag.Int("goroutines", 32, "that share it")
	opens      = flag.Int("opens", 1000, "times to open and close it")
	largest    = flag.Int("largest", 8, "the largest symbolic size for a given model")
	requests   = flag.Int("requests", 500, "different sets of inputs")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 1 || min(*runs, *goroutines, *opens, *largest, *requests) < 1 {
		log.Fatal("give at most one model, and numbers of at least 1")
	}
	if err := soak(); err != nil {
		log.Fatal(err)
	}
}

func soak() error {
	dir, err := os.MkdirTemp("", "soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var l *load
	paths := flag.Args()
	if len(paths) == 0 {
		l, paths, err = builtIn(dir, *requests)
	} else {
		l, err = loadFor(paths[0])
	}
	if err != nil {
		return err
	}
	open := func(i int) (model, error) { return kn.Open(paths[i%len(paths)]) }
	if err := l.reopen(open, *opens); err != nil {
		return err
	}
	m, err := open(0)
	if err != nil {
		return err
	}
	return errors.Join(l.share(m, *goroutines, *runs), m.Close())
}

// builtIn writes the network to a folder, with and without external data.
func builtIn(dir string, requests int) (l *load, paths []string, err error) {
	random := rand.New(rand.NewPCG(1, 2))
	n := newNetwork(random)
	for _, external := range []bool{true, false} {
		path, err := n.write(dir, external)
		if err != nil {
			return nil, nil, err
		}
		paths = append(paths, path)
	}
	l = &load{mistakes: slices.Concat(commonMistakes, networkMistakes), tolerance: 1e-3}
	for range requests {
		l.requests = append(l.requests, n.request(random))
	}
	return l, paths, nil
}

// loadFor leaves out the sizes that the model does not take.
func loadFor(path string) (*load, error) {
	m, err := kn.Open(path, kn.WithBackend(ref.New()), kn.WithoutOptimization())
	if err != nil {
		return nil, err
	}
	defer m.Close()
	_, symbols, err := cases.SettleSymbols(nil, m.Inputs(), nil)
	if err != nil {
		return nil, err
	}
	l, random, tried := &load{mistakes: commonMistakes, tolerance: 1e-3}, rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for range *requests {
		r, sizes := request{inputs: kn.Tensors{}}, map[string]int{}
		for _, name := range symbols {
			sizes[name] = 1 + random.IntN(*largest)
		}
		if tried[fmt.Sprint(sizes)] {
			continue
		}
		tried[fmt.Sprint(sizes)] = true
		if _, err = cases.DrawMissing(r.inputs, m.Inputs(), sizes); err != nil {
			return nil, err
		}
		if r.want, err = m.Run(context.Background(), r.inputs); err == nil {
			l.requests = append(l.requests, r)
		} else if !errors.Is(err, kn.ErrInput) {
			return nil, err
		}
	}
	if len(l.requests) == 0 {
		return nil, fmt.Errorf("the model took none of the inputs that were drawn: %w", err)
	}
	log.Printf("the model took %d of %d sets of sizes", len(l.requests), len(tried))
	return l, nil
}
