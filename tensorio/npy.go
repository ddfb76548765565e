package tensorio

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/limits"
)

// A .npy file is the magic string, two bytes of version, the length of the header, the header, and the elements.
// The header is a Python dict, padded so that the elements are aligned.
const (
	npyMagic     = "\x93NUMPY"
	npyAlignment = 64
	// npyMaxHeader is far above what the longest shape needs. Only record types have longer headers.
	npyMaxHeader = 16 << 10
)

// npyTypes holds NumPy's code for each type, without the byte order. NumPy has no bf16.
var npyTypes = map[dtype.Type]string{
	dtype.Bool: "b1",
	dtype.I8:   "i1", dtype.I16: "i2", dtype.I32: "i4", dtype.I64: "i8",
	dtype.U8: "u1", dtype.U16: "u2", dtype.U32: "u4", dtype.U64: "u8",
	dtype.F16: "f2", dtype.F32: "f4", dtype.F64: "f8",
}

// npyForeign names what the kinds that we refuse hold.
var npyForeign = map[byte]string{
	'c': "complex numbers", 'S': "byte strings", 'M': "dates", 'm': "durations", 'V': "raw records",
}

type npyHeader struct {
	dtype       dtype.Type
	dims        []int
	order       byte
	columnMajor bool
	isText      bool // whether the last of dims is the characters of each string, which are i32
}

func readNPY(s *source) ([]entry, error) {
	header, err := s.admitNPY(s, s.Size())
	if err != nil {
		return nil, err
	}
	a, err := header.readElements(s)
	return []entry{{"", a}}, err
}

// admitNPY reads the header of a file of the given size, and holds it to that size and to the limits.
func (s *source) admitNPY(r io.Reader, fileSize int64) (npyHeader, error) {
	text, consumed, err := readNPYHeader(r)
	if err != nil {
		return npyHeader{}, err
	}
	h, err := parseNPYHeader(text)
	if err != nil {
		return h, err
	}
	size, err := array.ByteSize(h.dtype, h.dims)
	described := array.Array{DType: h.dtype, Dims: h.dims}.Describe()
	switch found := fileSize - int64(consumed); {
	case err != nil:
	case found < int64(size):
		err = fmt.Errorf("the .npy file is cut short: %s needs %d bytes, but there are %d", described, size, found)
	case found > int64(size):
		err = fmt.Errorf("the .npy file goes on after the %d bytes of %s", size, described)
	case h.isText: // its characters are held beside the strings for a moment
		s.reserved += int64(size) + int64(array.Count(h.dims[:len(h.dims)-1]))*array.StringBytes
		err = s.reserve(h.dtype, h.dims)
	case h.columnMajor: // its elements are held in both orders for a moment
		err = cmp.Or(s.reserve(h.dtype, h.dims), array.CheckMemory(2*size))
	default:
		err = s.reserve(h.dtype, h.dims)
	}
	return h, err
}

func readNPYHeader(r io.Reader) (text string, consumed int, err error) {
	next := func(n int) []byte {
		field := make([]byte, n)
		if err == nil {
			_, err = io.ReadFull(r, field)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("the .npy file is cut short in its header")
		}
		consumed += n
		return field
	}
	if start := next(len(npyMagic)); err == nil && string(start) != npyMagic {
		return "", 0, fmt.Errorf("this is not a .npy file: it starts with %q", start)
	}
	version := next(2)
	var length uint32
	switch [2]byte(version) {
	case [2]byte{1, 0}:
		length = uint32(binary.LittleEndian.Uint16(next(2)))
	case [2]byte{2, 0}, [2]byte{3, 0}:
		length = binary.LittleEndian.Uint32(next(4))
	default:
		if err == nil {
			err = fmt.Errorf("version %d.%d of the .npy format is unknown", version[0], version[1])
		}
	}
	if err != nil {
		return "", 0, err
	}
	if length > npyMaxHeader {
		return "", 0, fmt.Errorf("the .npy header of %d bytes is over the limit of %d", length, npyMaxHeader)
	}
	text = string(next(int(length)))
	return text, consumed, err
}

var (
	npyRecords = regexp.MustCompile(`['"]descr['"]\s*:\s*[\[(]`)
	npyDescr   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]+)['"]`)
	npyOrder   = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)\b`)
	// Python 2 wrote an L after long integers.
	npyShape = regexp.MustCompile(`['"]shape['"]\s*:\s*\(\s*((?:\d+L?\s*,\s*)*(?:\d+L?\s*)?)\)`)
	digits   = regexp.MustCompile(`\d+`)
)

