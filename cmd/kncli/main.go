// Kncli runs, tests, times and describes ONNX models. See "kncli help" and docs/cli.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kn/kn/cmd/kncli/internal/progress"
	"github.com/kn/kn/hub"
	"github.com/kn/kn/internal/atomicfile"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/internal/layout"
)

// The exit statuses. Scripts depend on them.
const (
	statusDone        = 0
	statusFailed      = 1
	statusBadUsage    = 2
	statusInterrupted = 130 // what a shell reports for Ctrl-C
)

// version is set for a release, with -ldflags "-X main.version=...".
var version string

// interruptGrace is how long a cancelled command has to end by itself. Loading a model or reading a pipe heeds no
// context, but leaves nothing to tidy either.
const interruptGrace = 100 * time.Millisecond

func main() {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, _ := signal.NotifyContext(context.Background(), signals...)
	p := newProgram(os.Stdin, os.Stdout, os.Stderr)
	context.AfterFunc(ctx, func() {
		time.Sleep(interruptGrace)
		atomicfile.Finish()
		os.Exit(p.interrupted())
	})
	os.Exit(p.execute(ctx, os.Args[1:]))
}

// A program is one run of kncli.
type program struct {
	shared
	stdin          io.Reader
	stdout, stderr io.Writer
	sayInterrupted sync.Once
}

func newProgram(stdin io.Reader, stdout, stderr io.Writer) *program {
	status := progress.New(stderr)
	return &program{
		shared: shared{status: status}, stdin: stdin, stdout: status.Around(stdout), stderr: status.Around(stderr),
	}
}

func newRootCommand(common *shared) *cobra.Command {
	root := &cobra.Command{
		Use:   "kncli",
		Short: "Run, test, time and describe ONNX models",
		Example: `  kncli inspect model.onnx
  kncli run model.onnx photo.jpg --top 5
  kncli bench model.onnx
  source <(kncli completion bash)`,
		Version:       fmt.Sprintf("%s (%s, %s/%s)", ownVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("kncli {{.Version}}\n")
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 100 "))
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v for good
	addLimitFlags(root, &common.limits)
	root.AddCommand(newRunCommand(), newBulkCommand(), newTestCommand(), newBenchCommand(), newProfileCommand(), newInspectCommand(),
		newDevicesCommand(), newDemoCommand())
	root.AddCommand(newTokenizeCommand(), newEmbedCommand(), newGenerateCommand())
	root.AddCommand(newServeCommand())
	for _, command := range root.Commands() {
		command.Flags().SortFlags = false // related flags are added together
	}
	return root
}

// ownVersion is a release's, or else what the go command recorded of the module or its checkout.
func ownVersion() string {
	recorded := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return cmp.Or(version, recorded, "(devel)")
}

// execute runs one command line, and returns the exit status.
func (p *program) execute(ctx context.Context, args []string) int {
	defer p.status.Close()
	root, results := newRootCommand(&p.shared), &checkedWriter{Writer: p.stdout}
	if len(args) == 0 {
		fmt.Fprint(p.stderr, root.UsageString())
		return statusBadUsage
	}
	root.SetArgs(args)
	root.SetIn(p.stdin)
	root.SetOut(results)
	root.SetErr(p.stderr)
	command, err := checkDashes(root, args)
	if err == nil {
		command, err = root.ExecuteContextC(p.into(ctx))
	}
	if err == nil && results.err != nil {
		err = failure{results.err}
	}
	switch {
	case err == nil:
		return statusDone
	case ctx.Err() != nil:
		return p.interrupted()
	case errors.As(err, &failure{}):
		for line := range strings.SplitSeq("kncli: "+err.Error(), "\n") {
			fmt.Fprintln(p.stderr, printable.Line(line))
		}
		return statusFailed
	case command == root && isModelName(args[0]):
		err = fmt.Errorf("a command must come first, as in: kncli run %s", args[0])
	}
	fmt.Fprintf(p.stderr, "kncli: %s\nSee '%s --help'.\n", strings.TrimSpace(err.Error()), command.CommandPath())
	return statusBadUsage
}

// checkDashes refuses a long flag with one dash, as Go's own tools write them: -output=y.npy would mean -o utput=y.npy.
func checkDashes(root *cobra.Command, args []string) (*cobra.Command, error) {
	command, _, _ := root.Find(args) // running it reports an unknown command
	for _, arg := range args {
		if arg == "--" {
			break
		}
		flag, _, _ := strings.Cut(arg, "=")
		if name, dashed := strings.CutPrefix(flag, "-"); dashed && command.Flag(name) != nil {
			return command, fmt.Errorf("%s needs two dashes: -%[1]s", flag)
		}
	}
	return command, nil
}

func (p *program) interrupted() int {
	p.sayInterrupted.Do(func() {
		p.status.Close()
		fmt.Fprintln(p.stderr, "kncli: interrupted")
	})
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

func isModelName(path string) bool {
	return hub.IsName(path) || layout.IsModel(path)
}

func oneModel(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one MODEL, not %d arguments", len(args))
	}
	return nil
}

func modelAndInputs(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("give one MODEL")
	}
	for _, input := range args[1:] {
		if isModelName(input) {
			return fmt.Errorf("give one MODEL, before its inputs: %s is not an input", input)
		}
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
