package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/bulk"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/tensorio"
	"github.com/kn/kn/text"
)

type bulkFlags struct {
	job        bulk.Job
	output     string
	csv        []string
	sizes      sizeFlag
	image      imageFlags
	top        topFlags
	backend    backendFlags
	listsFiles bool
}

var (
	bulkFormats = []bulk.Format{bulk.Parquet, bulk.JSONLines, bulk.CSV}
	bulkHints   = []tensorio.Hint{tensorio.Header, tensorio.NoHeader, tensorio.DecimalComma, tensorio.DecimalPoint}
)

func newBulkCommand() *cobra.Command {
	f := bulkFlags{sizes: sizeFlag{}}
	command := &cobra.Command{
		Use:   "bulk MODEL INPUT... -o DIR",
		Short: "Run a model over whole tables or folders of images",
		Long: `Write each row of the inputs, with the model's outputs, to parts in a folder. The same command
after a crash or Ctrl-C does only what is missing.

An INPUT is a .parquet, .jsonl or .csv file, an image, or a folder of either. With - as both the
INPUT and DIR, read and write Arrow's stream format, where a bad row gets null outputs and an error.`,
		Example: `  kncli bulk ./embedder reviews/*.parquet --text body -o vectors/
  kncli bulk churn.onnx customers.csv -o scores/ --rejects bad.jsonl
  kncli bulk resnet50.onnx photos/ --crop --top 5 -o labels/`,
		Args:    modelAndInputs,
		PreRunE: func(command *cobra.Command, args []string) error { return f.check(command, args[1:]) },
		RunE:    f.backend.work(f.run),
	}
	flags, job := command.Flags(), &f.job
	flags.StringVarP(&f.output, "output-path", "o", "", "write the parts to `DIR`, or a stream to stdout with -")
	flags.StringVar((*string)(&job.Format), "format", "", "the `FORMAT` of the parts (default parquet): "+joined(bulkFormats))
	flags.StringSliceVar(&job.Keep, "keep", nil, "keep only the columns with these `NAMES` beside the outputs; '' keeps none")
	flags.StringVar(&job.Rejects, "rejects", "", "go on after a bad row, and put it in `FILE`: .jsonl, .csv or .parquet")
	flags.Int64Var(&job.PartRows, "part-rows", 0, "give each part `N` rows (default: cut parts by size and time)")
	flags.StringSliceVar(&job.Columns, "columns", nil, "make the columns with these `NAMES` the only input, in this order")
	flags.StringSliceVar(&f.csv, "csv", nil, "give a CSV hint: a `HINT` is one of "+joined(bulkHints))
	flags.StringArrayVar(&job.Outputs, "output", nil, "give the value with this `NAME` in place of the outputs; may be repeated")
	flags.StringVar(&job.Text.Column, "text", "", "embed, classify or rank the text in `COLUMN`")
	flags.BoolVar(&job.Text.Truncate, "truncate", false, "cut off the end of a text that is too long, whose row is otherwise bad")
	flags.StringVar(&job.Text.Prompt, "prompt", "", "put the embedder's prompt of this `NAME` before each text")
	flags.StringVar((*string)(&job.Text.Pooling), "pooling", "", "pool by `NAME`, whatever the embedder's files state: "+joined(text.Poolings()))
	flags.StringVar(&job.Text.Query, "query", "", "have a reranker score each text against `TEXT`")
	flags.Var(f.sizes, "dim", "set a symbolic size of an image; may be repeated")
	f.image.addTo(command)
	f.top.addTo(command)
	flags.Lookup("top").Usage = fmt.Sprintf("give the `K` best classes in place of all the scores (%d with --labels)", usualTop)
	f.backend.addTo(command)
	flags.BoolVar(&f.listsFiles, "model-files", false, "only print, as JSON, the model's files that another machine would need")
	completeWith(command, "output-path", folders)
	completeWith(command, "format", oneOf(converted[string](bulkFormats)...))
	completeWith(command, "csv", oneOf(converted[string](bulkHints)...))
	completeWith(command, "pooling", oneOf(converted[string](text.Poolings())...))
	completeWith(command, "output", completeValue)
	completeWith(command, "dim", completeSize)
	for _, flag := range []string{"keep", "part-rows", "columns", "text", "prompt", "query"} {
		completeWith(command, flag, cobra.NoFileCompletions)
	}
	return command
}

