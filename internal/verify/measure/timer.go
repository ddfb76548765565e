// Package measure takes the time and memory figures that benchmarks report.
package measure

import (
	"slices"
	"time"
)

// maxSamples bounds a Timer's memory, which would otherwise show in the peak that is being measured.
const maxSamples = 1 << 15

// A Timer gathers the durations of calls. The zero Timer is ready to use.
type Timer struct {
	runs    int
	fastest time.Duration
	samples []time.Duration // of every (1<<halved)-th run
	halved  int
}

// Repeat times calls of run until they have taken about the given time. It makes at least one.
func (t *Timer) Repeat(duration time.Duration, run func() error) error {
	for first := time.Now(); ; {
		start := time.Since(first)
		if err := run(); err != nil {
			return err
		}
		end := time.Since(first)
		if t.add(end - start); end >= duration {
			return nil
		}
	}
}

func (t *Timer) add(d time.Duration) {
	if t.runs == 0 || d < t.fastest {
		t.fastest = d
	}
	if t.runs%(1<<t.halved) == 0 {
		t.samples = append(t.samples, d)
	}
	t.runs++
	if len(t.samples) == maxSamples {
		for i := range maxSamples / 2 {
			t.samples[i] = t.samples[2*i]
		}
		t.samples = t.samples[:maxSamples/2]
		t.halved++
	}
}

// Runs returns the number of calls timed.
func (t *Timer) Runs() int { return t.runs }

// Min returns the shortest duration.
func (t *Timer) Min() time.Duration { return t.fastest }

// Median returns the median duration: over all calls, or over an even spread of them if they were very many.
func (t *Timer) Median() time.Duration {
	if t.runs == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(t.samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Milliseconds returns d in milliseconds, with its fraction.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// Round returns d with three significant digits, for printing.
func Round(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
