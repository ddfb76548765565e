package tensorio

import (
	"bufio"
	"errors"
	"strings"

	"github.com/kn/kn/internal/core/filekind"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText returns the whole file, with every line ended by \n.
func (s *source) readText() (string, error) {
	if err := s.quota.CheckMemory("the text", s.Size()); err != nil {
		return "", err
	}
	data, err := s.readAll(filekind.AsUTF8(s))
	if err != nil {
		return "", err
	}
	text := string(data)
	if strings.Contains(text, "\x00") {
		return "", errors.New("the file has zero bytes in it, so it is not text in UTF-8: save it as that")
	}
	if strings.Contains(text, "\r") {
		text = lineEnds.Replace(text)
	}
	return text, nil
}

// put reports whether w still works. If not, it keeps the error for its Flush to return.
func put(w *bufio.Writer, texts ...string) bool {
	for _, text := range texts {
		if _, err := w.WriteString(text); err != nil {
			return false
		}
	}
	return true
}
