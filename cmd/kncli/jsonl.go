package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/kn/kn/internal/core/filekind"
)

// maxJSONLine keeps a stream with no line breaks from filling the memory.
const maxJSONLine = 256 << 20

// eachJSONLine decodes each line of r that is not blank into a new T, and visits it as eachLine does.
// Fields that T lacks are ignored.
func eachJSONLine[T any](r io.Reader, visit func(line int, row T) error) error {
	return eachLine(r, func(line int, data []byte) error {
		if data = bytes.TrimSpace(data); len(data) == 0 {
			return nil
		}
		var row T
		if err := decodeJSONLine(data, &row); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
		return visit(line, row)
	})
}

// eachLine visits each line before it reads on. Lines count from 1. It returns visit's error as it is.
func eachLine(r io.Reader, visit func(line int, data []byte) error) error {
	if !isTerminal(r) { // there, looking for a byte order mark would hold up a first line of one letter
		r = filekind.AsUTF8(r)
	}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxJSONLine)
	line := 1
	for ; lines.Scan(); line++ {
		if err := visit(line, lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MiB", line, maxJSONLine>>20)
	}
	return lines.Err()
}

func decodeJSONLine(data []byte, row any) error {
	if !utf8.Valid(data) { // Unmarshal would change the text, and say nothing
		return errors.New("the text is not UTF-8")
	}
	if data[0] != '{' {
		return errors.New(`each line must be a JSON object, such as {"text": "Hello"}`)
	}
	err := json.Unmarshal(data, row)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%q cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	if err != nil {
		return fmt.Errorf("each line must be one whole JSON object: %w", err)
	}
	return nil
}
