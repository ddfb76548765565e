package pattern

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/kn/kn/text/tokenizer/internal/chars"
)

// bareWord is \w outside brackets, where Oniguruma counts Latin-1's superscripts and fractions too.
var bareWord = sync.OnceValue(func() *chars.Set {
	return chars.NewSet(chars.Property("word")...).Or(chars.Between('²', '³', '¹', '¹', '¼', '¾'))
})

var aliases = map[string]string{
	"alpha": "alphabetic", "upper": "uppercase", "lower": "lowercase", "digit": "nd", "cntrl": "cc", "punct": "p",
	"letter": "l", "mark": "m", "number": "n", "punctuation": "p", "symbol": "s", "separator": "z", "other": "c",
	"uppercaseletter": "lu", "lowercaseletter": "ll", "titlecaseletter": "lt", "modifierletter": "lm",
	"otherletter": "lo", "nonspacingmark": "mn", "decimalnumber": "nd", "control": "cc", "format": "cf",
}

func (p *parser) property(name string) *chars.Set {
	key := strings.NewReplacer(" ", "", "_", "", "-", "").Replace(strings.ToLower(name))
	switch key = cmp.Or(aliases[key], key); key {
	case "space", "whitespace":
		return chars.Space
	case "alnum":
		return p.property("alpha").Or(p.property("digit"))
	case "blank":
		return p.property("zs").Or(chars.One('\t'))
	case "ascii":
		return chars.Between(0, unicode.MaxASCII)
	case "xdigit":
		return chars.Between('0', '9', 'A', 'F', 'a', 'f')
	}
	if p.properties[key] == nil {
		ranges := chars.Property(key)
		if ranges == nil {
			p.fail("kn lacks the class of characters %q", name)
		}
		p.properties[key] = chars.NewSet(ranges...)
	}
	return p.properties[key]
}

var (
	shorthands   = map[string]string{"s": "space", "d": "digit", "w": "word", "h": "xdigit"}
	namedEscape  = regexp.MustCompile(`^\\(?:([sdwhSDWH])|([pP])\{(\^?)([\w -]*)\})`)
	posixBracket = regexp.MustCompile(`^\[:(\^?)([a-z]+):\]`)
	numberEscape = regexp.MustCompile(`^(?:x\{([[:xdigit:]]{1,6})\}|u([[:xdigit:]]{4})|x([0-7][[:xdigit:]]))`)
)

// namedSet reads a set such as \s or \p{L}, if one comes next.
func (p *parser) namedSet(inBrackets bool) *chars.Set {
	var name string
	var negated, posix bool
	if m := namedEscape.FindStringSubmatch(p.rest); m != nil {
		p.eat(m[0])
		name = cmp.Or(shorthands[strings.ToLower(m[1])], m[4])
		negated = unicode.IsUpper(rune(m[0][1])) != (m[3] != "")
	} else if m := posixBracket.FindStringSubmatch(p.rest); m != nil && inBrackets {
		p.eat(m[0])
		name, negated, posix = m[2], m[1] != "", true
	} else {
		return nil
	}
	set := p.property(name)
	switch {
	case strings.EqualFold(name, "word") && !inBrackets:
		set = bareWord()
	case name == "punct" && posix:
		set = set.Or(p.property("symbol"))
	}
	if negated {
		return set.Not()
	}
	return set
}

// literal reads one character, which may be escaped.
func (p *parser) literal() rune {
	if !p.eat(`\`) {
		return p.next()
	}
	if m := numberEscape.FindStringSubmatch(p.rest); m != nil {
		p.eat(m[0])
		code, _ := strconv.ParseInt(m[1]+m[2]+m[3], 16, 32)
		if !utf8.ValidRune(rune(code)) {
			p.fail(`\%s is not a character`, m[0])
		}
		return rune(code)
	}
	r := p.next()
	if i := strings.IndexRune("tnrfvae", r); i >= 0 {
		return rune("\t\n\r\f\v\a\x1b"[i])
	}
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		p.fail(`kn lacks the escape \%c`, r)
	}
	return r
}

// class reads what follows an opening bracket.
func (p *parser) class(outermost bool) *chars.Set {
	p.descend()
	defer func() { p.depth-- }()
	negated := p.eat("^")
	set := p.union(true)
	for p.eat("&&") {
		set = set.And(p.union(false))
	}
	if !p.eat("]") {
		p.fail("a [ is not closed")
	}
	if p.ignoreCase && outermost {
		if !negated {
			p.refuseLigatures(set, "")
		}
		set = fold(set)
	}
	if negated {
		return set.Not()
	}
	return set
}

// union reads the members of a class up to its end, or to the && of an intersection.
func (p *parser) union(atStart bool) *chars.Set {
	var ranges []chars.Range
	for ; p.rest != "" && (atStart || p.rest[0] != ']') && !strings.HasPrefix(p.rest, "&&"); atStart = false {
		if set := p.namedSet(true); set != nil {
			ranges = append(ranges, set.Ranges()...)
		} else if p.eat("[") {
			ranges = append(ranges, p.class(false).Ranges()...)
		} else {
			first := p.literal()
			last := first
			if !strings.HasPrefix(p.rest, "-]") && !strings.HasPrefix(p.rest, "-&&") && p.eat("-") {
				if last = p.literal(); last < first {
					p.fail("the range from %q to %q is empty", first, last)
				}
			}
			ranges = append(ranges, chars.Range{First: first, Last: last})
		}
	}
	return chars.NewSet(ranges...)
}

// fold adds to a set the other cases of its characters.
func fold(set *chars.Set) *chars.Set {
	all := slices.Clone(set.Ranges())
	for _, g := range set.Ranges() {
		for _, cased := range unicode.CaseRanges {
			for r := max(g.First, rune(cased.Lo)); r <= min(g.Last, rune(cased.Hi)); r++ {
				for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
					all = append(all, chars.Range{First: other, Last: other})
				}
			}
		}
	}
	// Go's tables may be older than Oniguruma's.
	for _, pair := range chars.Cases() {
		if pair.First != 'İ' && assigned().Has(pair.First) && (set.Has(pair.First) || set.Has(pair.Last)) {
			all = append(all, chars.Between(pair.First, pair.First, pair.Last, pair.Last).Ranges()...)
		}
	}
	return chars.NewSet(all...)
}

var assigned = sync.OnceValue(func() *chars.Set { return chars.NewSet(chars.Property("cn")...).Not() })

// ligatures covers the characters whose other case is several characters, such as ß, and what is peculiar to those.
var ligatures = chars.Between('ß', 'ß', 0x130, 0x130, 0x149, 0x149, 0x1f0, 0x1f0, 0x2bc, 0x2be, 0x300, 0x345, 0x390, 0x390,
	0x399, 0x399, 0x3b0, 0x3b0, 0x3b9, 0x3b9, 0x531, 0x587, 0x1e96, 0x1e9e, 0x1f50, 0x1ffc, 0xfb00, 0xfb17)

// refuseLigatures fails where Oniguruma, ignoring case, would match one character with several.
func (p *parser) refuseLigatures(set *chars.Set, pair string) {
	if len(set.And(ligatures).Ranges()) > 0 || slices.Contains([]string{"ss", "st", "ff", "fi", "fl"}, pair) {
		p.fail("kn cannot ignore case where one character stands for several, as ß does for ss")
	}
}
