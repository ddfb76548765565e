package textio

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/kn/kn/internal/tabletext"
)

// A jsonParser reads one line. Package json would lose the order of the keys, and refuse the NaN that Python writes.
type jsonParser struct {
	rest  string
	depth int
}

// parseRow visits the members of the object on a line.
func parseRow(line string, visit func(key string, v value)) error {
	p := &jsonParser{rest: line}
	if !p.take('{') {
		return errors.New(`each line must be one JSON object, such as {"x": 1}`)
	}
	return p.end(p.members(visit))
}

func parseValue(text string) (value, error) {
	p := &jsonParser{rest: text}
	v, err := p.value()
	return v, p.end(err)
}

func (p *jsonParser) end(err error) error {
	if p.skipSpace(); err == nil && p.rest != "" {
		return p.expected("the end of the line")
	}
	return err
}

func (p *jsonParser) expected(what string) error {
	if p.rest == "" {
		return fmt.Errorf("it is not valid JSON: the line ends before %s", what)
	}
	return fmt.Errorf("it is not valid JSON: it has %.20q in place of %s", p.rest, what)
}

func (p *jsonParser) skipSpace() {
	for p.rest != "" && (p.rest[0] == ' ' || p.rest[0] == '\t') {
		p.rest = p.rest[1:]
	}
}

func (p *jsonParser) take(mark byte) bool {
	if p.skipSpace(); p.rest == "" || p.rest[0] != mark {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

// sequence reads items with commas between them, up to a closing mark.
func (p *jsonParser) sequence(closing byte, item func() error) error {
	const deepest = 64
	if p.depth++; p.depth > deepest {
		return fmt.Errorf("its lists and objects are over %d deep", deepest)
	}
	for isFirst := true; !p.take(closing); isFirst = false {
		if !isFirst && !p.take(',') {
			return p.expected("a comma or " + string(closing))
		}
		if err := item(); err != nil {
			return err
		}
	}
	p.depth--
	return nil
}

func (p *jsonParser) members(visit func(string, value)) error {
	return p.sequence('}', func() error {
		key, err := p.quoted()
		if err != nil {
			return err
		} else if !p.take(':') {
			return p.expected("a colon")
		}
		v, err := p.value()
		if err == nil {
			visit(key, v)
		}
		return err
	})
}

func (p *jsonParser) quoted() (unquoted string, err error) {
	if p.skipSpace(); !strings.HasPrefix(p.rest, `"`) {
		return "", p.expected("a string")
	}
	isPlain := true
	for i := 1; i < len(p.rest); i++ {
		switch c := p.rest[i]; {
		case c == '\\':
			isPlain = false
			i++
		case c < ' ':
			isPlain = false
		case c == '"':
			if unquoted = p.rest[1:i]; !isPlain && json.Unmarshal([]byte(p.rest[:i+1]), &unquoted) != nil {
				return "", p.expected("a well-formed string")
			}
			p.rest = p.rest[i+1:]
			return unquoted, nil
		}
	}
	p.rest = ""
	return "", p.expected("a closing quote")
}

func (p *jsonParser) value() (v value, err error) {
	p.skipSpace()
	start := p.rest
	switch {
	case strings.HasPrefix(start, `"`):
		v.kind = text
		v.text, err = p.quoted()
	case p.take('['):
		v.kind = list
		err = p.sequence(']', func() error {
			item, err := p.value()
			v.items = append(v.items, item)
			return err
		})
	case p.take('{'):
		v.kind, err = other, p.members(func(string, value) {})
		v.text = start[:len(start)-len(p.rest)]
	default:
		word := start
		if end := strings.IndexAny(start, ",]} \t"); end >= 0 {
			word = start[:end]
		}
		switch n, isNumber := tabletext.Parse(word); {
		case word == "null":
		case word == "true" || word == "false":
			v.kind, v.text = truth, word
		case isNumber && !n.IsBool():
			v.kind, v.text = numberKind(word, n.IsInteger()), n.Text()
		default:
			return v, p.expected("a value")
		}
		p.rest = start[len(word):]
	}
	v.written = start[:len(start)-len(p.rest)]
	return v, err
}
