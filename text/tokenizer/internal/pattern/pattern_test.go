package pattern

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kn/kn/internal/testing/property"
)

// find searches with a budget of 100 steps a byte, and a little more.
func find(p *Pattern, text string) ([]Match, error) {
	s := Searcher{Steps: 100*int64(len(text)) + 1e5}
	return s.AppendAll(nil, p, text)
}

// findPlainly searches with the plain program from the start.
func findPlainly(p *Pattern, text string) []Match {
	s := Searcher{Unlimited: true}
	stuck := &program{code: []instruction{{op: opJump}}}
	matches, _ := s.AppendAll(nil, &Pattern{quick: stuck, plain: p.plain, starts: p.starts}, text)
	return matches
}

func drawPattern(t *rapid.T, depth int, openings []string) string {
	var parts []string
	for range rapid.IntRange(1, 3).Draw(t, "parts") {
		atom := rapid.SampledFrom([]string{"a", "b", "é", ".", "[ab]", "[^a]"}).Draw(t, "atom")
		if depth > 0 && rapid.Bool().Draw(t, "group") {
			atom = rapid.SampledFrom(openings).Draw(t, "opening") + drawPattern(t, depth-1, openings) + ")"
		}
		parts = append(parts, atom+rapid.SampledFrom([]string{"", "", "+", "*", "?", "+?", "??", "{2}", "{1,3}", "|"}).Draw(t, "then"))
	}
	return strings.Join(parts, "")
}

func drawCase(t *rapid.T, openings ...string) (string, *Pattern, string) {
	source := drawPattern(t, 2, openings)
	p, err := Compile(source)
	if err != nil && strings.Contains(err.Error(), "may be empty") {
		t.Skip()
	} else if err != nil {
		t.Fatal(err)
	}
	return source, p, rapid.StringOf(rapid.SampledFrom([]rune("aabé\n"))).Draw(t, "text")
}

func TestAgainstRegexp(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		source, p, text := drawCase(t, "(", "(?:")
		var want []Match
		for _, m := range regexp.MustCompile(source).FindAllStringIndex(text, -1) {
			want = append(want, Match{m[0], m[1]})
		}
		got, err := find(p, text)
		if plain := findPlainly(p, text); err != nil || !slices.Equal(got, want) || !slices.Equal(plain, want) {
			t.Fatalf("%q: got %v and plainly %v, with the error %v; want %v", source, got, plain, err, want)
		}
	})
}

func TestTheRecordChangesNoResult(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		source, p, text := drawCase(t, "(", "(?=", "(?!", "(?>")
		got, err := find(p, text)
		if plain := findPlainly(p, text); err != nil || !slices.Equal(got, plain) {
			t.Fatalf("%q: got %v and plainly %v, with the error %v", source, got, plain, err)
		}
	})
}

func TestSlowPatterns(t *testing.T) {
	text := strings.Repeat("a", 20000) + "!ab"
	for source, want := range map[string]error{
		`(a+)+b`: nil, `(a|a)*ab`: nil, `a*a*a*a*ab`: nil, `a+(?!c)b`: nil, `(?=a*!)c|(?=a*!)ac|ab`: ErrTooSlow,
	} {
		p, err := Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		got, err := find(p, text)
		if !errors.Is(err, want) || err == nil && !slices.Equal(got, []Match{{20001, 20003}}) {
			t.Errorf("%s: got %v and the error %v", source, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for source, want := range map[string]string{
		`(a`: "not closed", `[a`: "not closed", `a)`: "closes nothing", `\`: "too soon", `*`: "nothing to repeat",
		`a{2,1}`: "backwards", `[b-a]`: "is empty", `\x{d800}`: "not a character", `\K`: "lacks the escape",
		`\p{Nope}`: "lacks the class", `(?x)a`: "lacks the group", `(a*)*`: "may be empty", `(?<=a+)`: "length varies",
		`(?i)ß`: "ignore case", `(?i:sT)`: "ignore case", `a{99999}`: "repeats more", `((a{99}){99}){99}`: "spelt out",
		strings.Repeat("(", 100): "nested", strings.Repeat("[", 100): "nested", "a" + strings.Repeat("{1}", 100): "nested",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want one with %q", source, err, want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add(`(?i:'s|'t)| ?[^\s\p{L}&&[^a-c]]++|(?<=a|bc)\x{e9}{1,3}?|\s+(?!\S)|\b[[:digit:]]$`, "it's aé  1\n")
	f.Fuzz(func(t *testing.T, source, text string) {
		p, err := Compile(source)
		if err != nil {
			return
		}
		text = strings.ToValidUTF8(text, "?")
		if got, err := find(p, text); err == nil && len(text) < 100 && !slices.Equal(got, findPlainly(p, text)) {
			t.Errorf("got %v, and plainly %v", got, findPlainly(p, text))
		}
	})
}
