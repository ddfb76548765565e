package tensorio_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

const fuzzMemory = 1 << 20

// readAndRewrite returns what a file holds, or nil. That must be within the limits, and survive another round trip.
func readAndRewrite(t *testing.T, file string, format tensorio.Format, options ...tensorio.Option) named {
	options = append(options, tensorio.WithLimits(limits.Set{MemoryBytes: fuzzMemory}))
	first, err := tensorio.ReadAll(strings.NewReader(file), format, options...)
	if err != nil {
		return nil
	}
	total := 0
	for _, value := range first {
		total += value.Len() * value.DType().Size()
	}
	if total > fuzzMemory {
		t.Fatalf("%d bytes passed the limit", total)
	}
	written := encode(t, format, first)
	second, err := tensorio.ReadAll(strings.NewReader(written), format, typesOf(first))
	if err != nil {
		t.Fatalf("%q cannot be read back: %v", written, err)
	}
	wantSame(t, second, first)
	return first
}

func fuzzBinary(f *testing.F, format tensorio.Format, seeds ...string) {
	for _, kind := range typesFor(format) {
		tensors := named{"a/b": tensor.Of([]int8{0, 1, -2, 3, 4, 5}, 2, 3).Cast(kind)}
		if format.HoldsMany() {
			tensors["scalar"], tensors["empty"] = tensor.Scalar(2.5), tensor.Zeros(kind, 0, 2)
		}
		f.Add(encode(f, format, tensors))
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) { readAndRewrite(t, file, format) })
}

func FuzzNPY(f *testing.F) {
	fuzzBinary(f, tensorio.NPY, npy(2, header(">f2", "True", "(1, 2L)"), "1234"), npy(3, header("|O", "False", "()"), ""))
}

func FuzzNPZ(f *testing.F) {
	member := npy(1, header(">i2", "True", "(2, 2)"), "12345678")
	fuzzBinary(f, tensorio.NPZ, archive(f, zip.Deflate, "x.npy", member, "d/", ""), uncheckedArchive(f, member))
}

// uncheckedArchive has no checksum, so that changes to its member are not all refused.
func uncheckedArchive(t testing.TB, member string) string {
	size := uint64(len(member))
	return rawArchive(t, &zip.FileHeader{Name: "x.npy", CompressedSize64: size, UncompressedSize64: size}, member)
}

func FuzzSafetensors(f *testing.F) {
	fuzzBinary(f, tensorio.Safetensors,
		safetensors(`{"__metadata__":{"a":"b"},"\u00e9":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}} `, "ab"))
}

func FuzzPB(f *testing.F) {
	floats, varints := "\x08\x01\x10\x01\x22\x04\x00\x00\x80\x3f", "\x0a\x02\x01\x02\x10\x07\x38\x04\x38\x05"
	fuzzBinary(f, tensorio.PB, floats, varints)
}

// anyType returns every type, and 0 for none, as the choice varies.
func anyType(choice byte) dtype.Type { return append([]dtype.Type{0}, dtype.All()...)[int(choice)%14] }

func FuzzJSON(f *testing.F) {
	for i, seed := range []string{
		`[[1,2.5],[-3e2,NaN]]`, `{"a":[1,0],"\u00e9":true,"e":{"shape":[0,3]}}`, `18446744073709551615`, `[[],[]]`,
		"\ufeff[\r\n\"-Infinity\", 1.0]", inUTF16("[1, 2]"),
	} {
		f.Add(seed, byte(0))
		f.Add(seed, byte(2*i+1))
	}
	f.Fuzz(func(t *testing.T, file string, choice byte) {
		readAndRewrite(t, file, tensorio.JSON, tensorio.WithType(anyType(choice)))
		// Where the standard library finds a vector, we must find the same.
		var want []float64
		if json.Unmarshal([]byte(file), &want) == nil && !strings.Contains(file, "null") && len(file) < fuzzMemory/8 {
			wantSame(t, readAndRewrite(t, file, tensorio.JSON, tensorio.WithType(dtype.F64)), named{"": tensor.Of(want)})
		}
	})
}

func FuzzCSV(f *testing.F) {
	for _, c := range savedTables {
		f.Add(c.text, byte(0), byte(0))
	}
	for i, c := range doubtfulTables {
		f.Add(c.text, byte(i), byte(0))
		f.Add(c.text, byte(0), byte(i))
	}
	pairs := [][]tensorio.Hint{
		{tensorio.Header, tensorio.NoHeader}, {tensorio.Index, tensorio.NoIndex},
		{tensorio.DecimalComma, tensorio.DecimalPoint},
	}
	f.Fuzz(func(t *testing.T, file string, choice, hintDigits byte) {
		var hints []tensorio.Hint
		for _, pair := range pairs {
			if digit := hintDigits % 3; digit > 0 {
				hints = append(hints, pair[digit-1])
			}
			hintDigits /= 3
		}
		got := readAndRewrite(t, file, tensorio.CSV, tensorio.WithType(anyType(choice)), tensorio.WithCSV(hints...))
		if got != nil && len(hints) == 0 && got[""].Dims()[0] < linesOfNumbers(file) {
			t.Errorf("%v has lost some of %d lines of numbers", got[""], linesOfNumbers(file))
		}
		// The number of columns only ever settles a doubt.
		settled := readAndRewrite(t, file, tensorio.CSV, tensorio.WithType(anyType(choice)), tensorio.WithCSV(hints...),
			tensorio.WithColumns(int(choice%4)))
		if got != nil {
			wantSame(t, settled, got)
		}
	})
}

var (
	commonSeparators = regexp.MustCompile(`[,; \t]+`)
	pandasHeader     = regexp.MustCompile(`^0[,; \t]+1([,; \t]+\d+)*$`)
)

// linesOfNumbers counts lines that are plainly data. Quotes and UTF-16 change what a line is, so they count for none.
func linesOfNumbers(file string) (count int) {
	if bytes.ContainsAny([]byte(file), "\"\xff") {
		return 0
	}
	for _, line := range strings.FieldsFunc(file, func(r rune) bool { return r == '\r' || r == '\n' }) {
		plain := true
		for _, cell := range commonSeparators.Split(line, -1) {
			_, err := strconv.ParseFloat(cell, 64)
			plain = plain && err == nil && strings.ContainsAny(cell, "0123456789")
		}
		if plain && (count > 0 || !pandasHeader.MatchString(line)) {
			count++
		}
	}
	return count
}
