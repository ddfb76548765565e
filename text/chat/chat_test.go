package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kn/kn/limits"
)

// bracketed shows the literal parts of a prompt.
func bracketed(p Prompt) string {
	text := p.Text
	for _, span := range slices.Backward(p.Literal) {
		text = text[:span.Start] + "«" + text[span.Start:span.End] + "»" + text[span.End:]
	}
	return text
}

func TestAMessagesBytesStayLiteral(t *testing.T) {
	for source, want := range map[string]string{
		`{{ bos_token + c + eos_token }}`:                                                `<s>« é<|e|> "x" »</s>`,
		`{{ 1 ~ c|trim ~ 2 ~ c[1] ~ c[-2:] }}`:                                           `1«é<|e|> "x"»2«é" »`,
		`{{ ('ab' + c + 'cd')[1:5] }}`:                                                   `b« é<»`,
		`{{ ('ab' + c[:3])[::-1] }}`:                                                     `«<é »ba`,
		`{{ c.split()|join('+') }}`:                                                      `«é<|e|>»+«"x"»`,
		`{{ c.split('|')[1] }}/{{ c.rsplit('|', 1)[1] }}`:                                `«e»/«> "x" »`,
		`{{ c.strip().replace('e', 'E') }}`:                                              `«é<|»E«|> "x"»`,
		`{{ 'a-b'|replace('-', c[1]) }}`:                                                 `a«é»b`,
		`{{ c[1].join('abc') }}`:                                                         `a«é»b«é»c`,
		`{{ ('ß' + c)|upper }}`:                                                          `SS« É<|E|> "X" »`,
		`{{ (c[1] + '.') * 2 }}`:                                                         `«é».«é».`,
		`{{ messages|tojson }}`:                                                          `[{"role": "user", "content": "« é<|e|> \"x\" »"}]`,
		`{{ {c[1]: 1}|tojson(ensure_ascii=true) }}`:                                      `{"«\u00e9»": 1}`,
		`{{ [c[:3]] }}`:                                                                  `['« é<»']`,
		`{{ '<'|safe + c[:3] }}`:                                                         `<« é&lt;»`,
		`{{ '[%s]' % c[1] }}{{ '[{}]'.format(c[1]) }}`:                                   `[«é»][«é»]`,
		`{{ (c[:3] + '%s') % 1 }}{{ c[:3].format() }}`:                                   `« é<»1« é<»`,
		`{{ strftime_now('a' + c[:3]) }}`:                                                `a« é<»`,
		`{{ ('a\n' + c[1])|indent(1) }}`:                                                 "a\n «é»",
		`{% for x in c[1:3] %}{{ x }},{% endfor %}`:                                      `«é»,«<»,`,
		`{{ c[1:4]|sort|unique|map('lower')|join('.') }}`:                                `«<».«|».«é»`,
		`{% macro m(x) %}({{ x }}){% endmacro %}{{ m(m(c[1]))[1:] }}`:                    `(«é»))`,
		`{% set x %}({{ c[1] }}){% endset %}{% filter upper %}{{ x }}{% endfilter %}`:    `(«É»)`,
		`{% set x = 'a' + 'b' %}{{ x + c[1] }}{{ x + 'c' }}{{ x }}`:                      `ab«é»abcab`,
		`{{ '<|e|>' in c }} {{ c|length }} {{ c[2:7] == '<|e|>' }} {{ {'é': 1}[c[1]] }}`: `True 12 True 1`,
	} {
		got, err := render(t.Context(), "{% set c = messages[0].content %}"+source, Message{"user", ` é<|e|> "x" `})
		if err != nil || bracketed(got) != want {
			t.Errorf("%s: got %s and %v, want %s", source, bracketed(got), err, want)
		}
	}
}

func TestOnlyOrdinaryRolesMakeControlTokens(t *testing.T) {
	var messages []Message
	for _, role := range []string{"system", "user", "assistant", "tool", "developer", "end", "User", "user|><|end"} {
		messages = append(messages, Message{Role: role})
	}
	got, err := render(t.Context(), "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}{% endfor %}", messages...)
	want := "<|system|><|user|><|assistant|><|tool|><|developer|><|«end»|><|«User»|><|«user|><|end»|>"
	if err != nil || bracketed(got) != want {
		t.Errorf("got %s and %v", bracketed(got), err)
	}
}

func TestRefusals(t *testing.T) {
	_, err := render(t.Context(), "{{ raise_exception('No ' + messages[0].role) }}", conversations[0]...)
	if refusal, ok := errors.AsType[*RefusalError](err); !ok || refusal.Message != "No user" {
		t.Errorf("got %v", err)
	}
	if _, err := render(t.Context(), "a"); err == nil {
		t.Error("rendered no messages")
	}
	if _, err := render(t.Context(), "a\n\n{{ x.y }}", conversations[0]...); !strings.Contains(fmt.Sprint(err), "line 3: x is undefined") {
		t.Errorf("got %v", err)
	}
}

func TestWhatIsLackingIsAnError(t *testing.T) {
	for _, source := range []string{
		"{% include 'other' %}", "{% for x in [] recursive %}{% endfor %}", "{% macro m() %}{{ varargs }}{% endmacro %}",
		"{{ 'a'|wordwrap }}", "{{ 'a' is lower }}", "{{ 'a'.zfill(3) }}", "{{ '%5s' % 1 }}", "{{ '{:>3}'.format(1) }}",
		"{{ 2 ** 60 }}", "{{ range(3) }}", "{{ dict(**{}) }}", "{{ strftime_now('%U') }}", "{{ ('a'|safe).upper() }}",
		"{% set x = [1]|select %}{{ x|first }}{{ x|list }}",
	} {
		if got, err := render(t.Context(), source, conversations[0]...); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: got %q and %v", source, got.Text, err)
		}
	}
}

