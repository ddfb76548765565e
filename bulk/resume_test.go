package bulk_test

import (
	"context"
	"errors"
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kn/kn/bulk"
	"github.com/kn/kn/internal/testing/bulktest"
	"github.com/kn/kn/internal/testing/texttest"
)

func resume(t *testing.T, job bulk.Job, want bulk.Progress, inputs ...string) {
	t.Helper()
	got, err := job.Run(t.Context(), inputs, "out")
	must(t, err)
	same(t, got, want)
	same(t, get(t, "out/_SUCCESS"), "")
}

func TestOnlyWhatIsMissingIsDone(t *testing.T) {
	bulktest.Enter(t)
	a, aSums := numbered(0, 35)
	b, bSums := numbered(100, 120)
	put(t, "a.jsonl", a)
	put(t, "b.jsonl", b)

	ctx, stop := context.WithCancel(t.Context())
	stopping := summing
	stopping.OnProgress = func(p bulk.Progress) {
		if p.Done >= 20 {
			stop()
		}
	}
	if _, err := stopping.Run(ctx, []string{"a.jsonl", "b.jsonl"}, "out"); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	resume(t, summing, bulk.Progress{Done: 55, Earlier: 20, Total: 55}, "a.jsonl", "b.jsonl")
	same(t, written(t, "out"), aSums+bSums)

	must(t, os.Remove(parts("out")[1]))
	put(t, "out/_kn_draft-LEFT", "half")
	resume(t, summing, bulk.Progress{Done: 55, Earlier: 45, Total: 55}, "a.jsonl", "b.jsonl")
	same(t, written(t, "out"), aSums+bSums)
	if _, err := os.Stat("out/_kn_draft-LEFT"); err == nil {
		t.Error("a draft was left")
	}

	// Neither the size nor the time shows this change.
	before, err := os.Stat("b.jsonl")
	must(t, err)
	b, bSums = numbered(200, 220)
	put(t, "b.jsonl", b)
	must(t, os.Chtimes("b.jsonl", before.ModTime(), before.ModTime()))
	resume(t, summing, bulk.Progress{Done: 55, Earlier: 35, Total: 55}, "a.jsonl", "b.jsonl")
	same(t, written(t, "out"), aSums+bSums)

	put(t, "copy.jsonl", b)
	put(t, "none.jsonl", "")
	resume(t, summing, bulk.Progress{Done: 75, Earlier: 55, Total: 75}, "b.jsonl", "none.jsonl", "copy.jsonl", "a.jsonl")
	same(t, written(t, "out"), bSums+bSums+aSums)

	// An input that is emptied has changed, like any other.
	put(t, "a.jsonl", "")
	resume(t, summing, bulk.Progress{Done: 40, Earlier: 40, Total: 40}, "b.jsonl", "copy.jsonl", "a.jsonl")
	same(t, written(t, "out"), bSums+bSums)
}

func TestParquetResumesWithinARowGroup(t *testing.T) {
	bulktest.Enter(t)
	rows, sums := numbered(0, 700)
	put(t, "a.jsonl", rows)
	put(t, "a.parquet", results(t, bulk.Job{Model: "matrix.onnx", Outputs: []string{"twice"}, Format: bulk.Parquet}, "a.jsonl"))
	job := summing
	job.PartRows = 300
	resume(t, job, bulk.Progress{Done: 700, Total: 700}, "a.parquet")
	must(t, os.Remove(parts("out")[1]))
	resume(t, job, bulk.Progress{Done: 700, Earlier: 400, Total: 700}, "a.parquet")
	same(t, written(t, "out"), sums)
}

func TestANewImageRedoesOnlyThoseAroundIt(t *testing.T) {
	bulktest.Enter(t)
	const count = 700
	for i := range count {
		putImage(t, fmt.Sprintf("photos/%03d.png", i), color.RGBA{A: 255})
	}
	job := bulk.Job{Model: "colours.onnx", Format: bulk.JSONLines}
	resume(t, job, bulk.Progress{Done: count, Total: count}, "photos")
	putImage(t, "photos/000a.png", color.RGBA{R: 255, A: 255})
	got, err := job.Run(t.Context(), []string{"photos"}, "out")
	if must(t, err); got.Earlier == 0 || got.Earlier >= count {
		t.Errorf("got %+v", got)
	}
	same(t, written(t, "out"), results(t, job, "photos"))
}

func TestImagesThatAreNamedOneByOne(t *testing.T) {
	bulktest.Enter(t)
	putImage(t, "a.png", color.RGBA{A: 255})
	putImage(t, "b.png", color.RGBA{A: 255})
	job := bulk.Job{Model: "colours.onnx"}
	resume(t, job, bulk.Progress{Done: 1, Total: 1}, "b.png")
	_, err := job.Run(t.Context(), []string{"a.png"}, "out")
	fails(t, err, "is not among these")
	resume(t, job, bulk.Progress{Done: 2, Total: 2}, "a.png", "b.png")
}

