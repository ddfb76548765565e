package tokenizer

import (
	"math"
	"slices"
	"testing"
)

func TestStream(t *testing.T) {
	across := fileOf(bpeModel, sequenceOf("decoder", `{"type": "Fuse"}`, replacing("ab", "!")))
	for _, c := range []struct {
		file string
		ids  []int
		want []string // from each Add, and from Flush
	}{
		{byteLevelFile, []int{4, 15, 16, 15, 4, 15}, []string{"a", "", "é", "", "\ufffda", "", "\ufffd"}},
		{llamaFile, []int{1, 7, 7, 13, 14, 4}, []string{"", "ab", " ab", "", "", "éa", ""}},
		{llamaFile, []int{13, 14, 13}, []string{"", "", "", "\ufffd\ufffd\ufffd"}},
		{bertFile, []int{3, 4, -1, 99, math.MaxInt, 5, 6}, []string{"play", "ing", "", "", "", " cafe", "!", ""}},
		{across, []int{8, 5, 4}, []string{"a", "!", "", "a"}},
	} {
		stream := parse(t, c.file).NewStream(false)
		for range 2 { // Flush starts a new text
			var got []string
			for _, id := range c.ids {
				got = append(got, stream.Add(id))
			}
			if got = append(got, stream.Flush()); !slices.Equal(got, c.want) {
				t.Errorf("%v: got %q, want %q", c.ids, got, c.want)
			}
		}
	}
}

func TestDecodeSpecialTokens(t *testing.T) {
	tk := parse(t, byteLevelFile)
	for keep, want := range map[bool]string{true: "<s>a<tool>", false: "a<tool>"} {
		if got := decodeBothWays(t, tk, []int{1, 4, 17}, keep); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
