package tokenizer

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
)

func encode(t *testing.T, tk *Tokenizer, text string, o Options) Encoding {
	t.Helper()
	e, err := tk.Encode(text, o)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestEncode(t *testing.T) {
	for _, c := range []struct {
		file, text string
		ids        []int
		offsets    []Span
	}{
		// The file's truncation and padding are not applied.
		{bertFile, "Playing CAFÉ?", []int{1, 3, 4, 5, 0, 2}, []Span{{}, {0, 4}, {4, 7}, {8, 13}, {13, 14}, {}}},
		{bertFile, "", []int{1, 2}, []Span{{}, {}}},
		{llamaFile, "ab é </s>", []int{7, 3, 13, 14, 2}, []Span{{0, 2}, {2, 3}, {3, 5}, {3, 5}, {5, 10}}},
		{byteLevelFile, "aaab<tool>", []int{8, 6, 17}, []Span{{0, 2}, {2, 4}, {4, 10}}},
		{unigramFile, "aabxy", []int{4, 5, 0}, []Span{{0, 2}, {2, 3}, {3, 5}}},
		{fileOf(wordLevelModel, splitBy(" ")), "a b", []int{3, 0, 0}, []Span{{0, 1}, {1, 2}, {2, 3}}},
	} {
		got := encode(t, parse(t, c.file), c.text, Options{Offsets: true})
		if !slices.Equal(got.IDs, c.ids) || !slices.Equal(got.Offsets, c.offsets) {
			t.Errorf("%q: got %v at %v, want %v at %v", c.text, got.IDs, got.Offsets, c.ids, c.offsets)
		}
	}
}

func TestPairsAndTruncation(t *testing.T) {
	tk := parse(t, bertFile)
	for o, want := range map[*Options]Encoding{
		{}:                                    {IDs: []int{1, 3, 4, 6, 6, 2, 5, 6, 2}, TypeIDs: []int{0, 0, 0, 0, 0, 0, 1, 1, 1}},
		{MaxLength: 8}:                        {IDs: []int{1, 3, 4, 6, 2, 5, 6, 2}, TypeIDs: []int{0, 0, 0, 0, 0, 1, 1, 1}, Dropped: 1},
		{MaxLength: 3}:                        {IDs: []int{1, 2, 2}, TypeIDs: []int{0, 0, 1}, Dropped: 6},
		{MaxLength: 3, NoSpecialTokens: true}: {IDs: []int{3, 4, 5}, TypeIDs: []int{0, 0, 1}, Dropped: 3},
	} {
		if got, err := tk.EncodePair("playing!!", "cafe!", *o); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: got %v and %v, want %v", *o, got, err, want)
		}
	}
}

func TestBadInput(t *testing.T) {
	tk := parse(t, bertFile)
	for _, c := range []struct {
		texts []string
		o     Options
		want  string
	}{
		{[]string{"\ufffda\xff"}, Options{}, "the text is not valid UTF-8: byte 4 is 0xFF"},
		{[]string{"a", "\xed\xa0\x80"}, Options{}, "the second text is not valid UTF-8: byte 0"},
		{[]string{"a"}, Options{MaxLength: -1}, "negative"},
		{[]string{"a", "a"}, Options{MaxLength: 2}, "no room for the 3 special tokens"},
		{[]string{"a"}, Options{Literal: []Span{{0, 2}}}, "not within the text"},
		{[]string{"a"}, Options{Literal: []Span{{1, 0}}}, "not within the text"},
	} {
		_, err := tk.encodeAll(c.o, c.texts...)
		wantError(t, err, c.want)
	}
}

