package tokenizer

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/kn/kn/text/tokenizer/internal/pattern"
)

// A stage is one decoder at work on one text. What it takes and emits is always valid UTF-8.
type stage struct {
	write func(text string, emit func(string))
	flush func(emit func(string)) // nil if it holds nothing back
}

func eachToken(f func(token string, first bool) string) func() stage {
	return func() stage {
		first := true
		return stage{write: func(token string, emit func(string)) {
			emit(f(token, first))
			first = false
		}}
	}
}

// gather makes one token of all the fragments.
func gather() stage {
	var all strings.Builder
	return stage{
		write: func(text string, _ func(string)) { all.WriteString(text) },
		flush: func(emit func(string)) { emit(all.String()) },
	}
}

func fromByteLevel() stage {
	var held, valid []byte
	decoder := unicode.UTF8.NewDecoder()
	release := func(atEnd bool, emit func(string)) {
		valid = append(valid[:0], make([]byte, len(held)*utf8.UTFMax)...)
		// With this much room, it stops early only for a character that is not yet whole.
		written, read, _ := decoder.Transform(valid, held, atEnd)
		held = append(held[:0], held[read:]...)
		emit(string(valid[:written]))
	}
	return stage{
		write: func(token string, emit func(string)) {
			held = appendBytesOf(held, token)
			release(false, emit)
		},
		flush: func(emit func(string)) { release(true, emit) },
	}
}

// fromByteTokens decodes runs of tokens such as <0x0A>. It must hold a run to its end, since one bad byte makes the
// reference give U+FFFD for every byte.
func fromByteTokens() stage {
	var run []byte
	flush := func(emit func(string)) {
		if !utf8.Valid(run) {
			for range run {
				emit("\ufffd")
			}
		} else if len(run) > 0 {
			emit(string(run))
		}
		run = run[:0]
	}
	return stage{flush: flush, write: func(token string, emit func(string)) {
		if len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") && token[5] == '>' {
			if b, err := strconv.ParseUint(strings.TrimPrefix(token[3:5], "+"), 16, 8); err == nil {
				run = append(run, byte(b))
				return
			}
		}
		flush(emit)
		emit(token)
	}}
}

// tidyings is what the option cleanup replaces, in this order.
var tidyings = [][2]string{{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"},
	{" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}}

func cleanUp(token string) string {
	for _, pair := range tidyings {
		token = strings.ReplaceAll(token, pair[0], pair[1])
	}
	return token
}

func fromWordPieces(prefix string, clean bool) func() stage {
	return eachToken(func(token string, first bool) string {
		if rest, continues := strings.CutPrefix(token, prefix); !first && continues {
			token = rest
		} else if !first {
			token = " " + token
		}
		if clean {
			return cleanUp(token)
		}
		return token
	})
}

// fromSuffixes makes a space of the suffix that ends a word, but in the last token.
func fromSuffixes(suffix string) func() stage {
	return func() stage {
		held, holding := "", false
		release := func(with string, emit func(string)) {
			if holding {
				emit(strings.ReplaceAll(held, suffix, with))
			}
		}
		return stage{
			write: func(token string, emit func(string)) {
				release(" ", emit)
				if held, holding = token, strings.Contains(token, suffix); !holding {
					emit(token)
				}
			},
			flush: func(emit func(string)) { release("", emit) },
		}
	}
}

func fromCTC(pad, delimiter string, clean bool) func() stage {
	return func() stage {
		last, started := "", false
		return stage{write: func(token string, emit func(string)) {
			if started && token == last {
				return
			}
			last, started = token, true
			if token = strings.ReplaceAll(token, pad, ""); clean {
				token = strings.ReplaceAll(cleanUp(token), delimiter, " ")
			}
			if token != "" {
				emit(token)
			}
		}}
	}
}

func replacePattern(p *pattern.Pattern, content string) func() stage {
	return eachToken(func(token string, _ bool) string {
		if token == "" {
			return ""
		}
		searcher := pattern.Searcher{Unlimited: true}
		matches, _ := searcher.AppendAll(nil, p, token) // which fails only at a limit
		var out strings.Builder
		at := 0
		for _, m := range matches {
			out.WriteString(token[at:m.Start] + content)
			at = m.End
		}
		return out.String() + token[at:]
	})
}

// replaceAcross replaces text that may lie in several fragments. It holds back an end that may be the start of old.
func replaceAcross(old, content string) func() stage {
	return func() stage {
		held := ""
		return stage{
			write: func(text string, emit func(string)) {
				parts := strings.Split(held+text, old)
				last := parts[len(parts)-1]
				keep := max(len(last)-len(old), 0)
				for !strings.HasPrefix(old, last[keep:]) {
					keep++
				}
				parts[len(parts)-1], held = last[:keep], last[keep:]
				emit(strings.Join(parts, content))
			},
			flush: func(emit func(string)) { emit(held) },
		}
	}
}

// cutUpTo cuts a character from one end of text up to limit times, and returns how many times it did.
func cutUpTo(cut func(text, end string) (string, bool), text, character string, limit uint) (string, uint) {
	for count := range limit {
		var found bool
		if text, found = cut(text, character); !found {
			return text, count
		}
	}
	return text, limit
}

// stripAcross removes a character up to start times from the start of all the fragments, and stop from their end.
func stripAcross(character string, start, stop uint) func() stage {
	return func() stage {
		left, held := start, uint(0)
		return stage{write: func(text string, emit func(string)) {
			text, count := cutUpTo(strings.CutPrefix, text, character, left)
			if left -= count; text != "" {
				left = 0
			}
			text, count = cutUpTo(strings.CutSuffix, text, character, stop)
			total := held + count
			if text != "" {
				total = count
				text = strings.Repeat(character, int(held)) + text
			}
			held = min(total, stop)
			emit(text + strings.Repeat(character, int(total-held)))
		}}
	}
}
