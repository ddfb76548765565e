package syntax

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// scanner yields words and single marks. After the first error, or the end, the token is empty.
type scanner struct {
	rest  string
	token string
	line  int
	err   error
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func inWord(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '.' || c == '%' || c == '_' || c == '$'
}

func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("line %d: %s", s.line, fmt.Sprintf(format, args...))
	}
	s.rest, s.token = "", ""
}

func (s *scanner) skipSpace() {
	for s.rest != "" {
		switch c := s.rest[0]; {
		case c == '\n':
			s.line++
			fallthrough
		case c == ' ' || c == '\t' || c == '\r':
			s.rest = s.rest[1:]
		case strings.HasPrefix(s.rest, "//"):
			s.skipLine()
		case strings.HasPrefix(s.rest, "/*"):
			comment, rest, closed := strings.Cut(s.rest[2:], "*/")
			if !closed {
				s.fail("a comment is not closed")
			}
			s.line, s.rest = s.line+strings.Count(comment, "\n"), rest
		default:
			return
		}
	}
}

func (s *scanner) skipLine() {
	line, _, _ := strings.Cut(s.rest, "\n")
	s.rest = s.rest[len(line):]
}

// next returns the current token and moves on.
func (s *scanner) next() string {
	current := s.token
	s.skipSpace()
	n := 0
	for n < len(s.rest) {
		if inWord(s.rest[n]) {
			n++
		} else if n > 0 && strings.HasPrefix(s.rest[n:], "::") {
			n += 2
		} else {
			break
		}
	}
	if n == 0 && s.rest != "" {
		n = 1
	}
	s.token, s.rest = s.rest[:n], s.rest[n:]
	return current
}

func (s *scanner) accept(token string) bool {
	if s.token != token {
		return false
	}
	s.next()
	return true
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.fail("expected %q, found %q", token, s.token)
	}
}

func (s *scanner) word() string {
	if s.token == "" || !inWord(s.token[0]) {
		s.fail("expected a name, found %q", s.token)
	}
	return s.next()
}

// count reads a size or an alignment.
func (s *scanner) count() int {
	n, err := strconv.ParseUint(s.token, 0, 27)
	if err != nil {
		s.fail("expected a count, found %q", s.token)
	}
	s.next()
	return int(n)
}

// number reads a literal, with its sign.
func (s *scanner) number() Operand {
	negative := s.accept("-")
	text := s.token
	var o Operand
	var err error
	switch {
	case len(text) == 10 && strings.EqualFold(text[:2], "0f") && !negative:
		o.Kind = Single
		o.Value, err = strconv.ParseUint(text[2:], 16, 32)
	case len(text) == 18 && strings.EqualFold(text[:2], "0d"):
		o.Kind = Double
		o.Value, err = strconv.ParseUint(text[2:], 16, 64)
	case strings.Contains(text, "."):
		var x float64
		x, err = strconv.ParseFloat(text, 64)
		o.Kind, o.Value = Double, math.Float64bits(x)
	default:
		o.Kind = Integer
		o.Value, err = strconv.ParseUint(strings.TrimSuffix(text, "U"), 0, 64)
	}
	if err != nil {
		s.fail("%q is not a number", text)
	}
	s.next()
	if negative && o.Kind == Integer {
		o.Value = -o.Value
	} else if negative {
		o.Value ^= 1 << 63
	}
	return o
}
