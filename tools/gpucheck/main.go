// Gpucheck is kn's side of check.py, the one command for a machine with a GPU. See docs/cuda.md.
//
//	gpucheck [-emulator] first            check the driver, one kernel of each family and one whole model
//	gpucheck [-emulator] instructions     compare the device with the emulator
//	gpucheck [-emulator] kernels          check large kernels, and time the device alone on them
//	gpucheck [-emulator] model CASE       check each data set of a case, time whole runs, and print their profiles
//	gpucheck [-emulator] tune             time every tiling of a product, and print the table of their costs
//	gpucheck pack FROM TO                 join the modules in one folder into a few in another
//
// Each result is printed as it comes, as one line of JSON. Other lines are for people.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/cuda/libcuda"
	"github.com/kn/kn/internal/testing/emulator"
	"github.com/kn/kn/internal/testing/isacheck"
	"github.com/kn/kn/internal/testing/packs"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/measure"
)

var (
	emulated = flag.Bool("emulator", false, "use the emulator in place of a GPU, and sizes that it can afford")
	duration = flag.Duration("time", 500*time.Millisecond, "how long to time each thing")
)

func main() {
	flag.Parse()
	if err := run(flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, "gpucheck:", err)
		os.Exit(1)
	}
}

func run(command string) (err error) {
	if command == "pack" {
		return pack(flag.Arg(1), flag.Arg(2))
	}
	var device driver.Driver = emulator.New(emulator.Hopper)
	if !*emulated {
		if device, err = libcuda.Open(); err != nil {
			return err
		}
	}
	// While this is open, the backends that come and go find the context already made.
	context, err := device.Open(0)
	if err != nil {
		return err
	}
	defer context.Close()
	switch command {
	case "first":
		return checkFirst(device)
	case "instructions":
		return compareInstructions(device)
	case "kernels":
		return timeKernels(device)
	case "model":
		return timeModel(device, cases.Case(flag.Arg(1)))
	case "tune":
		return tune(device)
	}
	return fmt.Errorf("%q is not one of first, instructions, kernels, model, tune and pack", command)
}

// report prints a result. A time of 0 stands for none.
func report(name string, elapsed time.Duration, failure error) {
	result := struct {
		Name         string  `json:"name"`
		Milliseconds float64 `json:"ms,omitempty"`
		Error        string  `json:"error,omitempty"`
	}{Name: name, Milliseconds: measure.Milliseconds(elapsed)}
	if failure != nil {
		result.Error = failure.Error()
	}
	_ = json.NewEncoder(os.Stdout).Encode(result) // a broken pipe ends the process
}

func compareInstructions(device driver.Driver) error {
	outcome, err := isacheck.Compare(device, emulator.New(emulator.Config{}), 1)
	if fmt.Print(outcome); err == nil && len(outcome.Differences) > 0 {
		err = errors.New(outcome.String())
	}
	report(fmt.Sprint(outcome.Forms, " forms agree with the emulator"), 0, err)
	return nil
}

func pack(from, to string) error {
	const count = 40 // enough to keep every core compiling
	modules, err := packs.Read(from)
	if err != nil {
		return err
	}
	for _, joined := range packs.Join(modules, count) {
		if err := packs.Keep(to, joined); err != nil {
			return err
		}
	}
	return nil
}
