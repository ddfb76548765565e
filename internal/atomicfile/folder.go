package atomicfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const scratchPrefix = ".kn-"

// An Entry is a file to be written within a folder.
type Entry struct {
	Name  string
	Write func(io.Writer) error
}

// CheckFolder returns the error that SaveFolder would meet with these entries, without writing them.
func CheckFolder(dir string, entries []Entry) error {
	existing, err := locate(dir, entries)
	if err != nil {
		return err
	}
	return about(dir, probe(existing))
}

// locate returns dir if it exists, and otherwise the nearest folder above it that does.
func locate(dir string, entries []Entry) (string, error) {
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name)
		// A link is replaced and not followed, so that nothing outside dir changes.
		if info, err := os.Lstat(path); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			if _, err := Target(path); err != nil {
				return "", about(path, err)
			}
		}
	}
	for at := filepath.Clean(dir); ; at = filepath.Dir(at) {
		info, err := os.Stat(at)
		switch {
		case err == nil && info.IsDir():
			return at, nil
		case err == nil:
			return "", fmt.Errorf("cannot write into %s: it is not a folder", at)
		case !errors.Is(err, fs.ErrNotExist) || at == filepath.Dir(at):
			return "", about(dir, err)
		}
		if _, err := os.Lstat(at); err == nil {
			return "", fmt.Errorf("cannot write into %s: it is a link to nothing", at)
		}
	}
}

// SaveFolder writes all the entries into dir, which it makes if need be, or else changes nothing.
// Other files in dir are left alone.
func SaveFolder(ctx context.Context, dir string, entries []Entry) error {
	existing, err := locate(dir, entries)
	if err != nil {
		return err
	}
	untidy.RLock()
	defer untidy.RUnlock()
	scratch, err := os.MkdirTemp(existing, scratchPrefix)
	if err != nil {
		return about(dir, err)
	}
	defer os.RemoveAll(scratch)
	for _, entry := range entries {
		if err := writeFile(ctx, filepath.Join(scratch, entry.Name), entry.Write); err != nil {
			return about(filepath.Join(dir, entry.Name), err)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return about(dir, err)
	}
	return swapIn(scratch, dir, entries)
}

// swapIn moves the entries from scratch to dir. What they replace is set aside, and put back if a move fails.
func swapIn(scratch, dir string, entries []Entry) error {
	aside, err := os.MkdirTemp(scratch, scratchPrefix)
	if err != nil {
		return about(dir, err)
	}
	var made [][2]string
	move := func(from, to string) error {
		err := os.Rename(from, to)
		if err == nil {
			made = append(made, [2]string{from, to})
		}
		return err
	}
	for _, entry := range entries {
		fresh, path := filepath.Join(scratch, entry.Name), filepath.Join(dir, entry.Name)
		if old, err := os.Lstat(path); err == nil && old.Mode().IsRegular() {
			_ = os.Chmod(fresh, old.Mode().Perm()) // some file systems have no permissions
		}
		err := move(path, filepath.Join(aside, entry.Name))
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			err = move(fresh, path)
		}
		if err != nil {
			for _, m := range slices.Backward(made) {
				err = errors.Join(err, os.Rename(m[1], m[0]))
			}
			return about(path, err)
		}
	}
	SyncFolder(dir)
	return nil
}
