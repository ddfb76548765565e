package tensorio

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
)

// A safetensors file is the length of the header in 8 bytes, the header, and a buffer of little-endian elements.
// The header is a JSON object that gives each tensor a range of the buffer. The ranges cover the buffer exactly.
const (
	safeLengthBytes = 8
	safeMaxHeader   = 100_000_000
	safeMetadata    = "__metadata__"
)

var safeTypes = map[dtype.Type]string{
	dtype.Bool: "BOOL",
	dtype.I8:   "I8", dtype.I16: "I16", dtype.I32: "I32", dtype.I64: "I64",
	dtype.U8: "U8", dtype.U16: "U16", dtype.U32: "U32", dtype.U64: "U64",
	dtype.F16: "F16", dtype.BF16: "BF16", dtype.F32: "F32", dtype.F64: "F64",
}

// A safeInfo is what the header says of a tensor.
type safeInfo struct {
	Type    string  `json:"dtype"`
	Dims    []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`

	name  string
	dtype dtype.Type
}

func readSafetensors(s *source) ([]entry, error) {
	header, err := readSafeHeader(s)
	if err != nil {
		return nil, err
	}
	infos, err := parseSafeHeader(header)
	if err != nil {
		return nil, fmt.Errorf("the safetensors header is not valid: %w", err)
	}
	slices.SortFunc(infos, func(a, b safeInfo) int { return slices.Compare(a.Offsets, b.Offsets) })
	if err := checkCoverage(infos, s.Size()-safeLengthBytes-int64(len(header))); err != nil {
		return nil, err
	}
	for _, info := range infos {
		if err := s.reserve(info.dtype, info.Dims); err != nil {
			return nil, inTensor(info.name, err)
		}
	}
	entries := make([]entry, len(infos))
	for i, info := range infos {
		a, err := array.New(info.dtype, info.Dims...)
		if err == nil {
			err = readRaw(s, a, littleEndian)
		}
		if err != nil {
			return nil, inTensor(info.name, err)
		}
		entries[i] = entry{info.name, a}
	}
	return entries, nil
}

func readSafeHeader(s *source) ([]byte, error) {
	var length uint64
	if err := binary.Read(s, binary.LittleEndian, &length); err != nil {
		return nil, fmt.Errorf("the safetensors file is cut short in its header: %w", err)
	}
	if length > safeMaxHeader {
		return nil, fmt.Errorf("this is not a safetensors file: its header would take %d bytes", length)
	}
	if int64(length) > s.Size()-safeLengthBytes {
		return nil, fmt.Errorf("the safetensors file is cut short in its header of %d bytes", length)
	}
	if err := s.quota.CheckMemory("the header", int64(length)); err != nil {
		return nil, err
	}
	header := make([]byte, length)
	_, err := io.ReadFull(s, header)
	return header, err
}

// parseSafeHeader goes key by key, because decoding into a map would hide a name that comes twice.
func parseSafeHeader(header []byte) ([]safeInfo, error) {
	if !bytes.HasPrefix(header, []byte("{")) || !utf8.Valid(header) || !json.Valid(header) {
		return nil, errors.New("it is not a JSON object in UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(header))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	var infos []safeInfo
	for seen := map[string]bool{}; decoder.More(); {
		key, err := decoder.Token()
		name, _ := key.(string)
		if err != nil || seen[name] {
			return nil, cmp.Or(err, errNamedTwice(name))
		}
		seen[name] = true
		if name == safeMetadata {
			if decoder.Decode(new(map[string]string)) != nil {
				return nil, errors.New(safeMetadata + " must map names to strings")
			}
			continue
		}
		info := safeInfo{name: name}
		if decoder.Decode(&info) != nil {
			return nil, inTensor(name, errSafeFields)
		}
		if err := info.resolve(); err != nil {
			return nil, inTensor(name, err)
		}
		infos = append(infos, info)
	}
	return infos, nil
}

var errSafeFields = errors.New("it needs a dtype, a shape, and data_offsets with a start and an end")

// resolve finds the element type, and checks that the range has the size of the elements.
func (info *safeInfo) resolve() error {
	if info.Dims == nil || len(info.Offsets) != 2 || info.Offsets[0] < 0 || info.Offsets[1] < info.Offsets[0] {
		return errSafeFields
	}
	var known bool
	if info.dtype, known = typeWithCode(safeTypes, info.Type); !known {
		return fmt.Errorf("the element type %.20q is not supported", info.Type)
	}
	size, err := array.ByteSize(info.dtype, info.Dims)
	if given := info.Offsets[1] - info.Offsets[0]; err == nil && given != int64(size) {
		err = fmt.Errorf("it has %d bytes, but %v%v takes %d", given, info.dtype, info.Dims, size)
	}
	return err
}

// checkCoverage takes the tensors in the order of their ranges.
func checkCoverage(infos []safeInfo, bufferSize int64) error {
	var end int64
	for _, info := range infos {
		if start := info.Offsets[0]; start < end {
			return fmt.Errorf("tensor %.100q overlaps the one before it", info.name)
		} else if start > end {
			return fmt.Errorf("there is a hole of %d bytes before tensor %.100q", start-end, info.name)
		}
		end = info.Offsets[1]
	}
	if end > bufferSize {
		return fmt.Errorf("the safetensors file is cut short: its tensors need %d bytes, but there are %d",
			end, bufferSize)
	} else if end < bufferSize {
		return fmt.Errorf("the safetensors file goes on after the %d bytes of its tensors", end)
	}
	return nil
}

func checkSafetensors(e entry) error {
	if e.name == safeMetadata {
		return errors.New("safetensors reserves that name")
	}
	if e.DType == dtype.String {
		return errors.New("safetensors cannot hold strings: use .npz, .json or .pb")
	}
	return nil
}

func writeSafetensors(w *bufio.Writer, entries []entry) error {
	// With the widest elements first and a padded header, every tensor is aligned for readers that map the file.
	slices.SortStableFunc(entries, func(a, b entry) int { return b.DType.Size() - a.DType.Size() })
	infos, end := map[string]safeInfo{}, int64(0)
	for _, e := range entries {
		start := end
		end += int64(len(e.Bytes()))
		infos[e.name] = safeInfo{Type: safeTypes[e.DType], Dims: append([]int{}, e.Dims...), Offsets: []int64{start, end}}
	}
	header, err := json.Marshal(infos)
	if err != nil {
		return err
	}
	header = append(header, bytes.Repeat([]byte(" "), -len(header)&(safeLengthBytes-1))...)
	if len(header) > safeMaxHeader {
		return fmt.Errorf("a safetensors header cannot take %d bytes", len(header))
	}
	_, err = w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...))
	for _, e := range entries {
		err = cmp.Or(err, writeRaw(w, e.Array))
	}
	return err
}
