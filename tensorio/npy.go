package tensorio

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/limits"
)

// A .npy file is the magic string, two bytes of version, the length of the header, the header, and the elements.
// The header is a Python dict, padded so that the elements are aligned.
const (
	npyMagic     = "\x93NUMPY"
	npyAlignment = 64
	// npyMaxHeader is far above what the longest shape needs. Only record types have longer headers.
	npyMaxHeader = 1 << 20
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
	'O': "pickled Python objects", 'c': "complex numbers", 'U': "text", 'S': "byte strings",
	'M': "dates", 'm': "durations", 'V': "raw records",
}

type npyHeader struct {
	dtype       dtype.Type
	dims        []int
	swapped     bool // the byte order is not this machine's
	columnMajor bool
}

func nativeOrder() byte {
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		return '<'
	}
	return '>'
}

func readNPY(s source) (array.Array, string, error) {
	text, consumed, err := readNPYHeader(s)
	if err != nil {
		return array.Array{}, "", err
	}
	header, err := parseNPYHeader(text)
	if err != nil {
		return array.Array{}, "", err
	}
	a, err := header.readElements(s.Reader, s.size-int64(consumed))
	return a, "", err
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
	version := next(len(npyMagic) + 2)[len(npyMagic):]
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
	t, err := npyType(descr[2])
	if err != nil {
		return npyHeader{}, err
	}
	header := npyHeader{
		dtype:       t,
		swapped:     (descr[1] == "<" || descr[1] == ">") && descr[1][0] != nativeOrder(),
		columnMajor: order[1] == "True",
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
	for t, known := range npyTypes {
		if code == known {
			return t, nil
		}
	}
	if what, ok := npyForeign[code[0]]; ok {
		return 0, fmt.Errorf("the .npy file holds %s (type %.20q): convert it to real numbers with astype", what, code)
	}
	return 0, fmt.Errorf("the .npy element type %.20q is not supported", code)
}

// readElements reads the rest of the file, which is of the given size unless that is negative.
func (h npyHeader) readElements(r *bufio.Reader, remaining int64) (array.Array, error) {
	size, err := array.ByteSize(h.dtype, h.dims)
	if err != nil {
		return array.Array{}, err
	}
	described := array.Array{DType: h.dtype, Dims: h.dims}.Describe()
	cutShort := func(found int64) error {
		return fmt.Errorf("the .npy file is cut short: %s needs %d bytes, but there are %d", described, size, found)
	}
	if remaining >= 0 && remaining < int64(size) {
		return array.Array{}, cutShort(remaining)
	}
	data, err := array.Allocate(size)
	if err != nil {
		return array.Array{}, err
	}
	if n, err := io.ReadFull(r, data); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return array.Array{}, cutShort(int64(n))
	} else if err != nil {
		return array.Array{}, err
	}
	if _, err := r.Peek(1); err == nil {
		return array.Array{}, fmt.Errorf("the .npy file goes on after the %d bytes of %s", size, described)
	}
	return h.arrange(data)
}

// arrange turns the elements as they were stored into a row-major array of this machine.
func (h npyHeader) arrange(data []byte) (array.Array, error) {
	if h.swapped {
		for element := range slices.Chunk(data, h.dtype.Size()) {
			slices.Reverse(element)
		}
	}
	if h.dtype == dtype.Bool {
		// NumPy takes any byte but 0 as true, while kernels rely on 1.
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	if !h.columnMajor {
		return array.Over(h.dtype, data, h.dims...), nil
	}
	reversed := array.Axes(len(h.dims))
	slices.Reverse(reversed)
	return array.Over(h.dtype, data, array.Pick(h.dims, reversed)...).Permute(reversed).Dense()
}

// writeNPY writes version 1.0, whose header has room for every shape.
func writeNPY(w io.Writer, a array.Array, _ string) error {
	code, ok := npyTypes[a.DType]
	if !ok {
		return fmt.Errorf("a .npy file cannot hold %v: use .pb", a.DType)
	}
	order := nativeOrder()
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
	_, err := w.Write(a.Bytes())
	return err
}
