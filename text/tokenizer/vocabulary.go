package tokenizer

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A vocabulary is a model's tokens.
type vocabulary struct {
	ids    map[string]int32
	tokens []string  // by id
	scores []float64 // by id, for Unigram
	shared bool      // some tokens have the same id
}

func (v *vocabulary) token(id int32) (string, bool) {
	if int(id) >= len(v.tokens) {
		return "", false
	}
	if token := v.tokens[id]; token != "" {
		return token, true
	}
	empty, ok := v.ids[""]
	return "", ok && empty == id
}

// allowed returns the id of a token, or none if there is no such token or it is banned.
func (v *vocabulary) allowed(token string, banned idSet) int32 {
	if id, ok := v.ids[token]; ok && !banned.has(id) {
		return id
	}
	return none
}

// byteTokens returns the ids of <0x00> to <0xFF>.
func (v *vocabulary) byteTokens() *byteTokens {
	ids := new(byteTokens)
	for b := range ids {
		ids[b] = v.allowed(fmt.Sprintf("<0x%02X>", b), nil)
	}
	return ids
}

type byteTokens [256]int32

// spell reports whether there is a token for each byte of text. There are none without byte fallback.
func (ids *byteTokens) spell(text string, banned idSet) bool {
	for i := range len(text) {
		if ids == nil || ids[text[i]] == none || banned.has(ids[text[i]]) {
			return false
		}
	}
	return true
}

// An idSet has a bit for each id.
type idSet []uint64

func (s idSet) has(id int32) bool { return int(id/64) < len(s) && s[id/64]&(1<<(id%64)) != 0 }

func (s *idSet) add(id int32) {
	*s = append(*s, make([]uint64, max(0, int(id/64)+1-len(*s)))...)
	(*s)[id/64] |= 1 << (id % 64)
}

// A stringList holds many short strings in one piece of memory.
type stringList struct {
	bytes []byte
	ends  []int
}

func (l *stringList) read(d *jsontext.Decoder) error {
	value, err := d.ReadValue()
	if err != nil {
		return err
	}
	if value.Kind() != '"' {
		return errors.New("a token is not a string")
	}
	l.bytes, err = jsontext.AppendUnquote(l.bytes, value)
	l.ends = append(l.ends, len(l.bytes))
	return err
}

// expect reads a bracket or a brace.
func expect(d *jsontext.Decoder, kind jsontext.Kind) error {
	token, err := d.ReadToken()
	if err == nil && token.Kind() != kind {
		return fmt.Errorf("expected %v, and found %v", kind, token.Kind())
	}
	return err
}

// UnmarshalJSONFrom reads an object of ids, or Unigram's list of tokens with their scores.
func (v *vocabulary) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	*v = vocabulary{}
	open, end, read := jsontext.Kind('{'), jsontext.Kind('}'), readID
	if d.PeekKind() == '[' {
		open, end, read = '[', ']', v.readScore
	}
	if err := expect(d, open); err != nil {
		return err
	}
	var list stringList
	var ids []int32
	size := 0
	for d.PeekKind() != end {
		id, err := read(d, &list)
		if err != nil {
			return err
		}
		if id > maxID {
			return fmt.Errorf("the id %d is past the limit of %d", id, maxID)
		}
		ids, size = append(ids, int32(id)), max(size, int(id)+1)
	}
	v.ids, v.tokens = make(map[string]int32, len(ids)), make([]string, size)
	all, start := string(list.bytes), 0
	for i, id := range ids {
		token := all[start:list.ends[i]]
		v.shared = v.shared || v.tokens[id] != ""
		v.ids[token], v.tokens[id], start = id, token, list.ends[i]
	}
	return expect(d, end)
}

func readID(d *jsontext.Decoder, list *stringList) (id uint32, err error) {
	if err := list.read(d); err != nil {
		return 0, err
	}
	err = json.UnmarshalDecode(d, &id)
	return id, err
}

func (v *vocabulary) readScore(d *jsontext.Decoder, list *stringList) (id uint32, err error) {
	if err := expect(d, '['); err != nil {
		return 0, err
	}
	if err := list.read(d); err != nil {
		return 0, err
	}
	value, err := d.ReadValue()
	if err != nil {
		return 0, err
	}
	if value.Kind() != '0' {
		return 0, errors.New("a score is not a number")
	}
	score := parseScore(string(value))
	if math.IsInf(score, 0) || math.IsNaN(score) {
		return 0, errors.New("a score is out of range")
	}
	v.scores = append(v.scores, score)
	return uint32(len(v.scores) - 1), expect(d, ']')
}

// parseScore reads a JSON number as the reference does: its digits as an integer, which is then scaled. That may be
// one bit off the nearest float, and the bit decides between splits of a word that are otherwise equal.
func parseScore(number string) float64 {
	number, negative := strings.CutPrefix(number, "-")
	number, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	whole, fraction, _ := strings.Cut(number, ".")
	written, _ := strconv.ParseInt(exponent, 10, 16) // 0 if there is none, and the limit if it is past that
	power := int(written) + len(whole)
	var digits uint64
	for _, digit := range whole + fraction {
		if digits > (math.MaxUint64-uint64(digit-'0'))/10 {
			break
		}
		digits, power = digits*10+uint64(digit-'0'), power-1
	}
	score := float64(digits) / math.Pow10(max(-power, 0)) * math.Pow10(max(power, 0))
	if negative {
		return -score
	}
	return score
}

// A mergeList has the two tokens of each merge, in order of rank.
type mergeList struct{ stringList }

// UnmarshalJSONFrom reads merges that are pairs, or strings with a space between the two.
func (m *mergeList) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	*m = mergeList{}
	if err := expect(d, '['); err != nil {
		return err
	}
	for d.PeekKind() != ']' {
		read := m.readLine
		if d.PeekKind() == '[' {
			read = m.readPair
		}
		if err := read(d); err != nil {
			return err
		}
	}
	return expect(d, ']')
}

func (m *mergeList) readPair(d *jsontext.Decoder) error {
	if err := expect(d, '['); err != nil {
		return err
	}
	for range 2 {
		if err := m.read(d); err != nil {
			return err
		}
	}
	return expect(d, ']')
}

func (m *mergeList) readLine(d *jsontext.Decoder) error {
	start := len(m.bytes)
	if err := m.read(d); err != nil {
		return err
	}
	line := string(m.bytes[start:])
	m.bytes, m.ends = m.bytes[:start], m.ends[:len(m.ends)-1]
	if strings.HasPrefix(line, "#version") {
		return nil
	}
	left, right, found := strings.Cut(line, " ")
	if !found || strings.Contains(right, " ") {
		return fmt.Errorf("the merge %.40q is not two tokens", line)
	}
	m.bytes = append(append(m.bytes, left...), right...)
	m.ends = append(m.ends, start+len(left), len(m.bytes))
	return nil
}
