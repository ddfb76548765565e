// Package printable makes text from a file safe to show.
package printable

import (
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Text quotes text if it would otherwise break a line, drive a terminal, or not be UTF-8.
func Text(text string) string {
	if quoted := strconv.Quote(text); quoted[1:len(quoted)-1] != text {
		return quoted
	}
	return text
}

// Line escapes what [Text] would quote for, but leaves quotes and backslashes alone. It suits a message, in which
// most names are quoted already.
func Line(text string) string {
	var line []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsPrint(r) && r != utf8.RuneError {
			line = append(line, text[:size]...)
		} else {
			quoted := strconv.Quote(text[:size])
			line = append(line, quoted[1:len(quoted)-1]...)
		}
		text = text[size:]
	}
	return string(line)
}

// Cells returns the columns that a character takes in a monospaced font.
func Cells(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}
