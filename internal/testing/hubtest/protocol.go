package hubtest

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Checksum returns the hub's name for a file's contents.
func Checksum(file string, contents []byte) string {
	if isLarge(file) {
		return fmt.Sprintf("%x", sha256.Sum256(contents))
	}
	return gitName(contents)
}

func gitName(contents []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(contents), contents)))
}

// isLarge goes by the name, as .gitattributes does.
func isLarge(file string) bool {
	return !slices.Contains([]string{".json", ".jinja", ".md", ".txt"}, path.Ext(file))
}

// A route has a repository, a revision and a file, of which the last two may be empty.
type route struct {
	form  *regexp.Regexp
	serve func(h *Hub, w http.ResponseWriter, r *http.Request, a address)
}

type address struct {
	id, commit, file string
	files            Files
}

var routes = []route{
	{regexp.MustCompile(`^/api/models/([^/]+/[^/]+)(?:/revision/([^/]+))?()$`), (*Hub).serveInfo},
	{regexp.MustCompile(`^/api/models/([^/]+/[^/]+)/tree/([^/]+)()$`), (*Hub).serveTree},
	{regexp.MustCompile(`^/api/resolve-cache/models/([^/]+/[^/]+)/([^/]+)/(.+)$`), (*Hub).serveSmall},
	{regexp.MustCompile(`^/([^/]+/[^/]+)/resolve/([^/]+)/(.+)$`), (*Hub).redirect},
}

func (h *Hub) serveHub(w http.ResponseWriter, r *http.Request) {
	for _, route := range routes {
		if parts := route.form.FindStringSubmatch(r.URL.EscapedPath()); parts != nil {
			revision, _ := url.PathUnescape(cmp.Or(parts[2], "main")) // net/http has checked the escapes
			file, _ := url.PathUnescape(parts[3])
			if a, found := h.find(w, r, parts[1], revision, file); found {
				route.serve(h, w, r, a)
			}
			return
		}
	}
	http.NotFound(w, r)
}

// find answers the request itself if there is no such thing.
func (h *Hub) find(w http.ResponseWriter, r *http.Request, id, revision, file string) (a address, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	refuse := func(status int, code string) (address, bool) {
		w.Header().Set("X-Error-Code", code)
		w.WriteHeader(status)
		return a, false
	}
	repository := h.repositories[id]
	if repository == nil || repository.token != "" && r.Header.Get("Authorization") != "Bearer "+repository.token {
		return refuse(http.StatusUnauthorized, "RepoNotFound")
	}
	a = address{id: id, commit: cmp.Or(repository.refs[revision], revision), file: file}
	if a.files, found = repository.commits[a.commit]; !found {
		return refuse(http.StatusNotFound, "RevisionNotFound")
	}
	w.Header().Set("X-Repo-Commit", a.commit)
	if _, found := a.files[file]; file != "" && !found {
		return refuse(http.StatusNotFound, "EntryNotFound")
	}
	return a, true
}

type object = map[string]any

func (*Hub) serveInfo(w http.ResponseWriter, _ *http.Request, a address) {
	siblings := []object{}
	for _, file := range slices.Sorted(maps.Keys(a.files)) {
		siblings = append(siblings, object{"rfilename": file})
	}
	_ = json.NewEncoder(w).Encode(object{"id": a.id, "sha": a.commit, "siblings": siblings}) // the client may have left
}

func (*Hub) serveTree(w http.ResponseWriter, _ *http.Request, a address) {
	entries := []object{}
	for file, contents := range a.files {
		entry := object{"type": "file", "path": file, "size": len(contents), "oid": gitName(contents)}
		if isLarge(file) {
			entry["lfs"] = object{"oid": Checksum(file, contents), "size": len(contents), "pointerSize": 130}
		}
		entries = append(entries, entry)
	}
	_ = json.NewEncoder(w).Encode(entries) // the client may have left
}

func (h *Hub) redirect(w http.ResponseWriter, r *http.Request, a address) {
	checksum := Checksum(a.file, a.files[a.file])
	w.Header().Set("X-Linked-Etag", strconv.Quote(checksum))
	if isLarge(a.file) {
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(a.files[a.file])))
		http.Redirect(w, r, h.StorageURL+"/storage/"+checksum+"?signature=secret", http.StatusFound)
		return
	}
	next := url.URL{Path: "/api/resolve-cache/models/" + a.id + "/" + a.commit + "/" + a.file}
	http.Redirect(w, r, next.String(), http.StatusTemporaryRedirect)
}

func (*Hub) serveSmall(w http.ResponseWriter, r *http.Request, a address) {
	w.Header().Set("Etag", strconv.Quote(gitName(a.files[a.file])))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(a.files[a.file]))
}

func (h *Hub) serveStorage(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	contents, found := h.blobs[strings.TrimPrefix(r.URL.Path, "/storage/")]
	h.mu.Unlock()
	if !found {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Etag", `"the-storage's-own"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(contents))
}