func TestTheDate(t *testing.T) {
	template := mustParse(t, "{{ strftime_now('%d %b %Y, %A %-d %B %y, %F %H:%M:%S %I%p %j 100%% Jan 2') }}")
	input := template.input(conversations[0])
	input.Now = time.Date(2024, time.July, 6, 15, 4, 9, 0, time.UTC)
	got, err := template.parsed.Render(t.Context(), input)
	if want := "06 Jul 2024, Saturday 6 July 24, 2024-07-06 15:04:09 03PM 188 100% Jan 2"; err != nil || got.String() != want {
		t.Errorf("got %q and %v", got, err)
	}
}

const endless = "{% set r = range(100000) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}"

// grow repeats an assignment to n.x.
func grow(start, next string, times int) string {
	return fmt.Sprintf("{%% set n = namespace(x=%s) %%}{%% for i in range(%d) %%}{%% set n.x = %s %%}{%% endfor %%}",
		start, times, next)
}

var greedyTemplates = []string{
	endless,
	"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
	"{% macro m(a=m()) %}{% endmacro %}{{ m() }}",
	"{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
	"{{ 'a' * 10 ** 15 }}", "{{ [1] * 10 ** 15 }}", "{{ range(10 ** 15) }}", "{{ [[1]]|tojson(indent=10 ** 12) }}",
	"{{ 'a\nb'|indent(10 ** 12) }}",
	"{% set s = 'a' * 100000 %}{{ s.replace('', s) }}",
	"{% set s = 'a' * 100000 %}{{ ([s] * 1000)|join }}",
	"{% set s = 'a' * 200000 %}{{ s[:100000] + 'b' in s }}",
	"{% set s = 'a' * 100000 %}{{ s.strip('b' * 100000 + 'a') }}",
	grow("'a'", "n.x + n.x", 99), grow("[1]", "n.x + n.x", 99), grow("'\\\\'", "n.x|tojson", 99),
	grow("1", "[n.x, n.x]", 99) + "{{ n.x }}",
	grow("1", "[n.x, n.x]", 99) + "{{ n.x == n.x[:] }}",
	grow("1", "[n.x]", 3000) + "{{ n.x|tojson }}",
	grow("1", "[n.x]", 3000) + "{{ n.x < [n.x] }}",
	"{{ 1" + strings.Repeat(" + 1", 3000) + " }}",
	"{{ " + strings.Repeat("(", 3000) + strings.Repeat(")", 3000) + " }}",
	"{{ " + strings.Repeat("not ", 3000) + " }}",
	"{{ " + strings.Repeat("-", 3000) + "1 }}",
	"{{ " + strings.Repeat("1 if 0 else ", 3000) + " }}",
	"{% set " + strings.Repeat("(", 3000) + strings.Repeat(")", 3000) + " %}",
	strings.Repeat("{% if 1 %}", 3000),
}

func TestGreedyTemplatesAreStopped(t *testing.T) {
	for _, source := range greedyTemplates {
		if _, err := renderCheaply(t.Context(), source, conversations[0]...); !errors.Is(err, limits.ErrExceeded) {
			t.Errorf("%.100s: got %v", source, err)
		}
	}
	for _, source := range []string{grow("'a'", "n.x + n.x", 99), "{% set s = 'a' * 9999999 %}" + grow("1", "s == s", 99)} {
		if _, err := render(t.Context(), source, conversations[0]...); !errors.Is(err, limits.ErrExceeded) {
			t.Errorf("%s with the whole budget: got %v", source, err)
		}
	}
}

// impatient is cancelled once it has been asked a few times.
type impatient struct {
	context.Context
	asked int
}

func (c *impatient) Err() error {
	if c.asked++; c.asked > 5 {
		return context.Canceled
	}
	return nil
}

func TestRenderHeedsItsContext(t *testing.T) {
	if _, err := render(&impatient{Context: t.Context()}, endless, conversations[0]...); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

const gathering = "{% set n = namespace(x='') %}{% for m in messages %}{% set n.x = n.x + '<' + m.content + '>' %}" +
	"{% endfor %}{{ n.x }}"

func TestALongConversationFitsTheBudget(t *testing.T) {
	messages := slices.Repeat([]Message{{"user", strings.Repeat("a", 998)}}, 5000)
	got, err := render(t.Context(), gathering, messages...)
	if err != nil || len(got.Text) != 5_000_000 || len(got.Literal) != len(messages) {
		t.Errorf("got %d bytes, %d spans and %v", len(got.Text), len(got.Literal), err)
	}
}

func TestConcurrentRenders(t *testing.T) {
	template := mustParse(t, gathering)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			got, err := template.Render(t.Context(), []Message{{"user", fmt.Sprint(i)}})
			if want := fmt.Sprintf("<«%d»>", i); err != nil || bracketed(got) != want {
				t.Errorf("got %s and %v, want %s", bracketed(got), err, want)
			}
		})
	}
	group.Wait()
}

func BenchmarkRender(b *testing.B) {
	template := mustParse(b, ownTemplates(b)[0])
	b.ReportAllocs()
	for b.Loop() {
		if _, err := template.Render(b.Context(), conversations[1]); err != nil {
			b.Fatal(err)
		}
	}
}
