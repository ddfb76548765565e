// Kncli runs, tests, times and describes ONNX models. See "kncli help" and docs/cli.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kn/kn/internal/progress"
)

// The exit statuses. Scripts depend on them.
const (
	statusDone        = 0
	statusFailed      = 1
	statusBadUsage    = 2
	statusInterrupted = 130 // what a shell reports for Ctrl-C
)

// interruptGrace is how long a cancelled command may take to end. Reading a pipe or a model heeds no context.
const interruptGrace = time.Second

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() {
		time.Sleep(interruptGrace)
		os.Exit(interrupted(os.Stderr))
	})
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func newRootCommand(common *shared) *cobra.Command {
	root := &cobra.Command{
		Use:           "kncli",
		Short:         "Run, test, time and describe ONNX models",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addLimitFlags(root, &common.limits)
	root.AddCommand(newRunCommand(), newTestCommand(), newBenchCommand(), newProfileCommand(), newInspectCommand(),
		newDevicesCommand(), newDemoCommand())
	return root
}

// execute runs one command line, and returns the exit status.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	common := &shared{status: progress.New(stderr)}
	defer common.status.Close()
	stdout, stderr = common.status.Around(stdout), common.status.Around(stderr)
	root, results := newRootCommand(common), &checkedWriter{Writer: stdout}
	if len(args) == 0 {
		fmt.Fprint(stderr, root.UsageString())
		return statusBadUsage
	}
	root.SetArgs(args)
	root.SetOut(results)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(common.into(ctx))
	if err == nil && results.err != nil {
		err = failure{results.err}
	}
	switch {
	case err == nil:
		return statusDone
	case ctx.Err() != nil:
		return interrupted(stderr)
	case errors.As(err, &failure{}):
		fmt.Fprintln(stderr, "kncli:", err)
		return statusFailed
	default:
		fmt.Fprintf(stderr, "kncli: %v\nSee '%s --help'.\n", err, command.CommandPath())
		return statusBadUsage
	}
}

func interrupted(stderr io.Writer) int {
	fmt.Fprintln(stderr, "kncli: interrupted")
	return statusInterrupted
}

// A failure is an error in a command's work. Every other error is about the command line: it comes from cobra, from
// parsing a flag, or from a PreRunE.
type failure struct{ error }

// work adapts the body of a command, so that its errors are failures.
func work(body func(command *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := body(command, args); err != nil {
			return failure{withLimitHint(err)}
		}
		return nil
	}
}

func oneModel(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one MODEL, not %d arguments", len(args))
	}
	return nil
}

// A checkedWriter remembers its first error, so that results lost to a full disk do not pass for success.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(p []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.Writer.Write(p)
	}
	return n, w.err
}