func TestLiteral(t *testing.T) {
	const lowercase = `"normalizer": {"type": "Lowercase"}`
	normalized := strings.Replace(fileOf(bpeModel, lowercase), `"<s>", "special"`, `"<s>", "normalized": true, "special"`, 1)
	for _, c := range []struct {
		name, file string
		text       string // the literal parts are between bars
		want       []int
	}{
		{"ignore_merges", fileOf(bpeModel), "<s>|<s>|<s>", []int{1, 12, 11, 1}},
		{"a merge", fileOf(bpeModel), "|a<s>a|", []int{4, 12, 11, 4}},
		{"a long word", fileOf(bpeModel), "|aaaaaaaaaaaaaaaa<s>|", []int{8, 8, 8, 8, 8, 8, 8, 8, 12, 11}},
		{"Unigram", fileOf(unigramModel), "|<s>|</s>", []int{7, 8, 9, 2}},
		{"the unknown token, typed", fileOf(unigramModel), "|<unk>?|", []int{7, 10, 9, 0}},
		{"WordPiece", fileOf(wordPieceModel), "|<s>|", []int{7, 8, 9}},
		{"WordLevel", fileOf(wordLevelModel), "|<s>|", []int{0}},
		{"an overlap at the start", fileOf(bpeModel), "|<|s>", []int{12, 11}},
		{"an overlap at the end", fileOf(bpeModel), "<s|>|", []int{12, 11}},
		{"an empty span", fileOf(bpeModel), "<||s>", []int{1}},
		{"stripped space", fileOf(bpeModel), "|a |</s>", []int{4, 2}},
		{"not special", fileOf(bpeModel), "|<tool>|", []int{17}},
		{"made by the normalizer", fileOf(bpeModel, lowercase), "|<S>|", []int{12, 11}},
		{"matched once normalized", normalized, "\u212a<S>|<S>|<s>", []int{0, 1, 12, 11, 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var text string
			var literal []Span
			for i, part := range strings.Split(c.text, "|") {
				if text += part; i%2 == 1 {
					literal = append(literal, Span{len(text) - len(part), len(text)})
				}
			}
			tk := parse(t, c.file)
			plain := encode(t, tk, text, Options{}).IDs
			if got := encode(t, tk, text, Options{Literal: literal}).IDs; !slices.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
			if again := encode(t, tk, text, Options{}).IDs; !slices.Equal(again, plain) {
				t.Errorf("without the spans it gave %v, and after them %v", plain, again)
			}
		})
	}
}

func TestLiteralSpansInAnyOrder(t *testing.T) {
	o := Options{Literal: []Span{{9, 10}, {1, 2}, {0, 6}}}
	got, err := parse(t, fileOf(bpeModel)).EncodePair("<s><s><s><s>", "<s>", o)
	if want := []int{12, 11, 12, 11, 1, 12, 11, 1}; err != nil || !slices.Equal(got.IDs, want) {
		t.Errorf("got %v and %v, want %v", got.IDs, err, want)
	}
}

// Work that grew with the square of the length would take minutes on these.
func TestLongWords(t *testing.T) {
	const n = 1 << 17
	for _, c := range []struct {
		file, text string
		want       int
	}{
		{llamaFile, strings.Repeat("a", 2*n), 1 + n},
		{byteLevelFile, strings.Repeat("ab", n), n},
		{bertFile, "a" + strings.Repeat("\u0301\u0323", n), 3},
		{unigramFile, strings.Repeat("aa", n), n},
		{unigramFile, strings.Repeat(" ", n) + "a", 2},
	} {
		if got := len(encode(t, parse(t, c.file), c.text, Options{Offsets: true}).IDs); got != c.want {
			t.Errorf("%.10q: got %d tokens, want %d", c.text, got, c.want)
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	doubling := sequenceOf("normalizer", slices.Repeat([]string{replacing("a", "aa")}, 60)...)
	stripping := `{"added_tokens": [{"content": " ", "rstrip": true}], "model": ` + bpeModel + `}`
	for _, c := range []struct{ file, text, want string }{
		{fileOf(bpeModel, doubling), "a", "more than 64 times as long"},
		{fileOf(bpeModel, splitBy(`(?=.*$)ab`)), strings.Repeat("a", 10000), "too many steps"},
		{stripping, strings.Repeat(" ", 10000), "too many steps"},
		{strings.Replace(fileOf(unigramModel), `"unk_id": 0,`, "", 1), "x", `no token for "x"`},
	} {
		tk := parse(t, c.file)
		for range 2 { // a failure leaves nothing in the caches
			_, err := tk.Encode(c.text, Options{})
			wantError(t, err, c.want)
		}
		if got := encode(t, tk, "b", Options{}).IDs; !slices.Equal(got, []int{5}) {
			t.Errorf("after a failure, got %v", got)
		}
	}
}

func TestCacheIsBounded(t *testing.T) {
	var c cache
	for i := range 3 * maxCachedWords {
		word, want := fmt.Sprint(i), slices.Repeat([]token{{int32(i), 1}}, 1+i/maxCachedWords*10)
		c.put(word, want)
		if got, _ := c.get(word); !slices.Equal(got, want) || len(c.places) > maxCachedWords || len(c.tokens) > maxCachedTokens {
			t.Fatalf("word %d: got %v, with %d words and %d tokens kept", i, got, len(c.places), len(c.tokens))
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	tk := parse(t, llamaFile)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			for n := range 50 {
				text := strings.Repeat("ab é", i) + strings.Repeat("a", n)
				if e, err := tk.Encode(text, Options{Offsets: n%2 == 0}); err != nil || tk.Decode(e.IDs, true) != text {
					t.Errorf("%q: got %v and %v", text, e.IDs, err)
				}
			}
		})
	}
	group.Wait()
}
