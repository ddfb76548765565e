package atomicfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// untidy is read-locked while there are temporary files.
var untidy sync.RWMutex

// Finish waits until there is no temporary file, and blocks all later writing, so that the process can exit.
// It is prompt once the writers' contexts are done.
func Finish() { untidy.Lock() }

// SaveFile replaces one file with what write writes, unless ctx is done first.
func SaveFile(ctx context.Context, path string, write func(io.Writer) error) error {
	if !IsStream(path) { // a pipe has no temporary file, and may block for ever
		untidy.RLock()
		defer untidy.RUnlock()
	}
	return about(path, writeFile(ctx, path, write))
}

func writeFile(ctx context.Context, path string, write func(io.Writer) error) error {
	return Write(path, func(w io.Writer) error {
		// A write to a pipe may block for ever, and an encoder may work long between writes, so neither is waited for.
		done := make(chan error, 1)
		go func() { done <- write(cancellableWriter{ctx, w}) }()
		select {
		case err := <-done:
			return cmp.Or(err, ctx.Err())
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// A cancellableWriter writer stops soon after its context is done.
type cancellableWriter struct {
	ctx context.Context
	to  io.Writer
}

func (w cancellableWriter) Write(data []byte) (written int, err error) {
	const piece = 1 << 20
	for written < len(data) && err == nil {
		if err = w.ctx.Err(); err == nil {
			var n int
			n, err = w.to.Write(data[written:min(written+piece, len(data))])
			written += n
		}
	}
	return written, err
}

// CheckFile returns the error that SaveFile would meet at path, so that no long work is done in vain.
func CheckFile(path string) error {
	if IsStream(path) {
		return nil
	}
	target, err := Target(path)
	if err != nil {
		return about(path, err)
	}
	dir := filepath.Dir(target)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write %s: there is no folder %s", path, dir)
	}
	return about(path, probe(dir))
}

// probe finds out whether files can be made in dir in the only sure way.
func probe(dir string) error {
	untidy.RLock()
	defer untidy.RUnlock()
	scratch, err := os.MkdirTemp(dir, scratchPrefix)
	if err != nil {
		return err
	}
	return os.Remove(scratch)
}

// about names the user's path in an error, in place of a temporary one.
func about(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	} else if linkError, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkError.Err
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
