package hub

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

const scheme = "hf://"

// IsName reports whether text is meant as a name on the hub, and not as a path. It need not be a valid one.
func IsName(text string) bool { return strings.HasPrefix(text, scheme) }

// A name is hf://OWNER/NAME[@REVISION][/FILE].
type name struct {
	id       string // OWNER/NAME
	revision string
	file     string // a file or a folder; "." if none is given
}

const defaultRevision = "main"

var (
	// A slash ends a revision, except in the two kinds of reference that the hub itself makes.
	nameForm = regexp.MustCompile(`^hf://(` + namePart + `/` + namePart + `)` +
		`(?:@(refs/pr/\d+|refs/convert/[\w.-]+|[^/]+))?(?:/(.*))?$`)
	commitForm = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

const namePart = `\w(?:[\w.-]{0,94}\w)?`

func parseName(text string) (name, error) {
	parts := nameForm.FindStringSubmatch(text)
	// The cache joins the parts with "--", so a--b/c would share a folder with a/b--c.
	if parts == nil || strings.Contains(parts[1], "--") || strings.Contains(parts[1], "..") {
		return name{}, fmt.Errorf("%q is not a name of the form %sOWNER/NAME[@REVISION][/FILE]", text, scheme)
	}
	revision, err := url.PathUnescape(cmp.Or(parts[2], defaultRevision))
	if err != nil || revision == "." || !isPlainPath(revision) {
		return name{}, fmt.Errorf("%q: %q is not a branch, a tag or a commit", text, parts[2])
	}
	file := cmp.Or(strings.TrimSuffix(parts[3], "/"), ".")
	if !isPlainPath(file) {
		return name{}, fmt.Errorf("%q: %q is not a path within a repository", text, parts[3])
	}
	return name{parts[1], revision, file}, nil
}

// with returns the name of another file of the same revision.
func (n name) with(file string) string {
	if n.revision == defaultRevision {
		return scheme + n.id + "/" + file
	}
	return scheme + n.id + "@" + url.PathEscape(n.revision) + "/" + file
}

// isPlainPath reports whether a path with slashes stays within any folder that it is joined to, and is safe to print.
// A backslash is refused on every system, as a cache may be shared with Windows.
func isPlainPath(path string) bool {
	_, err := filepath.Localize(path)
	return err == nil && !strings.ContainsFunc(path, func(r rune) bool { return r == '\\' || unicode.IsControl(r) })
}
