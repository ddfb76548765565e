// Package docs tests the Markdown of the whole repository: its Go code, and its links.
package docs

import (
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var root = os.DirFS("..")

// pages yields the name and the text of each Markdown file.
func pages(t *testing.T) iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		for _, pattern := range []string{"*.md", "docs/*.md", "bench/*.md", "tools/*.md"} {
			names, _ := fs.Glob(root, pattern) // the patterns are well formed
			if len(names) == 0 {
				t.Fatalf("no page matches %s", pattern)
			}
			for _, name := range names {
				if !yield(name, read(t, name)) {
					return
				}
			}
		}
	}
}

func read(t *testing.T, name string) string {
	text, err := fs.ReadFile(root, name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

var (
	fence       = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	inlineCode  = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(text string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(fence.ReplaceAllString(text, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func brokenLinks(t *testing.T, page, text string) (broken []string) {
	prose := inlineCode.ReplaceAllString(fence.ReplaceAllString(text, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		to, err := url.Parse(match[1])
		if err == nil && to.IsAbs() {
			continue
		}
		target := page
		if err == nil && to.Path != "" {
			target = path.Join(path.Dir(page), to.Path)
			_, err = fs.Stat(root, target)
		}
		if err != nil || to.Fragment != "" && !slices.Contains(anchors(read(t, target)), to.Fragment) {
			broken = append(broken, match[1])
		}
	}
	return broken
}

func TestLinksResolve(t *testing.T) {
	for page, text := range pages(t) {
		if broken := brokenLinks(t, page, text); broken != nil {
			t.Errorf("%s has broken links: %v", page, broken)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	text := "[a](../LICENSE) [b](absent.md) [c](releasing.md#the-api) [d](#absent) `f[T](x)` [e](https://example.com/x)"
	if got, want := brokenLinks(t, "docs/cli.md", text), []string{"absent.md", "#absent"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for page := range pages(t) {
		if path.Dir(page) == "docs" && !strings.Contains(readme, "("+page+")") {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}
