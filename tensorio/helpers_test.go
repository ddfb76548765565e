package tensorio_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

type named = map[string]*tensor.Tensor

var nan = math.Float64frombits(0x7ff8 << 48)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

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

func safetensors(header, buffer string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + buffer
}

func archive(t testing.TB, method uint16, namesAndContents ...string) string {
	var file strings.Builder
	w := zip.NewWriter(&file)
	for pair := range slices.Chunk(namesAndContents, 2) {
		member, err := w.CreateHeader(&zip.FileHeader{Name: pair[0], Method: method})
		must(t, err)
		_, err = io.WriteString(member, pair[1])
		must(t, err)
	}
	must(t, w.Close())
	return file.String()
}

// rawArchive has one member, whose header may lie.
func rawArchive(t testing.TB, header *zip.FileHeader, stored string) string {
	var file strings.Builder
	w := zip.NewWriter(&file)
	member, err := w.CreateRaw(header)
	must(t, err)
	_, err = io.WriteString(member, stored)
	must(t, err)
	must(t, w.Close())
	return file.String()
}

func inUTF16(text string) string { return utf16With(binary.LittleEndian, text) }

func utf16With(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func save(t testing.TB, name, contents string) (path string) {
	path = filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func encode(t testing.TB, format tensorio.Format, tensors named) string {
	t.Helper()
	var file strings.Builder
	must(t, tensorio.WriteAll(&file, format, tensors))
	return file.String()
}

func typesFor(format tensorio.Format) []dtype.Type {
	return slices.DeleteFunc(dtype.All(), func(t dtype.Type) bool {
		return t == dtype.BF16 && (format == tensorio.NPY || format == tensorio.NPZ)
	})
}

func typesOf(tensors named) tensorio.Option {
	types := map[string]dtype.Type{}
	for name, value := range tensors {
		types[name] = value.DType()
	}
	return tensorio.WithTypes(types)
}

// same compares bits, so that it tells 0 from -0.
func same(got, want *tensor.Tensor) bool {
	g, gotErr := (*array.Handle)(got).Unwrap()
	w, wantErr := (*array.Handle)(want.Clone()).Unwrap()
	return gotErr == nil && wantErr == nil && g.IsDense() && g.Describe() == w.Describe() &&
		bytes.Equal(g.Bytes(), w.Bytes())
}

func wantSame(t testing.TB, got, want named) {
	t.Helper()
	if !maps.EqualFunc(got, want, same) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func wantError(t testing.TB, input string, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("%.200q: got the error %v, want one with %q", input, err, word)
			return
		}
	}
}
