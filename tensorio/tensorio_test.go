package tensorio_test

import (
	"archive/zip"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

func TestRoundTrip(t *testing.T) {
	for _, format := range tensorio.Formats() {
		path := filepath.Join(t.TempDir(), "t."+strings.ToUpper(string(format)))
		wantName := "scores/0"
		if format == tensorio.NPY || format == tensorio.CSV {
			wantName = ""
		}
		for _, kind := range typesFor(format) {
			matrix := floats(3, 0, 1, math.Inf(-1), math.Inf(1), math.Copysign(0, -1), 0.1).Cast(kind)
			views := []*tensor.Tensor{matrix, matrix.Permute(1, 0), matrix.Slice(0, 1, 2, 1)}
			if format != tensorio.CSV {
				views = append(views, matrix.Index(0, 1), matrix.Index(0, 1).Index(0, 0), matrix.Reshape(3, 1, 2),
					tensor.Zeros(kind, 0), tensor.Zeros(kind, 2, 0, 3))
			}
			for _, want := range views {
				must(t, tensorio.WriteFile(path, want, "scores/0"))
				if got, name, err := tensorio.ReadFile(path, tensorio.WithType(kind)); name != wantName || !same(got, want) {
					t.Errorf("%s: wrote %v, read %q %v, %v", format, want, name, got, err)
				}
			}
		}
	}
}

func TestSeveralTensors(t *testing.T) {
	several := named{"b": tensor.Of([]bool{true}), "a \"é\"\n": floats(1, 0.5), "": tensor.Scalar[int64](-1)}
	for _, format := range tensorio.Formats() {
		for _, want := range []named{several, {}} {
			path := filepath.Join(t.TempDir(), "t."+string(format))
			if err := tensorio.WriteAllFile(path, want); !format.HoldsMany() {
				wantError(t, path, err, "holds one tensor")
				continue
			}
			got, err := tensorio.ReadAllFile(path)
			must(t, err)
			wantSame(t, got, want)
			_, _, err = tensorio.ReadFile(path)
			wantError(t, path, err, path, "tensors, not one")
		}
	}
}

func TestTypedFormatsKeepTheirType(t *testing.T) {
	got, _, err := tensorio.Read(strings.NewReader(twoBytes), tensorio.NPY, tensorio.WithType(dtype.F32), nil)
	if !same(got, tensor.Of([]uint8{7, 8})) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestFormatOf(t *testing.T) {
	for path, want := range map[string]tensorio.Format{
		"a.b/x.NPZ": tensorio.NPZ, "x.tsv": tensorio.CSV, "x.txt": tensorio.CSV, "x.json/y": "", "x.png": "", "npy": "",
	} {
		if got, ok := tensorio.FormatOf(path); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %v", path, got, ok)
		}
	}
}

func TestStreamsAreKnownByTheirContents(t *testing.T) {
	want := named{"": floats(2, 1.5, 2)}
	files := []string{inUTF16("[[1.5, 2]]")}
	for _, format := range []tensorio.Format{tensorio.NPY, tensorio.NPZ, tensorio.Safetensors, tensorio.JSON} {
		files = append(files, encode(t, format, want))
	}
	for _, file := range files {
		got, err := tensorio.ReadAll(iotest.OneByteReader(strings.NewReader(file)), "")
		must(t, err)
		wantSame(t, got, want)
	}
}

// The elements of this tensor lie where a safetensors file has its signature.
func TestPBThatStartsLikeAnotherFormat(t *testing.T) {
	got, _, err := tensorio.Read(strings.NewReader("\x10\x07\x4a\x08\x00\x00\x00\x00{\x00\x00\x00"), tensorio.PB)
	if !same(got, tensor.Scalar[int64]('{'<<32)) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWrongFiles(t *testing.T) {
	for file, report := range map[string]string{
		"": "the file is empty",
		"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n": "git lfs pull",
		"\n<!DOCTYPE html>\n<html><body>\n404\n</body></html>\n":                    "HTML",
		"\x80\x04\x95\x00": "pickle",
		"\x1f\x8b\x08\x00": "gzip",
	} {
		for _, format := range append(tensorio.Formats(), "unknown") {
			path := save(t, "a."+string(format), file)
			_, _, err := tensorio.ReadFile(path)
			wantError(t, file, err, path, report)
		}
	}
	for _, c := range []struct{ name, file, report string }{
		{"a.xlsx", archive(t, zip.Deflate, "[Content_Types].xml", "", "xl/workbook.xml", ""), "Excel workbook: save"},
		{"a.pt", archive(t, zip.Store, "a/data.pkl", "", "a/version", "3"), "PyTorch checkpoint, whose pickles"},
		{"a.csv", archive(t, zip.Deflate, "xl/workbook.xml", ""), "not a .csv file, but a zip archive"},
		{"a.npz", twoBytes, "not a .npz file, but a NumPy array: name it .npy"},
		{"a.csv", "[[1,2],[3,4]]", "but JSON text: name it .json"},
		{"a.json", "1,2,3\n", "put all values in one list"},
		{"a.npy", "1,2,3\n", `not a .npy file: it starts with "1,2,3\n"`},
		{"a.pb", "1,2,3\n", "not a valid ONNX tensor"},
		{"a.dat", "1,2,3\n", "end in one of [npy npz safetensors pb json csv]"},
	} {
		_, _, err := tensorio.ReadFile(save(t, c.name, c.file))
		wantError(t, c.file, err, c.name, c.report)
	}
	if _, _, err := tensorio.ReadFile(filepath.Join(t.TempDir(), "absent.npy")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an absent file gave %v", err)
	}
}

func TestEveryPrefixIsRefused(t *testing.T) {
	for _, format := range []tensorio.Format{tensorio.NPY, tensorio.NPZ, tensorio.Safetensors, tensorio.JSON} {
		whole := strings.TrimSuffix(encode(t, format, named{"": ints(2, 1, 2, 3, 4)}), "\n")
		for n := 1; n < len(whole); n++ {
			_, err := tensorio.ReadAll(strings.NewReader(whole[:n]), format)
			wantError(t, whole[:n], err, "cut short")
		}
	}
}

func TestMisuse(t *testing.T) {
	read := func(format tensorio.Format, options ...tensorio.Option) error {
		_, err := tensorio.ReadAll(strings.NewReader("1"), format, options...)
		return err
	}
	_, noReader := tensorio.ReadAll(nil, tensorio.CSV)
	one := tensor.Scalar(1.0)
	for report, err := range map[string]error{
		`"xls" is not one of`:   read("xls"),
		"not an element type":   read(tensorio.CSV, tensorio.WithType(99)),
		"not one of [header":    read(tensorio.CSV, tensorio.WithCSV("title")),
		"contradict":            read(tensorio.CSV, tensorio.WithCSV(tensorio.Index), tensorio.WithCSV(tensorio.NoIndex)),
		"cannot be negative":    read(tensorio.CSV, tensorio.WithLimits(limits.Set{Rank: -1})),
		"columns is -1":         read(tensorio.CSV, tensorio.WithColumns(-1)),
		"the reader is nil":     noReader,
		"the writer is nil":     tensorio.Write(nil, tensorio.CSV, one, ""),
		"reserves that name":    tensorio.Write(io.Discard, tensorio.Safetensors, one, "__metadata__"),
		"the name is not UTF-8": tensorio.Write(io.Discard, tensorio.JSON, one, "\xff"),
		"the name is too long":  tensorio.Write(io.Discard, tensorio.NPZ, one, strings.Repeat("/", 30000)),
		`"tsv" is not one of`:   tensorio.WriteFile(filepath.Join(t.TempDir(), "a.tsv"), one, ""),
	} {
		wantError(t, "misuse", err, report)
	}
}

func TestReaderErrorsAreReturned(t *testing.T) {
	for _, start := range []string{"[[1,", strings.Repeat("[1,", 10000)} {
		broken := io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrClosedPipe))
		if _, err := tensorio.ReadAll(broken, tensorio.CSV); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("got %v", err)
		}
	}
}

