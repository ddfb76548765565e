// Package chars says what kind each character is, as Hugging Face's tokenizers sees it.
//
// That package's parts were built on five versions of Unicode, and Go's tables follow yet another, which changes with
// the compiler. So tables.txt records its answers, and make_tables.py writes that file.
package chars

import (
	"cmp"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

//go:embed tables.txt
var tables string

// table returns the pairs of characters on the line with this name.
func table(name string) []Range {
	_, rest, _ := strings.Cut(tables, "\n"+name+" ")
	line, _, _ := strings.Cut(rest, "\n")
	var pairs []Range
	for pair := range strings.FieldsSeq(line) {
		first, last, _ := strings.Cut(pair, "-")
		a, _ := strconv.ParseInt(first, 16, 32)
		b, _ := strconv.ParseInt(last, 16, 32)
		pairs = append(pairs, Range{rune(a), rune(b)})
	}
	return pairs
}

func lazy(name string) func() *Set {
	return sync.OnceValue(func() *Set { return NewSet(table(name)...) })
}

// The sets that normalizers and pre-tokenizers use.
var (
	Mark         = lazy("mark")         // what StripAccents drops
	Nonspacing   = lazy("nonspacing")   // the accents that BertNormalizer drops
	Unclean      = lazy("unclean")      // the control characters that BertNormalizer drops
	Punctuation  = lazy("punctuation")  // with ASCII's symbols
	Numeric      = lazy("numeric")      // what Digits splits off
	Word         = lazy("word")         // for Whitespace and added tokens; a pattern's \w differs a little
	Normalizable = lazy("normalizable") // has a decomposition or a combining class

	Space = Between('\t', '\r', ' ', ' ', 0x85, 0x85, 0xa0, 0xa0, 0x1680, 0x1680, 0x2000, 0x200a, 0x2028, 0x2029,
		0x202f, 0x202f, 0x205f, 0x205f, 0x3000, 0x3000)
)

// Property returns the characters of a general category, a script or a property, by its name in lower case.
// It returns nil for a name that it does not know.
func Property(name string) []Range {
	if len(name) != 1 {
		return table("p:" + name)
	}
	var all []Range
	for second := 'a'; second <= 'z'; second++ {
		all = append(all, table("p:"+name+string(second))...)
	}
	return all
}

// Cases returns each character that has a lower case, as First, with the first character of that as Last.
var Cases = sync.OnceValue(func() []Range { return table("lower") })

var lower = sync.OnceValue(func() map[rune]rune {
	lower := map[rune]rune{}
	for _, pair := range Cases() {
		lower[pair.First] = pair.Last
	}
	return lower
})

// AppendLower appends the lower case of r, whatever its neighbours are.
func AppendLower(out []byte, r rune) []byte {
	if r == 'İ' {
		return append(out, "i\u0307"...)
	}
	return utf8.AppendRune(out, cmp.Or(lower()[r], r))
}

type scriptRange struct {
	Range
	script int
}

var scripts = sync.OnceValue(func() (all []scriptRange) {
	for script := 0; ; script++ {
		ranges := table("script:" + strconv.Itoa(script))
		if ranges == nil {
			slices.SortFunc(all, func(a, b scriptRange) int { return cmp.Compare(a.First, b.First) })
			return all
		}
		for _, r := range ranges {
			all = append(all, scriptRange{r, script})
		}
	}
})

// Script numbers the script of r for UnicodeScripts. It returns false if r goes with any script.
func Script(r rune) (int, bool) {
	all := scripts()
	i, found := slices.BinarySearchFunc(all, r, scriptRange.compare)
	if !found {
		return 0, false
	}
	return all[i].script, true
}
