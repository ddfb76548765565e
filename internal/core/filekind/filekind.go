// Package filekind tells what a file is from its first bytes, so that a reader can choose a format, or say what it was
// given in place of its own.
package filekind

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Kind is what the start of a file says that it is. It is zero for bytes that say nothing.
type Kind struct {
	// What completes "the file is". It is "" for text that shows no sign of any format, whose Format is "csv".
	What string
	// Format is the usual extension, without its dot, of a kind that kn reads.
	Format string
	Holds  Content
	advice string // for whatever reader
}

// Content is what a file is for, on which each reader has advice of its own.
type Content int

// The sorts of content.
const (
	Image Content = iota + 1
	Table
	Checkpoint // another program's model or weights
)

// signatures are tried in order, and a ? stands for any byte. Each is long enough not to be the header of a table.
var signatures = []struct {
	magic string
	Kind
}{
	{"\x93NUMPY", Kind{What: "a NumPy array", Format: "npy"}},
	{"PK\x03\x04", Kind{What: "a zip archive, such as a .npz file, a workbook or a PyTorch checkpoint",
		Format: "npz", Holds: Checkpoint}},
	{"PK\x05\x06", Kind{What: "an empty zip archive", Format: "npz"}},
	// The first four bytes are a length, which can be like any shorter signature below.
	{"????\x00\x00\x00\x00{", Kind{What: "a safetensors file", Format: "safetensors", Holds: Checkpoint}},
	{"\x89PNG", Kind{What: "a PNG image", Format: "png", Holds: Image}},
	{"\xff\xd8\xff", Kind{What: "a JPEG image", Format: "jpg", Holds: Image}},

	{"version https://git-lfs", Kind{What: "a Git LFS pointer", advice: "fetch the real file with `git lfs pull`"}},
	{"\x1f\x8b", Kind{What: "compressed with gzip", advice: "unpack it first"}},
	{"\x80\x02", pickle}, {"\x80\x03", pickle}, {"\x80\x04", pickle}, {"\x80\x05", pickle},
	{"\x89HDF", Kind{What: "an HDF5 file, such as a Keras model", Holds: Checkpoint}},
	{"GGUF?\x00", Kind{What: "a GGUF file", Holds: Checkpoint}},
	{"??\x00\x00TFL3", Kind{What: "a TensorFlow Lite model", Holds: Checkpoint}},
	{"??\x00\x00ORTM", Kind{What: "in ONNX Runtime's own format", advice: "use the .onnx file from which it was made"}},
	{"MATLAB ?.? MAT", Kind{What: "a MATLAB file", Holds: Checkpoint}},
	{"PAR1\x15", Kind{What: "a Parquet file", Holds: Table}},
	{"\xd0\xcf\x11\xe0", Kind{What: "an Excel workbook", Holds: Table}},
	{"GIF8?a", image("GIF")}, {"RIFF????WEBP", image("WebP")}, {"BM????\x00\x00\x00\x00", image("BMP")},
	{"II*\x00", image("TIFF")}, {"MM\x00*", image("TIFF")},
	{"????ftyphei", image("HEIC")}, {"????ftypmif1", image("HEIF")}, {"????ftypavi", image("AVIF")},
	{"\xff\x0a", image("JPEG XL")}, {"\x00\x00\x00\x0cJXL ", image("JPEG XL")}, {"\x00\x00\x00\x0cjP  ", image("JPEG 2000")},
}

var (
	pickle    = Kind{What: "a Python pickle, which could run code", Holds: Checkpoint}
	svgStart  = regexp.MustCompile(`^\s*(<[?!][^>]*>\s*)*<svg`)
	htmlStart = regexp.MustCompile(`^(?i)\s*<(!doctype html|html|head|body|\?xml)\b`)
	// A word in brackets is more likely a unit or a title above a table.
	jsonStart = regexp.MustCompile(`^(?i)\s*(\{|\[\s*($|[^a-z\s]|true|false|null|nan|inf))`)
)

func image(format string) Kind {
	return Kind{What: "an image in the " + format + " format", Holds: Image}
}

// Empty is the kind of a file with no bytes.
var Empty = Kind{What: "empty"}

// HeadBytes is how much of a file [Peek] looks at.
const HeadBytes = 256

// Peek returns the kind of what r holds, and leaves it unread.
func Peek(r *bufio.Reader) (Kind, error) {
	head, err := r.Peek(HeadBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return Kind{}, err
	}
	for _, s := range signatures {
		if startsWith(head, s.magic) {
			return s.Kind, nil
		}
	}
	switch text, _ := io.ReadAll(AsUTF8(bytes.NewReader(head))); { // the last character may be cut
	case len(text) == 0:
		return Empty, nil
	case bytes.ContainsFunc(text, func(r rune) bool { return r < '\t' }):
		return Kind{}, nil
	case svgStart.Match(text):
		return image("SVG"), nil
	case htmlStart.Match(text):
		return Kind{What: "an HTML or XML page", advice: "a failed download leaves one behind, so fetch the file again"}, nil
	case jsonStart.Match(text):
		return Kind{What: "JSON text", Format: "json"}, nil
	}
	return Kind{Format: "csv"}, nil
}

func startsWith(head []byte, magic string) bool {
	for i, want := range []byte(magic) {
		if i == len(head) || want != '?' && head[i] != want {
			return false
		}
	}
	return true
}

// Refusal says what the file is, and what to do about it.
func (k Kind) Refusal(adviceFor map[Content]string) error {
	if advice := cmp.Or(k.advice, adviceFor[k.Holds]); advice != "" {
		return fmt.Errorf("the file is %s: %s", k.What, advice)
	}
	return errors.New("the file is " + k.What)
}

// AsUTF8 decodes text: it follows a byte order mark and drops it, and passes on other bytes as they are.
func AsUTF8(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }
