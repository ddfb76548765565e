package tensorio

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/tabletext"
)

// A jsonParser reads tensors. Package json cannot: it refuses the bare NaN and Infinity that Python writes.
type jsonParser struct {
	*source
	text string
	at   int
}

func readJSON(s *source) ([]entry, error) {
	text, err := s.readText()
	if err != nil {
		return nil, err
	}
	p := &jsonParser{source: s, text: text}
	entries, err := p.document()
	if err != nil {
		before := text[:p.at]
		column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
		return nil, fmt.Errorf("line %d, column %d: %w", strings.Count(before, "\n")+1, column, err)
	}
	return entries, nil
}

func (p *jsonParser) document() (entries []entry, err error) {
	add := func(name string) error {
		const tensorBytes = 256 // besides its elements, and five bytes of text can ask for it
		p.reserved += tensorBytes
		a, err := p.tensor(p.typeFor(name))
		entries = append(entries, entry{name, a})
		return inTensor(name, err)
	}
	if p.take('{') {
		err = p.items('}', func() error {
			name, err := p.key()
			if err != nil {
				return err
			}
			return add(name)
		})
	} else {
		err = add("")
	}
	if p.skipSpace(); err == nil && p.at < len(p.text) {
		err = fmt.Errorf("%.20q follows the end of the JSON: put all values in one list, as in [1,2]", p.text[p.at:])
	}
	return entries, err
}

// tensor goes over the values twice: for their shape and type, and then to store them.
func (p *jsonParser) tensor(t dtype.Type) (array.Array, error) {
	var seen tabletext.Census
	if p.take('{') {
		return p.emptyTensor(cmp.Or(t, seen.DType()))
	}
	start := p.at
	if t == dtype.String {
		return p.texts()
	}
	dims, err := p.lists(p.numbers(func(n tabletext.Number) error {
		seen.Add(n)
		return nil
	}))
	if err != nil {
		return array.Array{}, err
	}
	a, err := p.allocate(cmp.Or(t, seen.DType()), dims)
	if err != nil {
		return a, err
	}
	p.at = start
	stored := -1
	_, err = p.lists(p.numbers(func(n tabletext.Number) error {
		stored++
		return n.Store(a, stored)
	}))
	return a, err
}

func (p *jsonParser) texts() (array.Array, error) {
	var values []string
	dims, err := p.lists(func() error {
		value, err := p.quoted("a string")
		p.reserved += 2*array.StringBytes + int64(len(value)) // the list grows by copying
		values = append(values, value)
		return cmp.Or(err, p.reserve(dtype.String, nil))
	})
	if err != nil {
		return array.Array{}, err
	}
	return array.OfStrings(values, dims...), nil
}

// emptyTensor reads the rest of {"shape": [0, 3]}, which stands for what lists cannot say.
func (p *jsonParser) emptyTensor(t dtype.Type) (array.Array, error) {
	misplaced := errors.New(`an object stands where a number or a list should, and is not like {"shape":[0,3]}`)
	if key, err := p.key(); err != nil || key != "shape" {
		return array.Array{}, misplaced
	}
	var dims []int
	_, err := p.lists(p.numbers(func(n tabletext.Number) error {
		size, err := strconv.Atoi(n.Text())
		dims = append(dims, size)
		return cmp.Or(err, p.quota.CheckRank(len(dims)))
	}))
	if err != nil || !slices.Contains(dims, 0) || !p.take('}') {
		return array.Array{}, misplaced
	}
	return p.allocate(t, dims)
}

// lists calls item to read each item of nested lists, and returns their shape, which the first list at each depth sets.
func (p *jsonParser) lists(item func() error) (dims []int, err error) {
	const unknown = -1
	rank := unknown
	var value func(depth int) error
	value = func(depth int) error {
		isList := p.take('[')
		if rank == unknown && !isList {
			rank = depth
		}
		switch {
		case !isList && depth == rank:
			return item()
		case !isList:
			return p.unexpected("a list, like those before it")
		case depth == rank:
			return errors.New("a list stands where those before it have a number")
		case depth == len(dims):
			if err := p.quota.CheckRank(depth + 1); err != nil {
				return err
			}
			dims = append(dims, unknown)
		}
		count := 0
		err := p.items(']', func() error {
			count++
			return value(depth + 1)
		})
		if rank == unknown {
			rank = depth + 1
		}
		if dims[depth] == unknown {
			dims[depth] = count
		}
		if err == nil && dims[depth] != count {
			err = fmt.Errorf("this list has %d items, but those before it have %d: pad them to one length",
				count, dims[depth])
		}
		return err
	}
	err = value(0)
	return dims, err
}

func (p *jsonParser) numbers(visit func(tabletext.Number) error) func() error {
	return func() error { return p.number(visit) }
}

