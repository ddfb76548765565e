package tensorio

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/filekind"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensor"
)

// A source is a whole file, with the rules for reading it and the memory that its contents have taken so far.
type source struct {
	*io.SectionReader
	*settings
	quota    quota.Limits
	reserved int64
}

// read decodes a stream. If that is a regular file, whole gives random access to it, and is otherwise nil.
func read(stream io.Reader, whole *io.SectionReader, format Format, options []Option) (map[string]*tensor.Tensor, error) {
	s, err := newSource(whole, options)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReader(stream)
	seen, err := filekind.Peek(buffered)
	if err != nil {
		return nil, err
	}
	_, isKnown := codecs[Format(seen.Format)]
	switch {
	case format == "" && seen.What == "":
		return nil, fmt.Errorf("neither the name nor the contents tell the format: tensor files end in one of %v", Formats())
	case format == "" && !isKnown, seen == filekind.Empty:
		return nil, seen.Refusal(advice)
	}
	format = cmp.Or(format, Format(seen.Format))
	c, err := format.codec()
	if err != nil {
		return nil, err
	}
	if whole == nil {
		if err := s.hold(buffered); err != nil {
			return nil, err
		}
	}
	if err := s.quota.CheckFile("the file", s.Size()); err != nil {
		return nil, err
	}
	entries, err := c.read(s)
	// A valid .pb or .csv file can start like anything, so a signature only ever explains a failure.
	switch {
	case err == nil:
		return byName(entries)
	case seen.What == "" || Format(seen.Format) == format:
		return nil, err
	case isKnown:
		return nil, fmt.Errorf("this is not a .%s file, but %s: name it .%s", format, seen.What, seen.Format)
	}
	return nil, seen.Refusal(advice)
}

// advice is for files that hold no tensors which can be read.
var advice = map[filekind.Content]string{
	filekind.Image:      "read it as an image",
	filekind.Table:      "save the table as CSV",
	filekind.Checkpoint: "save its tensors as .npz or .safetensors",
}

func newSource(whole *io.SectionReader, options []Option) (*source, error) {
	settings, err := newSettings(options)
	if err != nil {
		return nil, err
	}
	valid, err := quota.New(settings.limits)
	return &source{SectionReader: whole, settings: settings, quota: valid}, err
}

func byName(entries []entry) (map[string]*tensor.Tensor, error) {
	tensors := make(map[string]*tensor.Tensor, len(entries))
	for _, e := range entries {
		if tensors[e.name] != nil {
			return nil, errNamedTwice(e.name)
		}
		tensors[e.name] = (*tensor.Tensor)(array.Wrap(e.Array, nil))
	}
	return tensors, nil
}

func errNamedTwice(name string) error { return fmt.Errorf("the name %.100q comes twice", name) }

// hold makes a file of a stream, so that the sizes in its headers can be checked against what really came.
func (s *source) hold(stream io.Reader) error {
	data, err := s.readAll(io.LimitReader(stream, min(s.quota.Set().FileBytes, quota.MaxElements)+1))
	s.SectionReader = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	return err
}

// readAll reads data of unknown length within the limit on memory.
func (s *source) readAll(r io.Reader) ([]byte, error) {
	// Collecting, joining and decoding each make a copy, and an endless stream must not fill the machine.
	const copies = 4
	room := min(s.quota.Set().MemoryBytes, limits.Defaults().MemoryBytes/copies)
	data, err := io.ReadAll(io.LimitReader(r, room+1))
	if err == nil && int64(len(data)) > room {
		err = &quota.Excess{What: "the data", Field: "MemoryBytes", Amount: int64(len(data)), Limit: room}
	}
	return data, err
}

// reserve counts an array against the limits, before it is allocated.
func (s *source) reserve(t dtype.Type, dims []int) error {
	if err := s.quota.CheckRank(len(dims)); err != nil {
		return err
	}
	size, err := array.ByteSize(t, dims)
	if err != nil {
		return err
	}
	s.reserved += int64(size)
	return s.quota.CheckMemory("the decoded file", s.reserved)
}

// allocate returns a zeroed array, if the limits allow it.
func (s *source) allocate(t dtype.Type, dims []int) (array.Array, error) {
	if err := s.reserve(t, dims); err != nil {
		return array.Array{}, err
	}
	return array.New(t, dims...)
}
