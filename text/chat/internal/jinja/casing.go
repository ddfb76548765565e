package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// A casing chooses unicode.UpperCase, LowerCase or TitleCase for a character, from the one before it or noCharacter.
type casing func(previous rune) int

const noCharacter = -1

func allUpper(rune) int { return unicode.UpperCase }
func allLower(rune) int { return unicode.LowerCase }

func titleFirst(previous rune) int { return lowerUnless(previous == noCharacter, unicode.TitleCase) }

// titleAfterUncased is Python's title, and upperAfterBreak is Jinja's.
func titleAfterUncased(previous rune) int { return lowerUnless(!isCased(previous), unicode.TitleCase) }

func upperAfterBreak(previous rune) int {
	begins := previous == noCharacter || isSpace(previous) || strings.ContainsRune("-({[<", previous)
	return lowerUnless(begins, unicode.UpperCase)
}

func lowerUnless(condition bool, otherwise int) int {
	if condition {
		return otherwise
	}
	return unicode.LowerCase
}

func isCased(c rune) bool {
	return unicode.In(c, unicode.Lu, unicode.Ll, unicode.Lt, unicode.Other_Lowercase, unicode.Other_Uppercase)
}

// recase goes a character at a time, so that each result has the mark of its own source.
func (r *run) recase(t Text, choose casing) Text {
	r.step(20) // to make the casers
	casers := [...]cases.Caser{
		unicode.UpperCase: cases.Upper(language.Und),
		unicode.LowerCase: cases.Lower(language.Und),
		unicode.TitleCase: cases.Title(language.Und),
	}
	b, previous, at := r.newBuilder(), rune(noCharacter), 0
	for c, source := range r.characters(t) {
		switch to := choose(previous); {
		case c < utf8.RuneSelf:
			b.addFor(source, string(unicode.To(to, c)))
		case c == 'Σ' && to == unicode.LowerCase && r.endsWord(t.s[:at], t.s[at+len(source.s):]):
			b.addFor(source, "ς")
		default:
			r.step(8)
			b.addFor(source, casers[to].String(source.s))
		}
		previous, at = c, at+len(source.s)
	}
	return b.text()
}

// endsWord is Unicode's condition for a final sigma.
func (r *run) endsWord(before, after string) bool {
	ignorable := func(c rune) bool {
		r.step(4)
		return unicode.In(c, unicode.Mn, unicode.Me, unicode.Cf, unicode.Lm, unicode.Sk) ||
			strings.ContainsRune("'.:\u00b7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55\uff07\uff0e\uff1a", c)
	}
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRightFunc(before, ignorable))
	next, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(after, ignorable))
	return isCased(last) && !isCased(next)
}
