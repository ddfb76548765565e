// Package jinja evaluates the dialect of Jinja2 that transformers uses for chat templates. It differs from a general
// template library in three ways: all work is paid for out of a budget, each byte of a string remembers whether it is
// marked, and what it cannot do exactly as Python does is an error.
//
// Parsing turns the source into closures. Both parsing and rendering stop by panicking with a failure, which the
// exported functions turn back into an error.
package jinja

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/kn/kn/limits"
)

// maxSource is the size of the largest template, in bytes. Real ones have up to about 20,000.
const maxSource = 1 << 20

// Raised is the error of a template that calls raise_exception.
type Raised struct{ Message string }

func (e *Raised) Error() string { return e.Message }

// A Template is parsed source. It is safe for concurrent use.
type Template struct{ body *block }

// Parse reads a template.
func Parse(source string) (_ *Template, err error) {
	if len(source) > maxSource {
		return nil, exceeded("it has more than %d bytes", maxSource).error
	}
	if !utf8.ValidString(source) {
		return nil, errors.New("it is not UTF-8")
	}
	p := &parser{}
	defer catch(&err, &p.line)
	p.tokens = lex(source, &p.line)
	return &Template{p.block(nil, endOfSource)}, nil
}

// An Input is what one rendering is given.
type Input struct {
	Variables map[string]any // each is nil, a bool, a Text, or what List or Object returns
	Now       time.Time      // for strftime_now
	Steps     int64          // the budget of time: a step is about one operation on small values
	Bytes     int64          // the budget of memory, for all the strings and lists that are made
}

// List returns a list of variables.
func List(items []any) any { return &sequence{items: items} }

// Object returns a dict with the given keys, in their order.
func Object(keys []string, values ...any) any {
	d := &dict{}
	for i, key := range keys {
		d.put(key, Plain(key), values[i])
	}
	return d
}

// Render runs the template.
func (t *Template) Render(ctx context.Context, input Input) (_ Text, err error) {
	if err := ctx.Err(); err != nil {
		return Text{}, err
	}
	r := &run{ctx: ctx, input: input}
	defer catch(&err, &r.line)
	text, _ := r.capture(func() flow { return r.enter(t.body, nil, nil) })
	return text, nil
}

type failure struct{ error }

func fail(format string, args ...any) failure { return failure{fmt.Errorf(format, args...)} }

// lacking is the failure for valid Jinja that this package does not implement.
func lacking(format string, args ...any) failure {
	return fail("%s: %w", fmt.Sprintf(format, args...), errors.ErrUnsupported)
}

// exceeded is the failure for a template that asks for too much.
func exceeded(format string, args ...any) failure {
	return fail("%w: %s", limits.ErrExceeded, fmt.Sprintf(format, args...))
}

func catch(err *error, line *int) {
	switch stop := recover().(type) {
	case nil:
	case failure:
		*err = fmt.Errorf("line %d: %w", *line, stop.error)
	default:
		panic(stop)
	}
}
