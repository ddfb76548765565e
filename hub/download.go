package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/kn/kn/limits"
)

// download puts a file in the snapshot. Its contents are fetched only if no other commit has brought them already.
func (s *snapshot) download(ctx context.Context, file string) error {
	var b blob
	err := s.retry(ctx, func() (err error) {
		b, err = s.remote.describe(ctx, s.commit, file)
		return err
	})
	if err = cmp.Or(err, s.checkSize(b.size)); err != nil {
		return err
	}
	lock, err := s.local.lock(ctx, b.checksum, func() { s.tell("waiting for another download of %s", file) })
	if err != nil {
		return err
	}
	defer lock.Close()
	if exists(s.path(file)) {
		return nil
	}
	stored := s.local.blob(b.checksum)
	// huggingface_hub tests only the size of what it downloads.
	isNew := !exists(stored) || b.verify(ctx, stored) != nil
	if isNew {
		if err := s.store(ctx, file, b); err != nil {
			return err
		}
	}
	return s.link(stored, s.path(file), isNew)
}

func (s *snapshot) checkSize(size int64) error {
	if most := cmp.Or(s.limits.FileBytes, limits.Defaults().FileBytes); size > most {
		return fmt.Errorf("%w: it has at least %d bytes, and the limit on a file is %d", limits.ErrExceeded, size, most)
	}
	return nil
}

// store downloads a blob, which gets its name only once it is whole, right and on the disk.
func (s *snapshot) store(ctx context.Context, file string, b blob) error {
	stored := s.local.blob(b.checksum)
	if err := os.MkdirAll(filepath.Dir(stored), 0o777); err != nil {
		return err
	}
	for part := stored + ".incomplete"; ; {
		isResumed := exists(part)
		if err := s.complete(ctx, file, b, part); err != nil {
			return err
		}
		err := b.verify(ctx, part)
		if err == nil {
			return os.Rename(part, stored)
		}
		if !errors.Is(err, errCorrupt) {
			return err
		}
		// If an earlier run left the start, the fault may lie there, and a fresh download is worth a try.
		if stuck := os.Remove(part); stuck != nil || !isResumed {
			return errors.Join(err, stuck)
		}
	}
}

// complete appends to the file at path what it lacks of a blob.
func (s *snapshot) complete(ctx context.Context, file string, b blob, path string) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer out.Close()
	t := &transfer{snapshot: s, out: out, Progress: Progress{File: file, Size: b.size}}
	if t.Done, err = out.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	furthest := t.Done
	err = s.retry(ctx, func() error {
		err := t.resume(ctx)
		if failure, ok := errors.AsType[*transientError](err); ok && t.Done > furthest {
			furthest, failure.advanced = t.Done, true
		}
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(out.Sync(), out.Close())
}

// A transfer writes one file's contents as they arrive.
type transfer struct {
	*snapshot
	Progress
	out *os.File
}

func (t *transfer) resume(ctx context.Context) error {
	if t.Size >= 0 && t.Done >= t.Size {
		return nil
	}
	body, start, err := t.remote.open(ctx, t.commit, t.File, t.Done)
	if err != nil {
		return err
	}
	defer body.Close()
	if t.Done, err = t.out.Seek(start, io.SeekStart); err != nil {
		return err
	}
	if err := t.out.Truncate(start); err != nil {
		return err
	}
	t.report(t.Progress)
	if _, err := io.CopyBuffer(t, body, make([]byte, 256<<10)); err != nil {
		return err
	}
	if t.Done < t.Size {
		return &transientError{error: fmt.Errorf("the hub sent only %d of %d bytes", t.Done, t.Size)}
	}
	return nil
}

func (t *transfer) Write(data []byte) (int, error) {
	end := t.Done + int64(len(data))
	if t.Size >= 0 && end > t.Size {
		return 0, fmt.Errorf("the hub sent more than the %d bytes that it stated", t.Size)
	}
	if err := t.checkSize(end); err != nil {
		return 0, err
	}
	n, err := t.out.Write(data)
	t.Done += int64(n)
	t.report(t.Progress)
	return n, err
}

// link makes a blob appear at path. Where there are no symbolic links, as is usual on Windows, the snapshot holds the file
// itself: a blob that is new is moved there, and one that others may link to is copied.
func (s *snapshot) link(stored, path string, isNew bool) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	_ = os.Remove(path) // a link whose blob was deleted
	if relative, err := filepath.Rel(filepath.Dir(path), stored); err == nil && !s.noLinks && os.Symlink(relative, path) == nil {
		return nil
	}
	if isNew {
		return os.Rename(stored, path)
	}
	contents, err := os.Open(stored)
	if err != nil {
		return err
	}
	defer contents.Close()
	return save(path, contents)
}