// number also takes one in quotes, which is how valid JSON carries NaN, and how many writers protect large integers.
func (p *jsonParser) number(visit func(tabletext.Number) error) error {
	token := p.token()
	text := token
	if len(token) >= 2 && token[0] == '"' && token[len(token)-1] == '"' {
		text = token[1 : len(token)-1]
	}
	n, ok := tabletext.Parse(text)
	switch {
	case token == "null":
		return errors.New("null is not a number: write one, or NaN")
	case !ok:
		return p.unexpected("a number")
	}
	if err := visit(n); err != nil {
		return err
	}
	p.at += len(token)
	return nil
}

// items reads the rest of a list or an object.
func (p *jsonParser) items(closer byte, item func() error) error {
	for first := true; !p.take(closer); first = false {
		if !first && !p.take(',') {
			return p.unexpected(fmt.Sprintf("a comma or %c", closer))
		}
		if p.take(closer) {
			return fmt.Errorf("JSON allows no comma before %c: delete it", closer)
		}
		if err := item(); err != nil {
			return err
		}
	}
	return nil
}

func (p *jsonParser) quoted(what string) (text string, err error) {
	token := p.token()
	if !strings.HasPrefix(token, `"`) || !utf8.ValidString(token) || json.Unmarshal([]byte(token), &text) != nil {
		return "", p.unexpected(what + " in double quotes and UTF-8")
	}
	p.at += len(token)
	return text, nil
}

func (p *jsonParser) key() (string, error) {
	name, err := p.quoted("a name")
	if err == nil && !p.take(':') {
		err = p.unexpected("a colon")
	}
	return name, err
}

// token returns the next string, word or punctuation mark without passing it, or "" at the end.
func (p *jsonParser) token() string {
	p.skipSpace()
	rest := p.text[p.at:]
	if strings.HasPrefix(rest, `"`) {
		for i := 1; i < len(rest); i++ {
			switch rest[i] {
			case '"':
				return rest[:i+1]
			case '\\':
				i++
			}
		}
		return rest
	}
	for i := range len(rest) {
		switch rest[i] {
		case ',', ':', '[', ']', '{', '}', ' ', '\t', '\n':
			return rest[:max(i, 1)]
		}
	}
	return rest
}

func (p *jsonParser) skipSpace() {
	for p.at < len(p.text) && (p.text[p.at] == ' ' || p.text[p.at] == '\t' || p.text[p.at] == '\n') {
		p.at++
	}
}

func (p *jsonParser) take(mark byte) bool {
	if p.skipSpace(); p.at == len(p.text) || p.text[p.at] != mark {
		return false
	}
	p.at++
	return true
}

func (p *jsonParser) unexpected(wanted string) error {
	if token := p.token(); strings.HasPrefix(token, "/") || strings.HasPrefix(token, "#") {
		return errors.New("JSON allows no comments: delete this one")
	} else if token != "" {
		return fmt.Errorf("the JSON has %.40q where it needs %s", token, wanted)
	}
	return fmt.Errorf("the JSON is cut short where it needs %s", wanted)
}

// needsShape reports whether a has no elements and several axes: lists lose the sizes that follow a 0.
func needsShape(a array.Array) bool { return a.Len() == 0 && len(a.Dims) > 1 }

func writeJSON(w *bufio.Writer, entries []entry) error {
	if len(entries) == 1 && entries[0].name == "" && !needsShape(entries[0].Array) {
		writeLists(w, entries[0].Array)
		return w.WriteByte('\n')
	}
	put(w, "{")
	for i, e := range entries {
		if i > 0 {
			put(w, ",\n ")
		}
		name, _ := json.Marshal(e.name) // strings and integers cannot fail
		put(w, string(name), ":")
		if needsShape(e.Array) {
			dims, _ := json.Marshal(e.Dims)
			put(w, `{"shape":`, string(dims), "}")
		} else {
			writeLists(w, e.Array)
		}
	}
	put(w, "}\n")
	return nil
}

func writeLists(w *bufio.Writer, a array.Array) {
	position := 0
	var value func(dims []int)
	value = func(dims []int) {
		if len(dims) == 0 {
			if a.DType == dtype.String {
				quoted, _ := json.Marshal(a.StringAt(position)) // strings cannot fail
				put(w, string(quoted))
			} else if text, finite := tabletext.Format(a.At(position)); finite {
				put(w, text)
			} else {
				put(w, `"`, text, `"`)
			}
			position++
			return
		}
		put(w, "[")
		for i := range dims[0] {
			if i > 0 && !put(w, ",") {
				return
			}
			value(dims[1:])
		}
		put(w, "]")
	}
	value(a.Dims)
}
