package jinja

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken     tokenKind = iota
	dataToken              // what is outside the tags
	symbolToken            // an operator, a bracket, or one of {{ }} {% %}
	nameToken              // keywords too
	stringToken            // its text is decoded
	numberToken            // its text is as written
	endOfSource  = ""      // the text of the end token, and the tag that ends the outermost block
	maxNameBytes = 256     // looking a name up is one step, so it must be short
)

type token struct {
	kind tokenKind
	text string
	line int
}

const (
	spaces = `[\s\v\x1c-\x1f\x85\pZ]*`
	digits = `\d+(?:_\d+)*`
)

var (
	tagStart     = regexp.MustCompile(`\{[{%#][-+]?`)
	rawStart     = regexp.MustCompile(`^` + spaces + `raw` + spaces + `(?:-%\}` + spaces + `|%\})`)
	rawEnd       = regexp.MustCompile(`(\{%[-+]?)` + spaces + `endraw` + spaces + `(?:\+%\}|-%\}` + spaces + `|%\}\n?)`)
	commentEnd   = regexp.MustCompile(`\+#\}|-#\}` + spaces + `|#\}\n?`)
	statementEnd = regexp.MustCompile(`^(?:\+%\}|-%\}` + spaces + `|%\}\n?)`)
	outputEnd    = regexp.MustCompile(`^(?:-\}\}` + spaces + `|\}\})`)

	floatStart   = regexp.MustCompile(`^` + digits + `(?:(?:\.` + digits + `)?[eE][-+]?` + digits + `|\.` + digits + `)`)
	integerStart = regexp.MustCompile(`^(?i:0b(?:_?[01])+|0o(?:_?[0-7])+|0x(?:_?[\da-f])+|[1-9](?:_?\d)*|0(?:_?0)*)`)
	nameStart    = regexp.MustCompile(`^[\pL_][\pL\pM\p{Nd}_]*`)
	stringStart  = regexp.MustCompile(`^(?s:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`)
	symbolStart  = regexp.MustCompile(`^(?://|\*\*|[=!<>]=|[-+/*%~\[\](){}<>=.:|,;])`)
)

type lexer struct {
	source string
	at     int
	line   *int
	tokens []token
}

// lex splits source into tokens as Jinja does with trim_blocks and lstrip_blocks. It keeps *line at its place.
func lex(source string, line *int) []token {
	source = strings.TrimSuffix(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source), "\n")
	l := &lexer{source: source, line: line}
	*line = 1
	for {
		found := tagStart.FindStringIndex(l.rest())
		if found == nil {
			l.emit(dataToken, l.rest())
			l.skip(len(l.rest()))
			l.emit(endToken, endOfSource)
			return l.tokens
		}
		opening := l.rest()[found[0]:found[1]]
		l.data(found[0], opening)
		l.skip(len(opening))
		switch opening[:2] {
		case "{#":
			l.skip(l.find(commentEnd, "a comment")[1])
		case "{{":
			l.tag("{{", outputEnd, "}}")
		default:
			if l.take(rawStart) == "" {
				l.tag("{%", statementEnd, "%}")
				break
			}
			end := l.find(rawEnd, "a raw block")
			l.data(end[0], l.rest()[end[2]:end[3]])
			l.skip(end[1] - end[0])
		}
	}
}

func (l *lexer) rest() string { return l.source[l.at:] }

func (l *lexer) skip(n int) {
	*l.line += strings.Count(l.rest()[:n], "\n")
	l.at += n
}

func (l *lexer) take(pattern *regexp.Regexp) string {
	match := pattern.FindString(l.rest())
	l.skip(len(match))
	return match
}

func (l *lexer) find(end *regexp.Regexp, what string) []int {
	found := end.FindStringSubmatchIndex(l.rest())
	if found == nil {
		panic(fail("%s has no end", what))
	}
	return found
}

func (l *lexer) emit(kind tokenKind, text string) {
	if kind != dataToken || text != "" {
		l.tokens = append(l.tokens, token{kind, text, *l.line})
	}
}

// data takes n bytes as they are, less the white space that the tag after them removes.
func (l *lexer) data(n int, opening string) {
	text := l.rest()[:n]
	lastLine := strings.LastIndexByte(text, '\n') + 1
	beginsLine := lastLine > 0 || l.at == 0 || l.source[l.at-1] == '\n'
	switch {
	case strings.HasSuffix(opening, "-"):
		text = strings.TrimRightFunc(text, isSpace)
	case (opening == "{%" || opening == "{#") && beginsLine && strings.TrimFunc(text[lastLine:], isSpace) == "":
		text = text[:lastLine]
	}
	l.emit(dataToken, text)
	l.skip(n)
}

func (l *lexer) tag(opening string, end *regexp.Regexp, closing string) {
	l.emit(symbolToken, opening)
	for brackets := 0; ; {
		l.skip(len(l.rest()) - len(strings.TrimLeftFunc(l.rest(), isSpace)))
		if line := *l.line; brackets <= 0 && l.take(end) != "" {
			l.tokens = append(l.tokens, token{symbolToken, closing, line})
			return
		}
		kind, text := l.word()
		l.emit(kind, text)
		if kind == symbolToken && strings.Contains("([{", text) {
			brackets++
		} else if kind == symbolToken && strings.Contains(")]}", text) {
			brackets--
		}
	}
}

func (l *lexer) word() (tokenKind, string) {
	if l.source[l.at-1] != '.' { // x.0.1 is x[0][1]
		if text := l.take(floatStart); text != "" {
			return numberToken, text
		}
	}
	if text := l.take(integerStart); text != "" {
		return numberToken, text
	}
	if text := l.take(nameStart); len(text) > maxNameBytes {
		panic(fail("a name has more than %d bytes", maxNameBytes))
	} else if text != "" {
		return nameToken, text
	}
	if text := l.take(stringStart); text != "" {
		return stringToken, unescape(text[1 : len(text)-1])
	}
	if text := l.take(symbolStart); text != "" {
		return symbolToken, text
	}
	if l.rest() == "" {
		panic(fail("a tag has no end"))
	}
	panic(fail("cannot read %.20q", l.rest()))
}

// unescape decodes Python's escapes. Those that it does not know keep their backslash.
func unescape(s string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, `\`)
		b.WriteString(before)
		if !found {
			return b.String()
		}
		c, size := utf8.DecodeRuneInString(after)
		s = after[size:]
		switch {
		case c == '\n':
		case c == '\'' || c == '"':
			b.WriteRune(c)
		case strings.ContainsRune(`\abfnrtvxuU`, c):
			code, _, rest, err := strconv.UnquoteChar(`\`+after[:min(len(after), 9)], 0)
			if err != nil {
				panic(fail(`the escape \%.9s is not a character`, after))
			}
			b.WriteRune(code)
			s = after[min(len(after), 9)-len(rest):]
		case '0' <= c && c <= '7':
			octal := after[:min(len(after), 3)]
			octal = octal[:len(octal)-len(strings.TrimLeft(octal, "01234567"))]
			code, _ := strconv.ParseInt(octal, 8, 32) // it is one to three digits
			b.WriteRune(rune(code))
			s = after[len(octal):]
		case c == 'N':
			panic(lacking(`the escape \N`))
		case c >= utf8.RuneSelf: // Jinja has spelt it as an escape by then, whose backslash this one escapes
			b.WriteString(pythonEscape(c))
		default:
			b.WriteString(`\` + string(c))
		}
	}
}