func TestPartsAreNeverMixed(t *testing.T) {
	bulktest.Enter(t)
	rows, sums := numbered(0, 5)
	put(t, "a.jsonl", rows)
	put(t, "b.jsonl", rows+rows)
	resume(t, summing, bulk.Progress{Done: 5, Total: 5}, "a.jsonl")
	put(t, "other.onnx", strings.Replace(get(t, "matrix.onnx"), "Add", "Mul", 1))
	for want, change := range map[string]func(*bulk.Job){
		"by another model":           func(j *bulk.Job) { j.Model = "other.onnx" },
		"as jsonl, not csv":          func(j *bulk.Job) { j.Format = bulk.CSV },
		`"keep" set to ["id"]`:       func(j *bulk.Job) { j.Keep = []string{} },
		`without the option "colum`:  func(j *bulk.Job) { j.Columns = []string{"x"} },
		`"output" set to ["sum"]`:    func(j *bulk.Job) { j.Outputs = nil },
		`without the option "pixel-`: func(j *bulk.Job) { j.Image.PixelMax = 255 },
	} {
		job := summing
		change(&job)
		_, err := job.Run(t.Context(), []string{"a.jsonl"}, "out")
		fails(t, err, want)
	}
	_, err := summing.Run(t.Context(), []string{"b.jsonl"}, "out")
	fails(t, err, `a.jsonl" is not among these`)

	second := summing
	second.OnProgress = func(bulk.Progress) {
		_, err := summing.Run(t.Context(), []string{"a.jsonl"}, "out")
		fails(t, err, "another job is writing")
	}
	resume(t, second, bulk.Progress{Done: 5, Earlier: 5, Total: 5}, "a.jsonl")
	same(t, written(t, "out"), sums)

	put(t, "spark/part-00000.parquet", "theirs")
	_, err = summing.Run(t.Context(), []string{"a.jsonl"}, "spark")
	fails(t, err, "no known job wrote")
}

func TestATextModelIsAllOfItsFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "a.csv", "body\nsome words\n")
	job := bulk.Job{Model: texttest.Embedder(t), Text: bulk.TextOptions{Column: "body"}}
	resume(t, job, bulk.Progress{Done: 1, Total: 1}, "a.csv")
	for name := range texttest.EmbedderFiles() {
		if path := filepath.Join(job.Model, name); strings.HasSuffix(name, ".json") {
			old := get(t, path)
			put(t, path, old+" ")
			_, err := job.Run(t.Context(), []string{"a.csv"}, "out")
			fails(t, err, "by another model")
			put(t, path, old)
		}
	}
}

func TestAnInputThatChangesMeanwhile(t *testing.T) {
	bulktest.Enter(t)
	rows, _ := numbered(0, 30)
	put(t, "a.jsonl", rows)
	job := summing
	job.OnProgress = func(p bulk.Progress) {
		if p.Done == 0 {
			put(t, "a.jsonl", rows+rows)
		}
	}
	_, err := job.Run(t.Context(), []string{"a.jsonl"}, "out")
	fails(t, err, "changed while it was read")
	same(t, written(t, "out"), "")
}

func TestRejectsOutlastARun(t *testing.T) {
	bulktest.Enter(t)
	rows, sums := numbered(0, 15)
	put(t, "a.jsonl", rows+`{"x":[1]}`+"\n"+rows)
	_, err := summing.Run(t.Context(), []string{"a.jsonl"}, "out")
	fails(t, err, `a.jsonl, row 16 (line 16), column "x": its length is 1`)

	job := summing
	job.Rejects = "out/_bad.jsonl"
	resume(t, job, bulk.Progress{Done: 31, Earlier: 10, Rejected: 1, Total: 31}, "a.jsonl")
	want := get(t, job.Rejects)
	for _, lost := range parts("out")[:2] {
		must(t, errors.Join(os.Remove(lost), os.Remove(job.Rejects)))
		resume(t, job, bulk.Progress{Done: 31, Earlier: 21, Rejected: 1, Total: 31}, "a.jsonl")
		same(t, get(t, job.Rejects), want)
		same(t, written(t, "out"), sums+sums)
	}
	if _, err := summing.Run(t.Context(), []string{"a.jsonl"}, "out"); !errors.Is(err, bulk.ErrNeedsRejects) {
		t.Errorf("without the rejects, got %v", err)
	}
}

// testdata/version1 is a job that was stopped, as the first release left it. It must never be made again.
func TestAFolderOfVersion1IsResumed(t *testing.T) {
	stored, err := filepath.Abs("testdata/version1")
	must(t, err)
	t.Chdir(t.TempDir())
	must(t, os.CopyFS(".", os.DirFS(stored)))
	job := summing
	job.Rejects = "bad.jsonl"
	resume(t, job, bulk.Progress{Done: 11, Earlier: 6, Rejected: 1, Total: 11}, "a.jsonl", "b.parquet")
	_, first := numbered(0, 5)
	same(t, written(t, "out"), first+first)
	same(t, get(t, "bad.jsonl"), `{"file":"a.jsonl","row":1,"line":1,"column":"x",`+
		`"reason":"its length is 1, which does not fit the input x: f32[n,3]","data":"{\"x\":[1]}"}`+"\n")

	state := get(t, "out/_kn_bulk.json")
	put(t, "out/_kn_bulk.json", strings.Replace(state, `"version": 1`, `"version": 2`, 1))
	_, err = job.Run(t.Context(), []string{"a.jsonl", "b.parquet"}, "out")
	fails(t, err, "format version 2")
	put(t, "out/_kn_bulk.json", state[:len(state)/2])
	_, err = job.Run(t.Context(), []string{"a.jsonl", "b.parquet"}, "out")
	fails(t, err, "damaged")
}