func TestWriterErrorsAreReturned(t *testing.T) {
	r, w := io.Pipe()
	must(t, r.Close())
	for _, format := range tensorio.Formats() {
		for _, n := range []int{1, 10000} {
			if err := tensorio.Write(w, format, tensor.Zeros(dtype.F32, n), "x"); !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("%s: got %v", format, err)
			}
		}
	}
}

// Each value that is formatted allocates, so allocations show how far the writer went.
func TestTextStopsAtTheFirstFailedWrite(t *testing.T) {
	r, w := io.Pipe()
	must(t, r.Close())
	large := tensor.Zeros(dtype.F32, 1000, 1000)
	for _, format := range []tensorio.Format{tensorio.JSON, tensorio.CSV} {
		if n := testing.AllocsPerRun(1, func() { _ = tensorio.Write(w, format, large, "x") }); n > 10000 {
			t.Errorf("%s made %v allocations", format, n)
		}
	}
}

func TestFailedWriteLeavesTheOldFile(t *testing.T) {
	for _, c := range []struct {
		name, report string
		bad          *tensor.Tensor
	}{
		{"a.npy", "cannot hold bf16", tensor.Zeros(dtype.BF16, 2)},
		{"a.npz", "cannot hold bf16", tensor.Zeros(dtype.BF16, 2)},
		{"a.csv", "only rows and columns", tensor.Zeros(dtype.F32, 1, 2, 3)},
		{"a.csv", "at least one value", tensor.Zeros(dtype.F32, 0, 3)},
		{"a.json", "nil", nil},
	} {
		path := save(t, c.name, "old")
		wantError(t, c.name, tensorio.WriteFile(path, c.bad, ""), c.report)
		entries, _ := os.ReadDir(filepath.Dir(path))
		if kept, _ := os.ReadFile(path); string(kept) != "old" || len(entries) != 1 {
			t.Errorf("the file holds %q, and the folder %v", kept, entries)
		}
	}
}

