package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
)

// backends holds the values of --backend, and how to open each.
var backends = map[string]func(*backendFlags) (*kn.Backend, error){
	"cpu":  func(f *backendFlags) (*kn.Backend, error) { return cpu.New(cpu.WithThreads(f.threads)), nil },
	"cuda": openCUDA,
	"ref":  func(*backendFlags) (*kn.Backend, error) { return ref.New(), nil },
}

func backendNames() string { return strings.Join(slices.Sorted(maps.Keys(backends)), ", ") }

// backendFlags say where a model runs.
type backendFlags struct {
	name    string
	threads int
}

func (f *backendFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.name, "backend", "cpu", "where to run: "+backendNames())
	command.Flags().IntVar(&f.threads, "threads", 0, "use at most `N` CPU threads for a run (default: all cores)")
	completeWith(command, "backend", oneOf(slices.Sorted(maps.Keys(backends))...))
	completeWith(command, "threads", cobra.NoFileCompletions)
}

func (f *backendFlags) check() error {
	if backends[f.name] == nil {
		return fmt.Errorf("--backend %q is not one of %s", f.name, backendNames())
	}
	if f.threads < 0 {
		return fmt.Errorf("--threads is %d, but cannot be negative", f.threads)
	}
	return nil
}

// work is like the function of that name, for a body that needs the chosen backend open.
func (f *backendFlags) work(
	body func(*cobra.Command, []string, *kn.Backend) error,
) func(*cobra.Command, []string) error {
	return work(func(command *cobra.Command, args []string) error {
		backend, err := backends[f.name](f)
		if err != nil {
			return err
		}
		defer backend.Close()
		return body(command, args, backend)
	})
}
