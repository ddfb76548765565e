package tokenizer

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokenizer.json")
	if _, err := Open(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing file", err)
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(bertFile)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{bertFile, "\ufeff" + strings.ReplaceAll(bertFile, "\n", "\r\n"), wide} {
		if err := os.WriteFile(path, []byte(saved), 0o666); err != nil {
			t.Fatal(err)
		}
		tk, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if tk.Size() != 11 || tk.TruncationLength() != 3 || !tk.IsSpecial(2) || tk.IsSpecial(10) || tk.IsSpecial(-1) {
			t.Errorf("got the size %d and the truncation %d, or the wrong special tokens", tk.Size(), tk.TruncationLength())
		}
	}
}

func TestVocabulary(t *testing.T) {
	tk := parse(t, `{"model": {"type": "WordLevel", "unk_token": "a", "vocab": {"a": 0, "": 1, "\u00e9": 5}},
		"added_tokens": [{"content": "new"}]}`)
	for id, token := range map[int]string{0: "a", 1: "", 3: "new", 5: "é"} {
		gotID, hasID := tk.ID(token)
		gotToken, hasToken := tk.Token(id)
		if gotID != id || gotToken != token || !hasID || !hasToken {
			t.Errorf("got %d and %q, want %d and %q", gotID, gotToken, id, token)
		}
	}
	for _, id := range []int{-1, 2, 6} {
		if token, ok := tk.Token(id); ok {
			t.Errorf("the id %d has the token %q", id, token)
		}
	}
	if id, ok := tk.ID("b"); ok || tk.Size() != 6 {
		t.Errorf("got the id %d for an absent token, or the size %d", id, tk.Size())
	}
}

func TestBadFiles(t *testing.T) {
	with := func(part string) string { return fileOf(bpeModel, part) }
	changed := func(model, old, new string) string { return fileOf(strings.Replace(model, old, new, 1)) }
	many := func(n int, step string) []string { return slices.Repeat([]string{step}, n) }
	const bert = `{"type": "BertProcessing", "cls": ["", 1], "sep": ["", 2]}`
	for _, c := range [][2]string{
		{"", "not a valid tokenizer.json"},
		{bertFile[:100], "not a valid tokenizer.json"},
		{strings.Repeat("[", 1e5), "not a valid tokenizer.json"},
		{`{"a": 0}`, "it has no model"},
		{with(`"version": "2.0"`), "reads only 1.0"},
		{changed(bpeModel, "BPE", "New"), `"New": kn has none of this type`},
		{changed(bpeModel, `"ab": 6`, `"ab": 99999999`), "past the limit"},
		{changed(bpeModel, `"ab": 6`, `"ab": -6`), "/model/vocab/ab"},
		{changed(bpeModel, `"ab": 6,`, ""), `the merge of "a" and "b"`},
		{changed(bpeModel, `["a", "b"]`, `"ab"`), "is not two tokens"},
		{changed(bpeModel, `"BPE"`, `"BPE", "dropout": 0.1`), "dropout"},
		{changed(bpeModel, "BPE", "Unigram"), "must be a list"},
		{changed(unigramModel, `"unk_id": 0`, `"unk_id": 11`), "not in the vocabulary"},
		{changed(unigramModel, "-2", "-2e999"), "out of range"},
		{changed(unigramModel, "aa", strings.Repeat("a", 1025)), "longer than 1024 bytes"},
		{with(`"normalizer": {"type": "New"}`), `normalizer "New": kn has none`},
		{with(`"pre_tokenizer": {"type": "New"}`), `pre-tokenizer "New": kn has none`},
		{with(`"post_processor": {"type": "New"}`), `post-processor "New": kn has none`},
		{with(sequenceOf("decoder", `{"type": "New"}`)), `decoder "New": kn has none`},
		{with(sequenceOf("decoder", "null")), "has no type"},
		{with(`"normalizer": {"type": "Prepend"}`), "it has no prepend"},
		{with(`"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////w=="}`), "damaged"},
		{with(`"pre_tokenizer": {"type": "FixedLength", "length": 0}`), "at least 1"},
		{with(`"decoder": {"type": "Metaspace", "replacement": "ab"}`), "not one character"},
		{with(`"post_processor": ` + strings.Replace(bert, "1", "-1", 1)), "adds an id"},
		{with(`"post_processor": {"type": "Sequence", "processors": [` + bert + "," + bert + "]}"), "only one"},
		{with(`"post_processor": {"type": "TemplateProcessing", "special_tokens": {}, "pair": [],
			"single": [{"Sequence": {"id": "B"}}]}`), "nor one of the texts"},
		{with(splitBy(`(a)\1`)), `kn lacks the escape \1`},
		{with(splitBy(strings.Repeat("a", 1<<14))), "more than 16384 bytes"},
		{with(sequenceOf("normalizer", many(65, `{"type": "NFC"}`)...)), "more than 64 normalizers"},
		{with(sequenceOf("decoder", many(7, replacing("a", "aa"))...)), "more than 64 times as long"},
		{with(`"decoder": {"type": "Replace", "pattern": {"Regex": "(?=a)"}, "content": ""}`), "may not look around"},
	} {
		_, err := Parse([]byte(c[0]))
		wantError(t, err, c[1])
	}
}

// The values are those that the tokenizers package writes back. The first is not the float nearest to its text.
func TestScoresAreReadAsInTheReference(t *testing.T) {
	for text, want := range map[string]float64{
		"-10.474337369372327": -10.474337369372329, "-0.5": -0.5, "0": 0, "-125E-2": -1.25, "3e+2": 300,
	} {
		if got := parseScore(text); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
