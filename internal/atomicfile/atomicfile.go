// Package atomicfile writes files whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write gives write a new file beside path, and renames that once it is whole. A file that it replaces passes on its
// permissions, and a symbolic link stays one. A pipe or a device cannot be replaced, and is written in place.
func Write(path string, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	exists := err == nil
	if exists && !old.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	if exists {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	// os.CreateTemp would ignore the umask and make the result private.
	scratch := filepath.Join(filepath.Dir(path), ".kn-"+rand.Text())
	file, err := os.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(scratch)
	if exists {
		_ = file.Chmod(old.Mode().Perm()) // some file systems have no permissions
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(scratch, path)
}
