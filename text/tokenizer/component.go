package tokenizer

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var errLacking = errors.New("kn has none of this type")

// A component is a normalizer, pre-tokenizer, post-processor or decoder as the file has it.
// Reading its settings may fail, and it keeps the first error.
type component struct {
	Type     string                    `json:"type"`
	Settings map[string]jsontext.Value `json:",embed"`
	err      error
}

func (c *component) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// addAll calls add for c or, if it is a sequence, for each of those in its list.
func (c *component) addAll(sort, list string, add func(*component)) error {
	if c == nil {
		return nil
	}
	queue, patternBytes := []*component{c}, 0
	for count := 1; len(queue) > 0; count++ {
		c, queue = queue[0], queue[1:]
		if c == nil || c.Type == "" {
			return fmt.Errorf("a %s of the tokenizer has no type", sort)
		}
		if patternBytes += len(c.Settings["pattern"]); patternBytes > maxPatternBytes {
			return fmt.Errorf("the patterns of the tokenizer's %ss have more than %d bytes", sort, maxPatternBytes)
		}
		if c.Type == "Sequence" {
			queue = append(required[[]*component](c, list), queue...)
		} else {
			add(c)
		}
		if c.err != nil {
			return fmt.Errorf("the tokenizer's %s %.40q: %w", sort, c.Type, c.err)
		}
		if count+len(queue) > maxComponents {
			return fmt.Errorf("the tokenizer has more than %d %ss", maxComponents, sort)
		}
	}
	return nil
}

func (c *component) has(name string) bool {
	value, ok := c.Settings[name]
	return ok && value.Kind() != 'n'
}

func optional[T any](c *component, name string, otherwise T) T {
	if c.has(name) {
		return required[T](c, name)
	}
	return otherwise
}

func required[T any](c *component, name string) (value T) {
	if !c.has(name) {
		c.fail(fmt.Errorf("it has no %s", name))
	} else if err := json.Unmarshal(c.Settings[name], &value); err != nil {
		c.fail(fmt.Errorf("its %s: %w", name, err))
	}
	return value
}

// character reads a setting that is one character.
func (c *component) character(name string) string {
	text := required[string](c, name)
	if utf8.RuneCountInString(text) != 1 {
		c.fail(fmt.Errorf("its %s is not one character", name))
		return " "
	}
	return text
}
