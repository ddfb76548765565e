package main

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/casetest"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

func putFile(t *testing.T, path string, contents []byte) {
	t.Helper()
	if err := os.WriteFile(path, contents, 0o600); err != nil {
		t.Fatal(err)
	}
}

// putEcho writes a model whose output y is its input x. It also has the value "twice".
func putEcho(t *testing.T, path string, element dtype.Type, sizes ...any) {
	t.Helper()
	kind := &onnxpb.Type{Category: onnxpb.TensorValue, DataType: onnxpb.DataTypeOf(element), HasRank: true}
	for _, size := range shape.Of(sizes...) {
		if name, isSymbol := size.Name(); isSymbol {
			kind.Dims = append(kind.Dims, onnxpb.Dim{Size: -1, Name: name})
		} else {
			n, _ := size.Int()
			kind.Dims = append(kind.Dims, onnxpb.Dim{Size: int64(n)})
		}
	}
	putFile(t, path, (&onnxpb.Model{IRVersion: 8, Opsets: []onnxpb.Opset{{Version: 17}}, Graph: &onnxpb.Graph{
		Name: "echo", Inputs: []onnxpb.ValueInfo{{Name: "x", Type: kind}}, Outputs: []onnxpb.ValueInfo{{Name: "y"}},
		Nodes: []*onnxpb.Node{
			{Op: "Add", Inputs: []string{"x", "x"}, Outputs: []string{"twice"}},
			{Op: "Sub", Inputs: []string{"twice", "x"}, Outputs: []string{"y"}},
		},
	}}).Encode())
}

// enterDesk adds to the cases of enterCase the models and files that a user might have.
func enterDesk(t *testing.T) {
	enterCase(t)
	putEcho(t, "rows.onnx", dtype.F32, "batch", 3)
	putEcho(t, "two.onnx", dtype.F32, "batch", 2)
	putEcho(t, "sound.onnx", dtype.F32, "samples")
	putEcho(t, "ids.onnx", dtype.I64, "batch", "length")
	putEcho(t, "rate.onnx", dtype.I32)
	putEcho(t, "brain.onnx", dtype.BF16, 1)
	putEcho(t, "open.onnx", dtype.F32, "batch", 3, "height", "width")
	putEcho(t, "dot.onnx", dtype.U8, 1, 1, 1, 3)

	var picture bytes.Buffer
	pixels := &image.NRGBA{Pix: []byte{255, 51, 0, 255, 51, 51, 204, 0}, Stride: 8, Rect: image.Rect(0, 0, 2, 1)}
	if err := png.Encode(&picture, pixels); err != nil {
		t.Fatal(err)
	}
	for path, contents := range map[string]string{
		"pair.png": picture.String(), "PAIR.JPG": picture.String(), "upload": picture.String(), "old.gif": "GIF89a",
		"row.csv": "a,b,c\r\n1,3,2\r\n", "column.csv": "1\n2\n3\n", "one.csv": "7\n", "16000": "not a value",
		"named.json": `{"a": [5, 7], "a=b": [[1, 10]], "notes": 1}`, "other.json": `{"p": 1, "q": 2}`,
		"mixed.json": `{"x": [[9007199254740993]], "score": 0.5}`, "half.json": `{"ids": [[0.5]]}`,
		"three.txt": "\ufeffcat\r\ndog\r\nfox\r\n", "two.txt": "cat\ndog\n", "doubt.csv": "1,234;2;3\n",
		"frame.csv": ",a,b,c\n0,1,2,3\n1,4,5,6\n", "pairs.csv": "1,5\n3,25\n",
	} {
		putFile(t, path, []byte(contents))
	}
	casetest.Put(t, ".", "doubles.npy", tensor.Of([]float64{1, 0.1, 3}, 1, 3), "")
	casetest.Put(t, ".", "flat.npy", tensor.Of([]float32{1, 2, 3}), "")
	casetest.Put(t, ".", "savez.npz", tensor.Of([]float32{1, 2, 3}, 1, 3), "arr_0")
}