func parseNPYHeader(text string) (npyHeader, error) {
	if npyRecords.MatchString(text) {
		return npyHeader{}, errors.New("the .npy file holds records with fields, not plain numbers: save one field")
	}
	descr, order := npyDescr.FindStringSubmatch(text), npyOrder.FindStringSubmatch(text)
	sizes := npyShape.FindStringSubmatch(text)
	if descr == nil || order == nil || sizes == nil {
		return npyHeader{}, fmt.Errorf("the .npy header lacks a valid descr, fortran_order or shape: %.200q",
			strings.TrimSpace(text))
	}
	code := descr[2]
	characters, isText := strings.CutPrefix(code, "U")
	if isText {
		code, sizes[1] = "i4", sizes[1]+","+cmp.Or(digits.FindString(characters), "0")
	}
	t, err := npyType(code)
	if err != nil {
		return npyHeader{}, err
	}
	header := npyHeader{dtype: t, order: nativeOrder(), columnMajor: order[1] == "True", isText: isText}
	if descr[1] == "<" || descr[1] == ">" {
		header.order = descr[1][0]
	}
	for _, size := range digits.FindAllString(sizes[1], -1) {
		n, err := strconv.Atoi(size)
		if err != nil {
			return npyHeader{}, fmt.Errorf("the size %.40s is %w", size, limits.ErrExceeded)
		}
		header.dims = append(header.dims, n)
	}
	return header, nil
}

func npyType(code string) (dtype.Type, error) {
	if t, ok := typeWithCode(npyTypes, code); ok {
		return t, nil
	}
	if code[0] == 'O' {
		return 0, errors.New("the .npy file holds pickled Python objects, which could run code: " +
			"save an array of numbers with rows of one length, or of text with astype(str)")
	}
	if what, ok := npyForeign[code[0]]; ok {
		return 0, fmt.Errorf("the .npy file holds %s (type %.20q): convert it to real numbers with astype", what, code)
	}
	return 0, fmt.Errorf("the .npy element type %.20q is not supported", code)
}

// readElements returns a row-major array of the elements that follow the header.
func (h npyHeader) readElements(r io.Reader) (array.Array, error) {
	axes := array.Axes(len(h.dims))
	if h.columnMajor && h.isText {
		slices.Reverse(axes[:len(axes)-1])
	} else if h.columnMajor {
		slices.Reverse(axes)
	}
	stored, err := array.New(h.dtype, array.Pick(h.dims, axes)...)
	if err == nil {
		err = readRaw(r, stored, h.order)
	}
	if err != nil {
		return array.Array{}, err
	}
	if h.isText {
		return fromCharacters(stored.Permute(axes))
	}
	return stored.Permute(axes).Dense()
}

func checkNPY(e entry) error {
	if e.DType == dtype.String {
		return checkCharacters(e)
	}
	if _, ok := npyTypes[e.DType]; !ok {
		return fmt.Errorf("NumPy's files cannot hold %v: use .safetensors or .pb", e.DType)
	}
	return nil
}

func writeNPY(w *bufio.Writer, entries []entry) error { return encodeNPY(w, entries[0].Array) }

// encodeNPY writes version 1.0, whose header has room for every shape.
func encodeNPY(w io.Writer, a array.Array) error {
	order, code, write := littleEndian, npyTypes[a.DType], writeRaw
	if a.DType == dtype.String {
		code, write = fmt.Sprint("U", longestString(a)), writeCharacters
	}
	if a.DType.Size() == 1 {
		order = '|'
	}
	sizes := make([]string, len(a.Dims))
	for i, n := range a.Dims {
		sizes[i] = strconv.Itoa(n)
	}
	tuple := strings.Join(sizes, ", ")
	if len(sizes) == 1 {
		tuple += ","
	}
	text := fmt.Sprintf("{'descr': '%c%s', 'fortran_order': False, 'shape': (%s), }", order, code, tuple)

	start := append([]byte(npyMagic), 1, 0)
	unpadded := len(start) + 2 + len(text) + 1
	text += strings.Repeat(" ", -unpadded&(npyAlignment-1)) + "\n"
	start = binary.LittleEndian.AppendUint16(start, uint16(len(text)))
	if _, err := w.Write(append(start, text...)); err != nil {
		return err
	}
	return write(w, a)
}
