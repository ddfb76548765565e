package tokenizer

import (
	"slices"
	"testing"
	"unicode/utf8"
)

func FuzzTokenizer(f *testing.F) {
	precompiled := `"normalizer": {"type": "Precompiled", "precompiled_charsmap": "DAAAAACAAQBhDQAAAAAAgHh5AA=="}`
	metaspace := `"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}`
	for _, file := range []string{bertFile, llamaFile, byteLevelFile, unigramFile, fileOf(bpeModel, precompiled, metaspace)} {
		f.Add(file, "Playing <s>ab é\u0323  </s>日本\n")
	}
	f.Fuzz(func(t *testing.T, file, text string) {
		tk, err := Parse([]byte(file))
		if err != nil {
			return
		}
		ids := make([]int, len(text))
		for i := range ids {
			ids[i] = int(text[i]) % (tk.Size() + 1)
		}
		decodeBothWays(t, tk, ids, len(text)%2 == 0)

		plain, err := tk.Encode(text, Options{})
		if err != nil {
			return
		}
		placed := encode(t, tk, text, Options{Offsets: true})
		if !slices.Equal(placed.IDs, plain.IDs) || len(placed.Offsets) != len(plain.IDs) {
			t.Fatalf("got %v, and with offsets %v", plain, placed)
		}
		for _, s := range placed.Offsets {
			if !utf8.ValidString(text[s.Start:s.End]) {
				t.Fatalf("%v splits a character", s)
			}
		}
		pair, err := tk.EncodePair(text, text, Options{MaxLength: 8, Literal: []Span{{0, len(text) / 2}}})
		if err == nil && len(pair.TypeIDs) != len(pair.IDs) {
			t.Fatalf("got %v for a pair", pair)
		}
	})
}