func TestRunFeeds(t *testing.T) {
	enterDesk(t)
	t.Setenv("HOME", ".")
	t.Setenv("USERPROFILE", ".")
	for _, c := range []struct{ line, stdout, stderr string }{
		{"rate.onnx 16000", "y: i32[] [16000]\n", ""},
		{"rate.onnx -i x=-3", "y: i32[] [-3]\n", ""},
		{"rate.onnx one.csv", "y: i32[] [7]\n", "x: one.csv is [1,1], and was taken as []\n"},
		{"ids.onnx -i x=[[101,9007199254740993]]", "y: i64[1,2] [101 9007199254740993]\n", ""},
		{"ids.onnx [1,2]", "y: i64[1,2] [1 2]\n", "x: the value is [2], and was taken as [1,2]\n"},
		{"rows.onnx row.csv", "y: f32[1,3] [1 3 2]\n", "x: read row.csv as f32[1,3]\n"},
		{"rows.onnx frame.csv", "y: f32[2,3] [1 2 3 4 5 6]\n", "x: read frame.csv as f32[2,3]\n"},
		{"two.onnx -i x=pairs.csv", "y: f32[2,2] [1 5 3 25]\n", "x: read pairs.csv as f32[2,2]\n"},
		{"sound.onnx pairs.csv", "y: f32[2] [1.5 3.25]\n", "x: pairs.csv is [2,1], and was taken as [2]\n"},
		{"ids.onnx column.csv --csv header", "y: i64[2,1] [2 3]\n", "x: read column.csv as i64[2,1]\n"},
		{"ids.onnx -i x=mixed.json", "y: i64[1,1] [9007199254740993]\n", ""},
		{
			"ids.onnx mixed.json", "y: i64[1,1] [9007199254740993]\n",
			"mixed.json: left out [\"score\"], which the model does not take\n",
		},
		{"rows.onnx -i x=~/savez.npz", "y: f32[1,3] [1 2 3]\n", ""},
		{"rows.onnx savez.npz", "y: f32[1,3] [1 2 3]\n", ""},
		{"rows.onnx savez.npz --output twice --output x", "twice: f32[1,3] [2 4 6]\nx: f32[1,3] [1 2 3]\n", ""},
		{
			"rows.onnx doubles.npy --cast", "y: f32[1,3] [1 0.1 3]\n",
			"x: cast from f64 to f32, which rounded 1 of 3 values\n",
		},
		{
			"one/model.onnx named.json", "../difference: f32[1,2] [4 -3]\n",
			"named.json: left out [\"notes\"], which the model does not take\n" +
				"a: named.json is [2], and was taken as [1,2]\n",
		},
		{
			"one/model.onnx named.json -i a=[[0,0]]", "../difference: f32[1,2] [-1 -10]\n",
			"named.json: left out [\"notes\"], which the model does not take\n",
		},
		{"one/model.onnx [[1,1]] -i a=b=named.json", "../difference: f32[1,2] [0 -9]\n", ""},
		{"rows.onnx [[1,3,2]] --top 2", "y: f32[1,3]\n  1  3\n  2  2\n", ""},
		{"rows.onnx [[1,3,2]] --labels three.txt", "y: f32[1,3]\n  1  3  dog\n  2  2  fox\n  0  1  cat\n", ""},
		{"rows.onnx [[1,3,2]] -o - --format csv", "1.0,3.0,2.0\n", ""},
		{
			"open.onnx pair.png", "y: f32[1,3,1,2] [1 0.2 0.2 0.2 0 0.8]\n",
			"x: pair.png is a 2x1 PNG\nx: dropped its alpha channel (--background would blend it)\n" +
				"x: kept its size (--dim height=N --dim width=N would set another)\n" +
				"x: made NCHW f32[1,3,1,2]: RGB from 0 to 1, with no --mean or --std\n",
		},
		{
			"open.onnx -i x=upload --dim height=1 --dim width=1 --background #ff33cc " +
				"--bgr --pixel-max 255 --mean [2,3,5] --std 2", "y: f32[1,3,1,1] [50 24 125]\n",
			"x: upload is a 2x1 PNG\nx: blended it with the background #ff33cc\n" +
				"x: resized it to 1x1, stretching it (--crop would keep its proportions)\n" +
				"x: made NCHW f32[1,3,1,1]: BGR from 0 to 255, minus [2 3 5], divided by [2]\n",
		},
		{
			"dot.onnx PAIR.JPG --layout nhwc --crop --background 000000", "y: u8[1,1,1,3] [255 51 0]\n",
			"x: PAIR.JPG is a 2x1 PNG\nx: blended it with the background 000000\n" +
				"x: cropped its middle and resized it to 1x1\nx: made NHWC u8[1,1,1,3]: RGB from 0 to 255\n",
		},
	} {
		if got, want := kncli(t.Context(), words("run "+c.line)...), (result{0, c.stdout, c.stderr}); got != want {
			t.Errorf("%s:\n got %+v\nwant %+v", c.line, got, want)
		}
	}
}

