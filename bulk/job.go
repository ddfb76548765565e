package bulk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image/color"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/kn/kn/bulk/internal/ledger"
	"github.com/kn/kn/bulk/internal/parquetio"
	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/bulk/internal/textio"
	"github.com/kn/kn/tensorio"
)

var writers = map[Format]func(io.Writer, []arrow.Field) table.Writer{
	Parquet: parquetio.NewWriter, JSONLines: textio.NewJSONWriter, CSV: textio.NewCSVWriter,
}

func (j *Job) format() Format { return cmp.Or(j.Format, Parquet) }

func (j *Job) check() error {
	hinted := func(a, b tensorio.Hint) bool { return slices.Contains(j.CSV, a) && slices.Contains(j.CSV, b) }
	known := []tensorio.Hint{tensorio.Header, tensorio.NoHeader, tensorio.DecimalComma, tensorio.DecimalPoint}
	switch {
	case writers[j.format()] == nil:
		return fmt.Errorf("the format %q is not one of %s, %s and %s", j.Format, Parquet, JSONLines, CSV)
	case j.Top < 0 || j.PartRows < 0:
		return errors.New("the numbers of classes and of rows in a part cannot be negative")
	case j.Top == 0 && j.Labels != nil:
		return errors.New("labels are only for the best classes, and none are asked for")
	case j.Text.Column == "" && j.Text != TextOptions{}:
		return errors.New("the options for text need the column that has it")
	case j.Text.Column != "" && len(j.Columns)+len(j.Outputs) > 0:
		return errors.New("a column of text goes with neither other columns nor a choice of outputs")
	case slices.ContainsFunc(j.CSV, func(hint tensorio.Hint) bool { return !slices.Contains(known, hint) }):
		return fmt.Errorf("the CSV hints %q are not all among %q", j.CSV, known)
	case hinted(known[0], known[1]) || hinted(known[2], known[3]):
		return fmt.Errorf("the CSV hints %q contradict each other", j.CSV)
	}
	return nil
}

func (j *Job) note(format string, args ...any) {
	if j.OnNote != nil {
		j.OnNote(fmt.Sprintf(format, args...))
	}
}

func (j *Job) report(p Progress) {
	if j.OnProgress != nil {
		j.OnProgress(p)
	}
}

// given returns, by their flags' names, the values that are not zero or empty, as JSON.
func given(options map[string]any) map[string]string {
	set := map[string]string{}
	for name, value := range options {
		v := reflect.ValueOf(value)
		if v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0 {
			continue
		}
		encoded, err := json.Marshal(value)
		if set[name] = string(encoded); err != nil { // as for NaN
			set[name] = fmt.Sprint(value)
		}
	}
	return set
}

func (o ImageOptions) given() map[string]string {
	background := ""
	if o.Background != nil {
		c := color.NRGBA64Model.Convert(o.Background).(color.NRGBA64)
		background = fmt.Sprintf("%04x%04x%04x%04x", c.R, c.G, c.B, c.A)
	}
	return given(map[string]any{
		"layout": o.Layout, "dim": o.Sizes, "crop": o.Crop, "bgr": o.BGR, "pixel-max": o.PixelMax, "mean": o.Mean, "std": o.Std,
		"background": background,
	})
}

// recipe has every option that changes what a part holds. The backend changes only rounding.
func (j *Job) recipe(ctx context.Context) (ledger.Recipe, error) {
	options := j.Image.given()
	maps.Copy(options, given(map[string]any{
		"columns": j.Columns, "keep": j.Keep, "output": j.Outputs, "top": j.Top, "labels": j.Labels,
		"text": j.Text.Column, "query": j.Text.Query, "prompt": j.Text.Prompt, "pooling": j.Text.Pooling,
		"truncate": j.Text.Truncate, "csv": slices.Compact(slices.Sorted(slices.Values(j.CSV))),
	}))
	if j.Keep != nil && len(j.Keep) == 0 {
		options["keep"] = "[]"
	}
	model, err := j.modelDigest(ctx)
	return ledger.Recipe{Model: model, Format: string(j.format()), Options: options}, err
}
