package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kn/kn/internal/atomicfile"
)

// A cache is one repository's part of huggingface_hub's cache:
//
//	.locks/models--OWNER--NAME/CHECKSUM.lock
//	models--OWNER--NAME/
//		blobs/CHECKSUM            a file's contents, with .incomplete after the name until they are checked
//		snapshots/COMMIT/FILE     a link to a blob
//		refs/REVISION             a commit
//		trees/COMMIT.json         huggingface_hub's list of a commit's files
//		kn/COMMIT.json            ours, which has only their names
type cache struct{ folder, locks string }

func newCache(root, id string) cache {
	name := "models--" + strings.ReplaceAll(id, "/", "--")
	return cache{filepath.Join(root, name), filepath.Join(root, ".locks", name)}
}

func (c cache) blob(checksum string) string   { return filepath.Join(c.folder, "blobs", checksum) }
func (c cache) snapshot(commit string) string { return filepath.Join(c.folder, "snapshots", commit) }
func (c cache) ref(revision string) string    { return filepath.Join(c.folder, "refs", revision) }
func (c cache) names(commit string) string    { return filepath.Join(c.folder, "kn", commit+".json") }
func (c cache) tree(commit string) string     { return filepath.Join(c.folder, "trees", commit+".json") }

// commit returns what a revision stood for when it was last fetched, or "".
func (c cache) commit(revision string) string {
	if commitForm.MatchString(revision) {
		return revision
	}
	saved, _ := os.ReadFile(c.ref(revision)) // then there is no commit
	return commitForm.FindString(strings.TrimSpace(string(saved)))
}

func (c cache) saveRef(revision, commit string) error {
	if c.commit(revision) == commit {
		return nil
	}
	return save(c.ref(revision), strings.NewReader(commit))
}

// listing returns all the files that a commit has on the hub, if that was recorded. Without it, a file that was never
// fetched cannot be told from one that does not exist.
func (c cache) listing(commit string) (files []string, known bool) {
	if !commitForm.MatchString(commit) {
		return nil, false
	}
	if readJSON(c.names(commit), &files) {
		return files, true
	}
	var tree struct {
		Version int `json:"format_version"`
		Files   map[string]struct{}
	}
	known = readJSON(c.tree(commit), &tree) && tree.Version == 1
	return slices.Collect(maps.Keys(tree.Files)), known
}

func (c cache) saveListing(commit string, files []string) error {
	if _, known := c.listing(commit); known {
		return nil
	}
	// To huggingface_hub, a repository without this folder is corrupt.
	if err := os.MkdirAll(filepath.Dir(c.snapshot(commit)), 0o777); err != nil {
		return err
	}
	text, _ := json.Marshal(files) // strings cannot fail
	return save(c.names(commit), bytes.NewReader(text))
}

// present returns the files that a snapshot holds.
func (c cache) present(commit string) (files []string) {
	_ = fs.WalkDir(os.DirFS(c.snapshot(commit)), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() { // what cannot be read is not there
			files = append(files, file)
		}
		return nil
	})
	return files
}

// lock keeps every other process and goroutine from a blob. It calls onWait if one of them is there first.
func (c cache) lock(ctx context.Context, checksum string, onWait func()) (io.Closer, error) {
	if err := os.MkdirAll(c.locks, 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(c.locks, checksum+".lock"), flock.SetPermissions(0o664))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		onWait()
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	return lock, err
}

func readJSON(path string, into any) bool {
	text, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(text, into) == nil
}

func save(path string, contents io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.Copy(w, contents)
		return err
	})
}