func TestRunFeedsDefaultsOnlyByName(t *testing.T) {
	t.Chdir(t.TempDir())
	m := onnxtest.New(17)
	gain := m.Input(m.Const(2.0), dtype.F32) // v1, which comes first in the file
	putFile(t, "m.onnx", m.Output(m.Op("Mul", m.Input("x", dtype.F32), gain)).Encode())
	putFile(t, "both.json", []byte(`{"x": 3, "v1": 5}`))
	casetest.Put(t, ".", "gain.npz", tensor.Scalar(float32(7)), gain)
	casetest.Put(t, ".", "input_0.pb", tensor.Scalar(float32(4)), "")
	casetest.Put(t, ".", "input_1.pb", tensor.Scalar(float32(10)), gain)
	for line, want := range map[string]int{
		"3": 6, "3 -i v1=4": 12, "both.json": 15, "both.json -i v1=1": 3, "3 gain.npz": 21, "--data .": 40,
	} {
		got := kncli(t.Context(), words("run m.onnx "+line)...)
		if got != (result{0, fmt.Sprintf("v2: f32[] [%d]\n", want), ""}) {
			t.Errorf("%s: got %+v, want %d", line, got, want)
		}
	}
	if got := kncli(t.Context(), words("run m.onnx 3 4")...); !strings.Contains(got.stderr, "no input is left for 4") {
		t.Errorf("a second value gave %+v", got)
	}
	if got := kncli(t.Context(), words("inspect m.onnx -i v1=4")...); got.status != statusDone {
		t.Errorf("inspect gave %+v", got)
	}
}

func TestRunReadsStdin(t *testing.T) {
	enterDesk(t)
	for _, text := range []string{
		"[1, 2]\n", "\ufeff\n {\"x\": [1, 2]}", "a;b\r\n1;2\r\n", "\xff\xfe[\x001\x00,\x002\x00]\x00",
		"\xff\xfe1\x00\t\x002\x00",
	} {
		var stdout, stderr strings.Builder
		status := newProgram(strings.NewReader(text), &stdout, &stderr).execute(t.Context(), words("run ids.onnx - -o -"))
		if want := `{"y":[[1,2]]}` + "\n"; status != statusDone || stdout.String() != want {
			t.Errorf("%q: got status %d, %q and %q, want %q", text, status, stdout.String(), stderr.String(), want)
		}
	}
}

func TestReadOnlyResultsStay(t *testing.T) {
	enterDesk(t)
	for path, flags := range map[string]string{"y.csv": "-o y.csv", "one/output_0.npy": "-o one"} {
		if err := os.WriteFile(path, []byte("old"), 0o400); err != nil {
			t.Fatal(err)
		}
		r := kncli(t.Context(), words("run rows.onnx row.csv "+flags)...)
		want := result{statusFailed, "", "kncli: cannot write " + filepath.FromSlash(path) + ": the file is read-only\n"}
		if kept, _ := os.ReadFile(path); r != want || string(kept) != "old" {
			t.Errorf("%s: got %+v, and the file holds %q", flags, r, kept)
		}
	}
}

