// Serve times kncli serve from outside. See README.md, and start it with the script run.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"time"
)

const usage = "usage: bench/serve/run overhead|fastapi CASE [FLAGS], or bench/serve/run chat FOLDER TOKENIZER.json [FLAGS]"

var (
	clients = flag.Int("clients", 32, "the clients that send tensors at once")
	chats   = flag.Int("chats", 8, "the generations at once")
	tokens  = flag.Int("tokens", 64, "the tokens of each generation")
	turn    = flag.Duration("time", 3*time.Second, "how long each side is timed in each round")
	rounds  = flag.Int("rounds", 3, "how often the sides take turns")
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	switch {
	case len(args) >= 2 && args[0] == "overhead":
		return errors.Join(flag.CommandLine.Parse(args[2:]), againstProcess(args[1]))
	case len(args) >= 2 && args[0] == "fastapi":
		return errors.Join(flag.CommandLine.Parse(args[2:]), againstFastAPI(args[1]))
	case len(args) >= 3 && args[0] == "chat":
		return errors.Join(flag.CommandLine.Parse(args[3:]), againstOneChat(args[1], args[2]))
	}
	return errors.New(usage)
}

// A side is some clients, each of which does one piece of work after another.
type side struct {
	name    string
	clients int
	// connect returns one client's work, which counts the units that it has done.
	connect func() (work func() (units int, err error), leave func(), err error)
}

// rate starts no work after the time is up, and counts until all that has started is done.
func (s side) rate(duration time.Duration) (float64, error) {
	type result struct {
		units int
		err   error
	}
	results, start := make(chan result), time.Now()
	for range s.clients {
		go func() {
			work, leave, err := s.connect()
			total := 0
			if err == nil {
				defer leave()
			}
			for err == nil && (total == 0 || time.Since(start) < duration) {
				var units int
				units, err = work()
				total += units
			}
			results <- result{total, err}
		}()
	}
	var all result
	for range s.clients {
		r := <-results
		if all.units += r.units; r.err != nil {
			all.err = fmt.Errorf("%s: %w", s.name, r.err)
		}
	}
	return float64(all.units) / time.Since(start).Seconds(), all.err
}

// compare prints each side's median rate, and the ratio of the first to the best of the others.
func compare(unit string, sides ...side) error {
	rates := make([][]float64, len(sides))
	for round := range 1 + max(1, *rounds) {
		for i, s := range sides {
			duration := *turn
			if round == 0 { // to warm up
				duration /= 10
			}
			rate, err := s.rate(duration)
			if err != nil {
				return err
			}
			rates[i] = append(rates[i], rate)
		}
	}
	medians := make([]float64, len(sides))
	for i, s := range sides {
		sorted := slices.Sorted(slices.Values(rates[i][1:]))
		medians[i] = sorted[len(sorted)/2]
		fmt.Printf("%-36s %9.1f %s a second (%.1f to %.1f)\n", s.name, medians[i], unit, sorted[0], sorted[len(sorted)-1])
	}
	fmt.Printf("%-36s %9.2f\n", "ratio", medians[0]/slices.Max(medians[1:]))
	return nil
}
