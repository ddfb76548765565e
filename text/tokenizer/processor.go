package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxSpecialTokens = 1024 // that are put around a text
	maxCopies        = 4    // of the texts, in a template
)

// A part is the tokens of one text, or special tokens, on their way to an Encoding.
type part struct {
	ids     []int
	typeID  int
	text    string
	offsets []Span    // nil for special tokens
	margins []margins // if offsets are to be trimmed
}

// cut keeps the first n tokens, and returns how many it has dropped.
func (p *part) cut(n int) int {
	dropped := max(len(p.ids)-n, 0)
	p.ids = p.ids[:len(p.ids)-dropped]
	p.offsets, p.margins = p.offsets[:min(n, len(p.offsets))], p.margins[:min(n, len(p.margins))]
	return dropped
}

// A processor puts special tokens among the parts, if asked to, and sets their types or trims their offsets.
type processor func(parts []part, addSpecial bool) []part

func (t *Tokenizer) addProcessor(c *component) {
	add := func(p processor) { t.processors = append(t.processors, p) }
	if c.Type == "ByteLevel" || c.Type == "RobertaProcessing" {
		if required[bool](c, "trim_offsets") {
			t.trimsOffsets = true
			add(trimOffsets(required[bool](c, "add_prefix_space")))
		}
	}
	switch c.Type {
	case "ByteLevel":
		return
	case "BertProcessing":
		cls, sep := c.namedID("cls"), c.namedID("sep")
		add(template([]slot{{ids: cls}, {text: 1}, {ids: sep}}, []slot{{text: 2, typeID: 1}, {ids: sep, typeID: 1}}))
	case "RobertaProcessing":
		cls, sep := c.namedID("cls"), c.namedID("sep")
		add(template([]slot{{ids: cls}, {text: 1}, {ids: sep}}, []slot{{ids: sep}, {text: 2}, {ids: sep}}))
	case "TemplateProcessing":
		add(templates(c.slots("single", 1), c.slots("pair", 2)))
	default:
		c.fail(errLacking)
	}
	if t.hasTemplate {
		c.fail(errors.New("kn takes only one post-processor that adds tokens"))
	}
	t.hasTemplate = true
}

// countSpecialTokens finds how many tokens the processors add, by trying them on empty texts.
func (t *Tokenizer) countSpecialTokens() error {
	for i := range t.specialTokens {
		parts := make([]part, i+1)
		for _, process := range t.processors {
			parts = process(parts, true)
		}
		for _, p := range parts {
			if t.specialTokens[i] += len(p.ids); t.specialTokens[i] > maxSpecialTokens {
				return fmt.Errorf("it adds more than %d tokens", maxSpecialTokens)
			}
			if slices.ContainsFunc(p.ids, func(id int) bool { return id < 0 || id > maxID }) {
				return fmt.Errorf("it adds an id that is not from 0 to %d", maxID)
			}
		}
	}
	return nil
}

// namedID reads a setting such as ["[CLS]", 101].
func (c *component) namedID(name string) []int {
	id := 0
	if err := json.Unmarshal(required[[2]jsontext.Value](c, name)[1], &id); err != nil {
		c.fail(fmt.Errorf("its %s: %w", name, err))
	}
	return []int{id}
}

// A slot of a template is the first or the second text, or special tokens if text is 0.
type slot struct {
	text   int
	ids    []int
	typeID int
}

// slots reads the template for so many texts.
func (c *component) slots(name string, texts int) (slots []slot) {
	type entry struct {
		ID     string `json:"id"`
		TypeID uint16 `json:"type_id"`
	}
	special := required[map[string]struct {
		IDs []int `json:"ids"`
	}](c, "special_tokens")
	copies := 0
	for _, item := range required[[]struct{ Sequence, SpecialToken *entry }](c, name) {
		switch s := item.SpecialToken; {
		case s != nil:
			token, ok := special[s.ID]
			if !ok {
				c.fail(fmt.Errorf("its special_tokens lack %.40q", s.ID))
			}
			slots = append(slots, slot{ids: token.IDs, typeID: int(s.TypeID)})
		case item.Sequence != nil && slices.Contains([]string{"A", "B"}[:texts], item.Sequence.ID):
			slots = append(slots, slot{text: int(item.Sequence.ID[0]-'A') + 1, typeID: int(item.Sequence.TypeID)})
			copies++
		default:
			c.fail(fmt.Errorf("an item of its %s is neither a special token nor one of the texts", name))
		}
	}
	if copies > maxCopies || len(slots) > maxSpecialTokens {
		c.fail(fmt.Errorf("its %s has more than %d texts or %d items", name, maxCopies, maxSpecialTokens))
	}
	return slots
}

// template returns the processor whose template for a pair is that for one text, and more.
func template(single, more []slot) processor { return templates(single, slices.Concat(single, more)) }

func templates(single, pair []slot) processor {
	return func(texts []part, addSpecial bool) []part {
		slots := single
		if len(texts) == 2 {
			slots = pair
		}
		parts := make([]part, 0, len(slots))
		for _, s := range slots {
			if s.text > 0 {
				p := texts[s.text-1]
				p.typeID = s.typeID
				parts = append(parts, p)
			} else if addSpecial {
				parts = append(parts, part{ids: s.ids, typeID: s.typeID})
			}
		}
		return parts
	}
}

// margins counts the spaces at the two ends of a token.
type margins struct{ left, right int32 }

func marginsOf(spelling string) (m margins) {
	inside := false
	for _, r := range spelling {
		if r != letterOfByte[' '] && !unicode.IsSpace(r) {
			inside, m.right = true, 0
			continue
		}
		if m.right++; !inside {
			m.left++
		}
	}
	return m
}

// trimOffsets leaves the margins out of the offsets, but for a first space that the pre-tokenizer may have added.
func trimOffsets(addsPrefixSpace bool) processor {
	return func(parts []part, _ bool) []part {
		for i := range parts {
			p := &parts[i]
			p.offsets = slices.Clone(p.offsets) // a template may have the text twice
			for j, m := range p.margins {
				s := &p.offsets[j]
				if addsPrefixSpace && m.left == 1 && (j == 0 || s.Start == 0) {
					m.left = 0
				}
				for ; m.left > 0 && s.Start < s.End; m.left-- {
					_, size := utf8.DecodeRuneInString(p.text[s.Start:])
					s.Start += size
				}
				end := s.End
				for ; m.right > 0 && end > 0; m.right-- {
					_, size := utf8.DecodeLastRuneInString(p.text[:end])
					end -= size
				}
				if m.right == 0 {
					s.End = max(end, s.Start)
				}
			}
		}
		return parts
	}
}
