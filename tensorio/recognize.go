package tensorio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// headBytes is how much of a file [recognize] needs.
const headBytes = 256

// A kind is what the start of a file says that it is.
type kind struct {
	what   string
	format Format // "" if it cannot be read
	advice string
}

const saveIt = "save its tensors as .npz or .safetensors"

var signatures = []struct {
	offset int
	magic  string
	kind
}{
	{0, npyMagic, kind{what: "a NumPy array", format: NPY}},
	{0, "PK\x03\x04", kind{what: "a zip archive, such as a .npz file, a workbook or a PyTorch checkpoint", format: NPZ}},
	{0, "PK\x05\x06", kind{what: "an empty zip archive", format: NPZ}},
	{4, "\x00\x00\x00\x00{", kind{what: "a safetensors file", format: Safetensors}},
	{0, "version https://git-lfs", kind{what: "a Git LFS pointer", advice: "fetch the real file with `git lfs pull`"}},
	{0, "\x1f\x8b", kind{what: "compressed with gzip", advice: "unpack it first"}},
	{0, "\x80\x02", pickle}, {0, "\x80\x03", pickle}, {0, "\x80\x04", pickle}, {0, "\x80\x05", pickle},
	{0, "\x89HDF", kind{what: "an HDF5 file", advice: saveIt}},
	{0, "MATLAB", kind{what: "a MATLAB file", advice: saveIt}},
	{0, "PAR1", kind{what: "a Parquet file", advice: saveAsCSV}},
	{0, "\xd0\xcf\x11\xe0", kind{what: "an Excel workbook", advice: saveAsCSV}},
	{0, "\x89PNG", kind{what: "a PNG image", advice: readAsImage}},
	{0, "\xff\xd8\xff", kind{what: "a JPEG image", advice: readAsImage}},
}

const (
	saveAsCSV   = "save the table as CSV"
	readAsImage = "read it as an image"
)

var (
	pickle    = kind{what: "a Python pickle, which could run code", advice: saveIt}
	htmlStart = regexp.MustCompile(`^(?i)\s*<(!doctype html|html|head|body|\?xml)`)
	jsonStart = regexp.MustCompile(`^\s*(\[\s*([\[\]\d"-]|true|false|NaN|Infinity)|\{\s*["}])`)
)

// recognize returns the zero kind for a file that it does not know.
func recognize(head []byte) kind {
	for _, s := range signatures {
		if len(head) > s.offset && strings.HasPrefix(string(head[s.offset:]), s.magic) {
			return s.kind
		}
	}
	head, _ = io.ReadAll(asUTF8(bytes.NewReader(head))) // the last character may be cut
	switch {
	case len(head) == 0:
		return kind{what: "empty"}
	case htmlStart.Match(head):
		return kind{what: "an HTML or XML page", advice: "a failed download leaves one behind, so fetch the file again"}
	case jsonStart.Match(head):
		return kind{what: "JSON text", format: JSON}
	}
	return kind{}
}

// refusal says why a file of this kind cannot be read in the wanted format, which may be "".
func (k kind) refusal(wanted Format) error {
	switch {
	case k.what == "":
		return fmt.Errorf("neither the name nor the contents tell the format: tensor files end in one of %v", Formats())
	case k.format != "":
		return fmt.Errorf("this is not a .%s file, but %s: name it .%s", wanted, k.what, k.format)
	case k.advice == "":
		return errors.New("the file is " + k.what)
	}
	return fmt.Errorf("the file is %s: %s", k.what, k.advice)
}
