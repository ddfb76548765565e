package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// A repository is one model's files, on the hub and in the cache.
type repository struct {
	name
	*settings
	remote *client
	local  cache
}

func newRepository(n name, s *settings) *repository {
	return &repository{name: n, settings: s, remote: &client{s, n.id}, local: newCache(s.cache, n.id)}
}

// run does a job on the commit that the revision now stands for, or on the cached one if the hub cannot be asked.
func (r *repository) run(ctx context.Context, do job) (string, error) {
	if r.offline {
		path, err := r.runInCache(ctx, do)
		if errors.Is(err, errNotCached) {
			err = fmt.Errorf("%w, and HF_HUB_OFFLINE forbids a download", err)
		}
		return path, err
	}
	if files, known := r.local.listing(r.revision); known { // the revision is a commit, which never changes
		return do(r.snapshot(r.revision, files), ctx, r.file)
	}
	var latest listing
	cachedPath, isFirst := "", true
	err := r.retry(ctx, func() (err error) {
		latest, err = r.remote.list(ctx, r.revision)
		if isFirst && isTransient(err) && ctx.Err() == nil { // whoever has the files need not sit through the retries
			isFirst = false
			if path, missing := r.runInCache(ctx, do); missing == nil {
				r.tell("using the cached copy of %s, which may be out of date: %v", r.id, err)
				cachedPath = path
				return nil
			}
		}
		return err
	})
	if err != nil || cachedPath != "" {
		return cachedPath, err
	}
	// The cache may be read-only, and still have all that is needed.
	_ = r.local.saveListing(latest.commit, latest.files)
	path, err := do(r.snapshot(latest.commit, latest.files), ctx, r.file)
	if err != nil {
		return "", err
	}
	// This comes last, so that a failed update leaves the revision on the snapshot that works.
	if err := r.local.saveRef(r.revision, latest.commit); err != nil {
		r.tell("the cache cannot record that %s has moved: %v", r.revision, err)
	}
	return path, nil
}

var errNotCached = errors.New("is not in the cache")

func (r *repository) runInCache(ctx context.Context, do job) (string, error) {
	commit := r.local.commit(r.revision)
	if commit == "" {
		return "", fmt.Errorf("the revision %s %w at %s", r.revision, errNotCached, r.cache)
	}
	files, known := r.local.listing(commit)
	if !known {
		files = r.local.present(commit)
	}
	s := r.snapshot(commit, files)
	s.cacheOnly, s.partial = true, !known
	path, err := do(s, ctx, r.file)
	if err == nil && s.partial {
		r.tell("the cache has no list of the files of %s, so those that it lacks are taken not to exist", r.id)
	}
	return path, err
}

// A snapshot is a repository at one commit.
type snapshot struct {
	*repository
	commit    string
	files     []string // sorted
	cacheOnly bool
	partial   bool // files has only those in the cache
}

// snapshot leaves out the files whose names could lead out of the cache. Only those that it keeps are ever fetched.
func (r *repository) snapshot(commit string, files []string) *snapshot {
	files = slices.DeleteFunc(slices.Sorted(slices.Values(files)), func(f string) bool { return f == "." || !isPlainPath(f) })
	return &snapshot{repository: r, commit: commit, files: slices.Compact(files)}
}

func (s *snapshot) has(file string) bool {
	_, found := slices.BinarySearch(s.files, file)
	return found
}

// lacks returns the error for something that is not among the files.
func (s *snapshot) lacks(what string) error {
	if s.partial {
		return fmt.Errorf("%s %w", what, errNotCached)
	}
	return fmt.Errorf("%s is not in the repository", what)
}

func (s *snapshot) path(file string) string {
	return filepath.Join(s.local.snapshot(s.commit), filepath.FromSlash(file))
}

// fetch makes sure that a file is at its path.
func (s *snapshot) fetch(ctx context.Context, file string) error {
	switch {
	case !s.has(file):
		return s.lacks(file)
	case exists(s.path(file)):
		return nil
	case s.cacheOnly:
		return fmt.Errorf("%s %w", file, errNotCached)
	}
	if err := s.download(ctx, file); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// exists is false for a link whose blob has been deleted.
func exists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
