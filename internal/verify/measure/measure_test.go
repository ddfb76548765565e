package measure

import (
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var timer Timer
		durations := []time.Duration{30, 10, 20, 100, 1}
		err := timer.Repeat(150, func() error {
			time.Sleep(durations[timer.Runs()])
			return nil
		})
		if err != nil || timer.Runs() != 4 || timer.Min() != 10 || timer.Median() != 25 {
			t.Errorf("got %d runs, min %v, median %v, error %v", timer.Runs(), timer.Min(), timer.Median(), err)
		}
		broken := errors.New("broken")
		if err := timer.Repeat(150, func() error { return broken }); !errors.Is(err, broken) || timer.Runs() != 4 {
			t.Errorf("got %v after %d runs", err, timer.Runs())
		}
	})
}

func TestManyRunsAreSampledEvenly(t *testing.T) {
	const runs = 10 * maxSamples
	var timer Timer
	for d := range time.Duration(runs) {
		timer.add(runs - d)
	}
	if len(timer.samples) > maxSamples || timer.Runs() != runs || timer.Min() != 1 || (timer.Median()-runs/2).Abs() > 16 {
		t.Errorf("kept %d of %d runs: min %d, median %d", len(timer.samples), timer.Runs(), timer.Min(), timer.Median())
	}
}

func TestRound(t *testing.T) {
	for d, want := range map[time.Duration]string{999: "999ns", 11_449: "11.4µs", 104_567_890: "105ms"} {
		if got := Round(d).String(); got != want {
			t.Errorf("%d: got %s, want %s", d, got, want)
		}
	}
}

func TestPeakCountsTouchedMemory(t *testing.T) {
	const megabytes = 32
	block := make([]byte, megabytes<<20)
	for i := 0; i < len(block); i += 1024 {
		block[i] = 1
	}
	// The upper bound catches a wrong unit.
	if peak, err := PeakMegabytes(); err != nil || peak < megabytes || peak >= megabytes<<10 {
		t.Errorf("got %v, %v", peak, err)
	}
	runtime.KeepAlive(block)
}
