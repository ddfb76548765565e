package tokenizer

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/kn/kn/text/tokenizer/internal/chars"
)

// normalForm returns the rewrite to one of Unicode's normal forms. Package norm rewrites only single characters
// and pairs: on whole texts it breaks up long runs of marks, knows newer characters than the reference does, and
// does not tell the origins.
func normalForm(form norm.Form) rewrite {
	decomposition := norm.NFD
	if form == norm.NFKC || form == norm.NFKD {
		decomposition = norm.NFKD
	}
	return func(w *worker, p piece) piece {
		e, text := w.edit(p), p.text
		for at := 0; at < len(text); {
			start := at
			for at < len(text) && text[at] < utf8.RuneSelf {
				at++
			}
			if at-start == len(text) {
				return p
			}
			if at > start && at < len(text) {
				at-- // marks may follow it
			}
			e.keep(start, at)
			for start = at; at < len(text) && (at == start || text[at] >= utf8.RuneSelf); {
				at++
			}
			run := text[start:at]
			if form.QuickSpanString(run) == len(run) {
				e.keep(start, at) // what is normal by a newer Unicode is so by an older one
				continue
			}
			w.changes = w.changes[:0]
			for _, r := range run {
				w.changes = appendDecomposed(w.changes, decomposition, r)
			}
			if sortMarks(w.changes); form != decomposition {
				w.changes = compose(w.changes)
			}
			e.apply(w.changes, start)
		}
		return e.done()
	}
}

func appendDecomposed(changes []change, form norm.Form, r rune) []change {
	if !chars.Normalizable().Has(r) {
		return append(changes, change{r, 1})
	}
	takes := int32(1)
	for _, part := range form.String(string(r)) {
		changes, takes = append(changes, change{part, takes}), 0
	}
	return changes
}

func combiningClass(r rune) int {
	if !chars.Normalizable().Has(r) {
		return 0
	}
	return int(norm.NFD.PropertiesString(string(r)).CCC())
}

// sortMarks puts each run of combining characters in the order of their classes.
func sortMarks(changes []change) {
	for start := 0; start < len(changes); {
		end := start
		for end < len(changes) && combiningClass(changes[end].r) != 0 {
			end++
		}
		slices.SortStableFunc(changes[start:end], func(a, b change) int {
			return cmp.Compare(combiningClass(a.r), combiningClass(b.r))
		})
		start = end + 1
	}
}

// compose joins each character to the last one of class 0, if they have a composite and none between blocks it.
func compose(changes []change) []change {
	out, base, lastClass := changes[:0], none, 0
	for _, c := range changes {
		class := combiningClass(c.r)
		if base != none && (base == len(out)-1 || lastClass < class) {
			if r, ok := composite(out[base].r, c.r); ok {
				out[base] = change{r, out[base].takes + c.takes}
				continue
			}
		}
		if lastClass = class; class == 0 {
			base = len(out)
		}
		out = append(out, c)
	}
	return out
}

func composite(a, b rune) (rune, bool) {
	if norm.NFC.PropertiesString(string(b)).BoundaryBefore() {
		return 0, false
	}
	joined := norm.NFC.String(string(a) + string(b))
	r, size := utf8.DecodeRuneInString(joined)
	return r, size == len(joined) && chars.Normalizable().Has(r)
}
