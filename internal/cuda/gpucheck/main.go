// Gpucheck is kn's side of check.py, the one command for a machine with a GPU. See docs/cuda.md.
//
//	gpucheck [-emulator] instructions     compare the device with the emulator
//	gpucheck [-emulator] model CASE       check each data set of a case, and time whole runs
//	gpucheck [-emulator] kernels N        time the device alone on N by N matrices
//
// The last two print a JSON object of milliseconds.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/cases"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/cuda/emulator"
	"github.com/kn/kn/internal/cuda/engine"
	"github.com/kn/kn/internal/cuda/isacheck"
	"github.com/kn/kn/internal/measure"
	_ "github.com/kn/kn/runtime/cuda" // sets driver.System
)

var (
	emulated = flag.Bool("emulator", false, "use the emulator in place of a GPU")
	duration = flag.Duration("time", time.Second, "how long to time each data set")
)

func main() {
	flag.Parse()
	if err := run(flag.Arg(0), flag.Arg(1)); err != nil {
		fmt.Fprintln(os.Stderr, "gpucheck:", err)
		os.Exit(1)
	}
}

func run(command, argument string) (err error) {
	var device driver.Driver = emulator.New(emulator.Config{})
	if !*emulated {
		if device, err = driver.System(); err != nil {
			return err
		}
	}
	times := map[string]float64{}
	switch command {
	case "instructions":
		return compareInstructions(device)
	case "model":
		err = timeModel(device, cases.Case(argument), times)
	case "kernels":
		var n int
		if n, err = strconv.Atoi(argument); err == nil {
			err = timeKernels(device, n, times)
		}
	default:
		err = fmt.Errorf("%q is not one of instructions, model and kernels", command)
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(times)
}

func compareInstructions(device driver.Driver) error {
	report, err := isacheck.Compare(device, emulator.New(emulator.Config{}), 1)
	if fmt.Println(report); err == nil && len(report.Differences) > 0 {
		err = errors.New("the emulator differs from the device")
	}
	return err
}

func timeModel(device driver.Driver, c cases.Case, times map[string]float64) error {
	dataSets, err := c.DataSets()
	if err != nil {
		return err
	}
	b, err := engine.Open(device, 0, false)
	if err != nil {
		return err
	}
	defer b.Close()
	start := time.Now()
	m, err := kn.Open(c.Model(), kn.WithBackend(b))
	if err != nil {
		return err
	}
	defer m.Close()
	times["open"] = measure.Milliseconds(time.Since(start))
	for _, dataSet := range dataSets {
		median, err := timeDataSet(m, dataSet)
		if err != nil {
			return fmt.Errorf("%s: %w", dataSet, err)
		}
		times[filepath.Base(dataSet)] = measure.Milliseconds(median)
	}
	return nil
}

// timeDataSet checks the results of the last timed run, which is the replay of a graph.
func timeDataSet(m *kn.Model, dataSet string) (time.Duration, error) {
	names := cases.Names(m.Outputs())
	inputs, err := cases.ReadInputs(dataSet, cases.Names(m.Inputs()))
	if err != nil {
		return 0, err
	}
	want, err := cases.ReadOutputs(dataSet, names)
	if err != nil {
		return 0, err
	}
	var timer measure.Timer
	got := kn.Tensors{}
	once := func() error { return m.RunInto(context.Background(), inputs, got) }
	if err := errors.Join(once(), timer.Repeat(*duration, once)); err != nil {
		return 0, err
	}
	return timer.Median(), cases.Agree(names, got, want, cases.NearPeak(1e-4))
}