func TestRunNamesTheMistake(t *testing.T) {
	enterDesk(t)
	for status, mistakes := range map[int]map[string]string{
		statusBadUsage: {
			"pair.png open.onnx":                   "before its inputs",
			"rows.onnx row.csv -o out.png":         "end the name with /",
			"rows.onnx row.csv --top 0":            "at least 1",
			"rows.onnx row.csv --top 1 -o -":       "cannot share stdout",
			"rows.onnx row.csv --csv commas":       "not one of header",
			"open.onnx pair.png --layout NCWH":     "not one of NCHW",
			"open.onnx pair.png --background pink": "hexadecimal",
			"rows.onnx --max-memory lots":          "such as 500MB",
			"rows.onnx --max-memory 1,5GB":         "such as 500MB",
			"rows.onnx row.csv -output=out.npy":    "two dashes: --output",
			"rows.onnx row.csv -max-rank 3":        "two dashes: --max-rank",
			"open.onnx pair.png --mean 1, 2, 3":    "in quotes",
			"rows.onnx --max-nodes 0":              "above 0",
			"rows.onnx --max-rank 65":              "cannot be over 64",
		},
		statusFailed: {
			"rows.onnx":                                 "a value after the model",
			"MODEL [[1,2]]":                             "say which with -i",
			"MODEL other.json":                          `holds ["p" "q"], but the inputs are`,
			"MODEL named.json named.json":               "given twice",
			"rows.onnx -i x=other.json":                 "no tensor of that name",
			"rows.onnx x=row.csv":                       "put -i before it",
			"rows.onnx row.csv row.csv":                 "no input is left",
			"rows.onnx flat.npy":                        "but is f32[3]",
			"rows.onnx doubt.csv":                       "(with --csv)",
			"ids.onnx frame.csv":                        "(with --csv)",
			"rows.onnx column.csv":                      "write it as a row",
			"rows.onnx doubles.npy -o out":              "is f64, but the model takes f32: add --cast",
			"ids.onnx doubles.npy --cast -o out":        "0.1, which i64 cannot hold",
			"ids.onnx -i x=half.json":                   "0.5 does not fit i64",
			"ids.onnx [1.5]":                            "1.5 does not fit i64",
			"ids.onnx [1, 2]":                           "put it in quotes",
			"rate.onnx 3000000000":                      "does not fit i32",
			"rate.onnx 16k":                             "nor is it a value",
			"rows.onnx row.csv --dim batch=2":           "batch cannot be 2",
			"rows.onnx row.csv --mean 1":                "--mean is for images",
			"rows.onnx row.csv --labels two.txt -o out": `names 2 classes, not counting empty lines, but output "y"`,
			"rate.onnx 1 --top 1":                       "several classes",
			"rows.onnx row.csv --output out.npy":        "give -o out.npy",
			"rows.onnx pair.png":                        "does not look like an image",
			"dot.onnx pair.png":                         "NCHW or NHWC, so the layout must be given with --layout",
			"open.onnx old.gif":                         "GIF format",
			"open.onnx pair.png --mean 104,117,123":     "--pixel-max 255",
			"open.onnx pair.png --mean 0.1 0.2 0.3":     "put commas",
			"open.onnx pair.png --dim tall=1":           `no input has a size named "tall"`,

			// These come before the model or its inputs are read.
			"absent.onnx -o out/y.npy":  "there is no folder out",
			"absent.onnx -o upload":     "not a folder",
			"brain.onnx -o out":         "bf16",
			"open.onnx -o out.csv":      "f32[batch,3,height,width]",
			"MODEL -o - --format npy":   "choose one with --output",
			"absent.onnx --labels none": "--labels",

			"rows.onnx --max-file-size 20B":                         "--max-file-size raises the limit",
			"open.onnx --max-rank 3":                                "--max-rank raises the limit",
			"open.onnx --max-nodes 1":                               "--max-nodes raises the limit",
			"open.onnx pair.png --dim width=2000 --max-memory 1MiB": "--max-memory raises the limit",
			"open.onnx pair.png --dim width=2000000000":             "--max-memory cannot be higher",
		},
	} {
		for line, report := range mistakes {
			r := kncli(t.Context(), words("run "+line)...)
			if r.status != status || r.stdout != "" || !strings.Contains(r.stderr, report) {
				t.Errorf("%s: got %+v, want status %d and %q", line, r, status, report)
			}
		}
	}
	for _, pattern := range []string{"out*", ".kn*"} {
		if written, _ := filepath.Glob(pattern); len(written) > 0 {
			t.Errorf("failed runs left %v", written)
		}
	}
}

func TestRunWritesEveryFormat(t *testing.T) {
	enterCase(t)
	want := kn.Tensors{casetest.Difference: casetest.Row(4, -3), casetest.Negated: casetest.Row(-5, -7)}
	for _, format := range tensorio.Formats() {
		succeed(t, words(fmt.Sprintf("run MODEL --data DATA -o out --format %s", format))...)
		got, _, err := tensorio.ReadFile(fmt.Sprintf("out/output_1.%s", format))
		if err != nil || got.Cast(dtype.F32).String() != want[casetest.Negated].String() {
			t.Errorf("%s: got %v, %v", format, got, err)
		}
		if !format.HoldsMany() {
			continue
		}
		path := "all." + string(format)
		succeed(t, words("run MODEL --data DATA -o "+path)...)
		all, err := tensorio.ReadAllFile(path)
		for name, value := range all {
			all[name] = value.Cast(dtype.F32)
		}
		if err != nil || fmt.Sprint(all) != fmt.Sprint(want) {
			t.Errorf("%s: got %v, %v", path, all, err)
		}
	}
}

func TestCompletion(t *testing.T) {
	enterDesk(t)
	const noFiles, noSpace, byExtension = "\n:4\n", "\n:6\n", "\n:8\n"
	for line, want := range map[string]string{
		"run ":                          "onnx" + byExtension,
		"run rows.onnx ":                "npy\nnpz\nsafetensors\npb\njson\ncsv\npng\njpg\njpeg" + byExtension,
		"run rows.onnx --backend ":      "cpu\ncuda\nref" + noFiles,
		"run rows.onnx -i ":             "x=" + noSpace,
		"run rows.onnx -i x=r":          "x=row.csv" + noFiles,
		"run rows.onnx -i x=b":          "x=both/" + noSpace,
		"run rows.onnx --output t":      "twice" + noFiles,
		"bench open.onnx --dim ":        "batch=\nheight=\nwidth=" + noSpace,
		"run both/model.onnx --output ": "../difference" + noFiles,
		"run absent.onnx --output ty":   ":4\n",
	} {
		if got := succeed(t, strings.Split("__complete "+line, " ")...); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestVersion(t *testing.T) {
	version = "v9.8.7"
	defer func() { version = "" }()
	if got := succeed(t, "--version"); !strings.HasPrefix(got, "kncli v9.8.7 (go") {
		t.Errorf("got %q", got)
	}
}