func TestLimits(t *testing.T) {
	want := named{"": tensor.Zeros(dtype.I64, 100, 1)}
	for _, format := range tensorio.Formats() {
		file := encode(t, format, want)
		path, size := save(t, "a."+string(format), file), int64(len(file))
		for set, fits := range map[limits.Set]bool{
			{FileBytes: size, MemoryBytes: 2000, Rank: 2}: true,
			{FileBytes: size - 1}:                         false, {MemoryBytes: 799}: false, {Rank: 1}: false,
		} {
			_, fromFile := tensorio.ReadAllFile(path, tensorio.WithLimits(set))
			_, fromStream := tensorio.ReadAll(strings.NewReader(file), format, tensorio.WithLimits(set))
			for _, err := range []error{fromFile, fromStream} {
				if fits && err != nil || !fits && !errors.Is(err, limits.ErrExceeded) {
					t.Errorf("%s under %+v gave %v", format, set, err)
				}
			}
		}
	}
}

func TestShortTextCannotTakeMuchMemory(t *testing.T) {
	for format, text := range map[tensorio.Format]string{
		tensorio.CSV: "1" + strings.Repeat(",", 10000), tensorio.JSON: "{" + strings.Repeat(`"":1,`, 2000),
	} {
		_, err := tensorio.ReadAll(strings.NewReader(text), format, tensorio.WithLimits(limits.Set{MemoryBytes: 1 << 16}))
		if !errors.Is(err, limits.ErrExceeded) {
			t.Errorf("%s gave %v", format, err)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("[", len(p))), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	for _, set := range []limits.Set{{FileBytes: 1 << 16}, {MemoryBytes: 1 << 16}} {
		_, err := tensorio.ReadAll(endless{}, tensorio.JSON, tensorio.WithLimits(set))
		if !errors.Is(err, limits.ErrExceeded) {
			t.Errorf("%+v gave %v", set, err)
		}
	}
	_, err := tensorio.ReadAll(io.LimitReader(endless{}, 1<<20), tensorio.JSON)
	wantError(t, "deep lists", err, "the rank is too large")
}

func TestRefusalComesBeforeAllocation(t *testing.T) {
	const size = 4 << 20
	half := encode(t, tensorio.NPY, named{"": tensor.Zeros(dtype.U8, size/2)})
	paths := []string{save(t, "bomb.npz", archive(t, zip.Deflate, "a.npy", half, "b.npy", half))}
	for _, format := range tensorio.Formats() {
		paths = append(paths, save(t, "a."+string(format), encode(t, format, named{"": tensor.Zeros(dtype.F32, size/4)})))
	}
	for _, path := range paths {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := tensorio.ReadAllFile(path, tensorio.WithLimits(limits.Set{MemoryBytes: size - 1}))
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, limits.ErrExceeded) || spent > size/4 {
			t.Errorf("%s gave %v after allocating %d bytes", filepath.Base(path), err, spent)
		}
	}
}
