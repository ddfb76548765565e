package tensorio_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/compare"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

// npy returns a file of the given major version.
func npy(version byte, header, elements string) string {
	start := []byte{0x93, 'N', 'U', 'M', 'P', 'Y', version, 0}
	if version == 1 {
		start = binary.LittleEndian.AppendUint16(start, uint16(len(header)))
	} else {
		start = binary.LittleEndian.AppendUint32(start, uint32(len(header)))
	}
	return string(start) + header + elements
}

func header(descr, order, shape string) string {
	return fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", descr, order, shape)
}

func readText(t testing.TB, name, contents string) (*tensor.Tensor, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	got, _, err := tensorio.ReadFile(path)
	return got, err
}

func TestReadNPY(t *testing.T) {
	pair, little := tensor.Of([]int16{1, -2}), "\x01\x00\xfe\xff"
	for name, c := range map[string]struct {
		file string
		want *tensor.Tensor
	}{
		"version 1":      {npy(1, header("<i2", "False", "(2,)"), little), pair},
		"version 2":      {npy(2, header("<i2", "False", "(2,)"), little), pair},
		"version 3":      {npy(3, header("<i2", "False", "(2,)"), little), pair},
		"big-endian":     {npy(1, header(">i2", "False", "(2,)"), "\x00\x01\xff\xfe"), pair},
		"Python 2":       {npy(1, header("<i2", "False", "(2L,)"), little), pair},
		"another writer": {npy(1, `{"shape":( 2, ),"fortran_order":False,"descr":"<i2"}`, little), pair},
		"scalar":         {npy(1, header(">f4", "False", "()"), "\x40\x20\x00\x00"), tensor.Scalar[float32](2.5)},
		"no elements":    {npy(1, header("<f8", "True", "(0, 3)"), ""), tensor.Zeros(dtype.F64, 0, 3)},
		"any byte is true": {
			npy(1, header("|b1", "False", "(3,)"), "\x00\x01\xff"), tensor.Of([]bool{false, true, true}),
		},
		"Fortran order": {
			npy(1, header("|u1", "True", "(2, 3, 2)"), "\x00\x06\x02\x08\x04\x0a\x01\x07\x03\x09\x05\x0b"),
			tensor.Of([]uint8{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 2, 3, 2),
		},
	} {
		got, err := readText(t, "no extension", c.file)
		if err == nil {
			err = compare.Tensors(got, c.want, compare.Tolerance{})
		}
		if err != nil || !got.IsContiguous() {
			t.Errorf("%s: read %v: %v", name, got, err)
		}
	}
}

func TestReadRefuses(t *testing.T) {
	for _, c := range []struct{ name, file, report string }{
		{"a.npy", "", "empty"},
		{"a.npy", "1,2,3\n", `not a .npy file: it starts with "1,2,3\n"`},
		{"a.dat", "1,2,3\n", "end in one of"},
		{"a.pb", "1,2,3\n", "not a valid ONNX tensor"},
		{"a.npy", "PK\x03\x04rest", "zip archive"},
		{"a.pb", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
		{"a.npy", npy(4, header("<f4", "False", "()"), "1234"), "version 4.0"},
		{"a.npy", "\x93NUMPY\x02\x00\xff\xff\xff\xff", "over the limit"},
		{"a.npy", npy(1, header("|O", "False", "()"), ""), "pickled"},
		{"a.npy", npy(1, header("<c8", "False", "()"), ""), "complex"},
		{"a.npy", npy(1, header("<f16", "False", "()"), ""), `"f16" is not supported`},
		{"a.npy", npy(1, "{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': ()}", ""), "records"},
		{"a.npy", npy(1, header("<f4", "False", "(-1,)"), ""), "valid descr, fortran_order or shape"},
		{"a.npy", npy(1, header("<f4", "False", "(2,)"), "1234"), "f32[2] needs 8 bytes, but there are 4"},
		{"a.npy", npy(1, header("<f4", "False", "(100000, 100000, 1000)"), ""), "cut short"},
		{"a.npy", npy(1, header("<f4", "False", "()"), "12345"), "goes on after the 4 bytes"},
		{"a.npy", npy(1, header("<f4", "False", "(4294967296, 4294967296)"), ""), "too large"},
		{"a.npy", npy(1, header("<f4", "False", "(99999999999999999999,)"), ""), "too large"},
	} {
		_, err := readText(t, c.name, c.file)
		if err == nil || !strings.Contains(err.Error(), c.report) || !strings.Contains(err.Error(), c.name) {
			t.Errorf("%q: got %v, want the file's name and %q", c.file, err, c.report)
		}
	}
	if _, _, err := tensorio.ReadFile(filepath.Join(t.TempDir(), "absent.npy")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an absent file gave %v", err)
	}
}

func TestReadRefusesEveryPrefix(t *testing.T) {
	whole := npy(2, header("<i2", "False", "(2,)"), "1234")
	for n := len("\x93NUMPY"); n < len(whole); n++ {
		if _, err := readText(t, "a.npy", whole[:n]); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("the first %d bytes gave %v", n, err)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	matrix := tensor.Of([]float64{0, 1, 2, -3, 100, 0.5}, 2, 3)
	views := []*tensor.Tensor{matrix, matrix.Permute(1, 0), matrix.Index(0, 1), tensor.Scalar(7.0), matrix.Slice(1, 0, 0, 1)}
	for extension, wantName := range map[string]string{".npy": "", ".PB": "scores/0"} {
		path := filepath.Join(t.TempDir(), "t"+extension)
		for _, kind := range dtype.All() {
			if kind == dtype.BF16 && extension == ".npy" {
				continue
			}
			for _, want := range views {
				if kind != want.DType() {
					want = want.Cast(kind)
				}
				if err := tensorio.WriteFile(path, want, "scores/0"); err != nil {
					t.Fatal(err)
				}
				got, name, err := tensorio.ReadFile(path)
				if err != nil || name != wantName || compare.Tensors(got, want, compare.Tolerance{}) != nil {
					t.Errorf("%s: wrote %v, read %q %v, %v", extension, want, name, got, err)
				}
			}
		}
	}
}

func TestWriteNPYPadsItsHeader(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	if err := tensorio.WriteFile(path, tensor.Of([]uint8{7, 8}), ""); err != nil {
		t.Fatal(err)
	}
	want := npy(1, fmt.Sprintf("%-117s\n", "{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }"), "\x07\x08")
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

func TestFailedWriteLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.npy")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	for report, bad := range map[string]*tensor.Tensor{"cannot hold bf16": tensor.Zeros(dtype.BF16, 2), "nil": nil} {
		if err := tensorio.WriteFile(path, bad, ""); err == nil || !strings.Contains(err.Error(), report) {
			t.Errorf("got %v, want %q", err, report)
		}
	}
	entries, _ := os.ReadDir(dir)
	if kept, _ := os.ReadFile(path); string(kept) != "old" || len(entries) != 1 {
		t.Errorf("the file holds %q, and the folder %v", kept, entries)
	}
}

func FuzzReadNPY(f *testing.F) {
	f.Add(npy(1, header("<i2", "False", "(2,)"), "1234"))
	f.Add(npy(2, header(">f2", "True", "(1, 2)"), "1234"))
	f.Fuzz(func(t *testing.T, file string) {
		if got, err := readText(t, "a.npy", file); err == nil && got.Len()*got.DType().Size() > len(file) {
			t.Errorf("%d bytes gave %v", len(file), got)
		}
	})
}