func (f *bulkFlags) check(command *cobra.Command, inputs []string) error {
	isStream, given := f.output == toStdout, command.Flags().Changed
	for _, flag := range []string{"text", "rejects", "columns"} {
		if value := command.Flag(flag).Value.String(); given(flag) && (value == "" || value == "[]") {
			return fmt.Errorf("--%s is empty", flag)
		}
	}
	switch {
	case f.listsFiles:
	case len(inputs) == 0:
		return errors.New("give an INPUT after the MODEL")
	case f.output == "":
		return errors.New("give a folder to write to, with -o DIR")
	case isStream != slices.Contains(inputs, "-") || isStream && len(inputs) > 1:
		return errors.New("a stream goes from stdin to stdout, as in: kncli bulk MODEL - -o -")
	case isStream && (given("format") || given("part-rows")):
		return errors.New("--format and --part-rows are for a folder, and not for a stream")
	case isStream && isTerminal(command.InOrStdin()):
		return errors.New("stdin is a terminal: pipe Arrow's stream format into it")
	case given("format") && !slices.Contains(bulkFormats, f.job.Format):
		return fmt.Errorf("--format %q is not one of %s", f.job.Format, joined(bulkFormats))
	case given("part-rows") && f.job.PartRows < 1:
		return fmt.Errorf("--part-rows is %d, but must be at least 1", f.job.PartRows)
	}
	return cmp.Or(f.backend.check(), f.image.check(), f.top.check(command))
}

func (f *bulkFlags) run(command *cobra.Command, args []string, backend *kn.Backend) error {
	if err := cmp.Or(f.top.readLabels(command), locateFirst(command, args)); err != nil {
		return err
	}
	job := f.job
	job.Model, job.Backend, job.Limits, job.CSV = args[0], backend, limitsOf(command), converted[tensorio.Hint](f.csv)
	job.Top, job.Labels, job.Image = f.top.count, f.top.labels, bulk.ImageOptions(f.image.options(f.sizes))
	if f.listsFiles {
		files, err := job.ModelFiles()
		if err != nil {
			return err
		}
		return json.NewEncoder(command.OutOrStdout()).Encode(files)
	}
	if f.backend.threads > 0 { // which then bounds reading and writing too
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(min(f.backend.threads, runtime.GOMAXPROCS(0))))
	}
	job.OnNote = func(note string) { command.PrintErrln("kncli: " + printable.Line(note)) }
	bar := newRowsBar(command, args[0])
	defer bar.close()
	job.OnProgress = bar.show

	var done bulk.Progress
	var err error
	if f.output == toStdout {
		done, err = job.Stream(command.Context(), command.InOrStdin(), command.OutOrStdout())
	} else {
		done, err = job.Run(command.Context(), args[1:], f.output)
	}
	if err != nil {
		return explainBulk(err)
	}
	if summary := f.summary(done); summary != "" {
		command.PrintErrln(printable.Line(summary))
	}
	return nil
}

func (f *bulkFlags) summary(p bulk.Progress) string {
	if f.output == toStdout && p.Rejected == 0 {
		return ""
	} else if f.output == toStdout {
		return fmt.Sprintf("bad rows, which have an error in place of outputs: %d of %d", p.Rejected, p.Done)
	}
	summary := fmt.Sprintf("rows in %s: %d", f.output, p.Done-p.Rejected)
	if p.Rejected > 0 {
		summary += fmt.Sprintf("; bad rows in %s: %d", f.job.Rejects, p.Rejected)
	}
	if p.Earlier > 0 {
		summary += fmt.Sprintf("; done by earlier runs: %d", p.Earlier)
	}
	return summary
}

// explainBulk adds the flags that may help.
func explainBulk(err error) error {
	_, isBadRow := errors.AsType[*bulk.RowError](err)
	_, isTooLong := errors.AsType[*text.TooLongError](err)
	switch {
	case isTooLong:
		return fmt.Errorf("%w\n--truncate would cut it, and --rejects FILE would set such rows aside", err)
	case isBadRow:
		return fmt.Errorf("%w\n--rejects FILE would set such rows aside, and go on", err)
	case errors.Is(err, bulk.ErrColumns):
		return fmt.Errorf("%w: with --columns, or for text with --text", err)
	case errors.Is(err, bulk.ErrNeedsRejects):
		return fmt.Errorf("%w, with --rejects", err)
	case errors.Is(err, tensorio.ErrNeedsHint):
		return fmt.Errorf("%w (with --csv)", err)
	}
	return withLayoutHint(err)
}
