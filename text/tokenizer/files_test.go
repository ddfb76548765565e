package tokenizer

import (
	"fmt"
	"strings"
)

// The small files of these tests. Each has the special tokens <unk>, <s> and </s>, with the ids 0 to 2.

const (
	wordPieceModel = `{"type": "WordPiece", "unk_token": "<unk>", "continuing_subword_prefix": "##",
		"max_input_chars_per_word": 100, "vocab": {"<unk>": 0, "<s>": 1, "</s>": 2, "play": 3, "##ing": 4, "cafe": 5,
		"!": 6, "<": 7, "##s": 8, "##>": 9}}`
	bpeModel = `{"type": "BPE", "unk_token": "<unk>", "byte_fallback": true, "ignore_merges": true,
		"vocab": {"<unk>": 0, "<s>": 1, "</s>": 2, "▁": 3, "a": 4, "b": 5, "ab": 6, "▁ab": 7, "aa": 8, "<": 9, "s": 10,
		">": 11, "<s": 12, "<0xC3>": 13, "<0xA9>": 14, "Ã": 15, "©": 16},
		"merges": [["a", "b"], ["▁", "ab"], ["a", "a"], ["<", "s"], ["<s", ">"]]}`
	unigramModel = `{"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["<s>", 0], ["</s>", 0], ["a", -2],
		["aa", -3], ["b", -2], ["ab", -5], ["<", -9], ["s", -9], [">", -9], ["unk", -9]]}`
	wordLevelModel = `{"type": "WordLevel", "unk_token": "<unk>", "vocab": {"<unk>": 0, "<s>": 1, "</s>": 2, "a": 3}}`

	specials = `"added_tokens": [{"content": "<unk>", "special": true}, {"content": "<s>", "special": true},
		{"content": "</s>", "special": true, "lstrip": true}, {"content": "<tool>"}]`
)

func fileOf(model string, parts ...string) string {
	return "{" + strings.Join(append([]string{`"model": ` + model, specials}, parts...), ", ") + "}"
}

func splitBy(pattern string) string {
	return fmt.Sprintf(`"pre_tokenizer": {"type": "Split", "pattern": {"Regex": %q}, "behavior": "Isolated", "invert": false}`, pattern)
}

func sequenceOf(sort string, steps ...string) string {
	return fmt.Sprintf(`%q: {"type": "Sequence", "%ss": [%s]}`, sort, sort, strings.Join(steps, ", "))
}

func replacing(old, content string) string {
	return fmt.Sprintf(`{"type": "Replace", "pattern": {"String": %q}, "content": %q}`, old, content)
}

var (
	bertFile = fileOf(wordPieceModel,
		`"normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true}`,
		`"pre_tokenizer": {"type": "BertPreTokenizer"}`,
		`"post_processor": {"type": "BertProcessing", "cls": ["<s>", 1], "sep": ["</s>", 2]}`,
		`"decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true}`,
		`"truncation": {"max_length": 3}, "padding": {"strategy": {"Fixed": 20}}`)
	llamaFile = fileOf(bpeModel,
		sequenceOf("normalizer", `{"type": "Prepend", "prepend": "▁"}`, replacing(" ", "▁")),
		sequenceOf("decoder", replacing("▁", " "), `{"type": "ByteFallback"}`, `{"type": "Fuse"}`,
			`{"type": "Strip", "content": " ", "start": 1, "stop": 0}`))
	byteLevelFile = fileOf(bpeModel, `"normalizer": {"type": "NFC"}`,
		`"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}`,
		`"post_processor": {"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true}`,
		`"decoder": {"type": "ByteLevel"}`)
	unigramFile = fileOf(unigramModel, `"normalizer": {"type": "NFKD"}`, splitBy(`\s+$|(?i:'s)`))
)
