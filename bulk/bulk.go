// Package bulk runs a model over a whole data set: tables in Parquet, JSON lines or CSV, folders of images, or a
// stream of Arrow's.
//
// [Job.Run] writes a folder of parts, and does only what is missing if it is stopped and run again. [Job.Stream] is for
// a system such as Spark, which does the storage and the retries. Both use all the cores that GOMAXPROCS gives, and
// memory that does not grow with the data.
package bulk

import (
	"fmt"
	"image/color"

	"github.com/kn/kn"
	"github.com/kn/kn/bulk/internal/ledger"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensorio"
	"github.com/kn/kn/text"
)

// A Job is a model, and how to put rows through it. Only Model is required.
type Job struct {
	// Model is an ONNX file, or a folder laid out as a repository of the Hugging Face hub.
	Model string
	// Columns are those that make up the model's only input, in order. By default each input takes the column of its
	// name. A sole input that has none takes the only column of lists, or else all the columns if they are as many as it needs.
	Columns []string
	// Keep names the columns that go with the outputs. Nil keeps all, and an empty list none.
	Keep []string
	// Outputs are values of the model to give in place of its outputs, as for [kn.WithOutputs].
	Outputs []string
	// Top replaces each output of scores, NAME, with the best so many: NAME_classes, NAME_scores and NAME_labels.
	// Labels names the classes, if the model does not.
	Top    int
	Labels []string

	Text  TextOptions
	Image ImageOptions
	// CSV settles what a CSV file leaves in doubt: whether it has a header, and its decimal mark.
	CSV []tensorio.Hint

	// Format is that of the parts. The default is Parquet.
	Format Format
	// PartRows gives each part so many rows of its input. By default parts are cut by their size and by the time taken.
	PartRows int64
	// Rejects is a file for the bad rows: CSV or Parquet if its name says so, and else JSON lines.
	// Without one, a bad row stops [Job.Run] with a [RowError].
	Rejects string

	Limits limits.Set
	// Backend is where the model runs, by default the CPU.
	Backend *kn.Backend
	// OnProgress is called as rows are written, and OnNote with whatever a user should be told. Calls take turns.
	OnProgress func(Progress)
	OnNote     func(string)
}

// TextOptions put a column through the model's tokenizer. An embedder gives the output "embedding", a classifier
// "label" and "probabilities", and a reranker "score".
type TextOptions struct {
	Column string
	// Query is what a reranker scores each text against.
	Query string
	// Prompt and Pooling are for an embedder, as in [text.WithPrompt] and [text.WithPooling].
	Prompt  string
	Pooling text.Pooling
	// Truncate cuts off the end of a text that is too long, whose row is otherwise bad.
	Truncate bool
}

// ImageOptions say how an image, from a folder or a column of bytes, becomes an input. See imageio.Spec.
type ImageOptions struct {
	// Layout is by default the one that the input's shape points to.
	Layout string
	// Sizes gives values to the symbols of that shape. Without them, a side that the model leaves open is the image's.
	Sizes      map[string]int
	Crop, BGR  bool
	PixelMax   float64
	Mean, Std  []float64
	Background color.Color
}

// A Format is one for tables. It is also the extension of its files.
type Format string

// The formats.
const (
	Parquet   Format = "parquet"
	JSONLines Format = "jsonl"
	CSV       Format = "csv"
)

// Progress counts the rows of the inputs.
type Progress struct {
	// Done includes the Rejected, and those that were done Earlier, by a run that was stopped.
	// Until the end, Rejected counts only this run's.
	Done, Earlier, Rejected int64
	// Total is 0 for a stream.
	Total int64
}

// ErrNeedsRejects is in the error for a job with no file for rejects, whose folder has parts that left out bad rows.
var ErrNeedsRejects = ledger.ErrNeedsRejects

// A RowError is a bad row.
type RowError struct {
	File string
	// Row counts from 1, without a header. Line is that of a text file, or else 0.
	Row  int64
	Line int
	// Column is empty if no one column is to blame.
	Column string
	Err    error
}

func (e *RowError) Error() string {
	place := fmt.Sprintf("%s, row %d", e.File, e.Row)
	if e.Line > 0 {
		place += fmt.Sprintf(" (line %d)", e.Line)
	}
	if e.Column != "" {
		place += fmt.Sprintf(", column %q", e.Column)
	}
	return fmt.Sprintf("%s: %v", place, e.Err)
}

// Unwrap returns the cause.
func (e *RowError) Unwrap() error { return e.Err }
