// Package atomicfile writes files whole or not at all. [SaveFile] and [SaveFolder] are for a command: neither an error
// nor Ctrl-C leaves a part of its files, or a temporary one.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// descriptor matches the names that a shell has for files which are open already.
var descriptor = regexp.MustCompile(`^/(dev/std(in|out|err)|(dev|proc/self)/fd/\d+)$`)

// IsStream reports whether path is a pipe, a device or an open descriptor, which cannot be replaced.
// A descriptor may lead to an ordinary file, as in "-o /dev/stdout >>log", but what that holds is not ours to drop.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && (!info.Mode().IsRegular() || descriptor.MatchString(path))
}

// Target returns the file that Write would make or replace for a path that is no stream. It follows symbolic links.
// It refuses one that may not be written, since renaming would ask only the folder's permission.
func Target(path string) (string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		link, notLink := os.Readlink(path)
		if notLink != nil {
			return path, nil
		}
		return Target(follow(path, link)) // Stat has refused loops
	}
	if err != nil {
		return "", err
	}
	if info.IsDir() {
		return "", &fs.PathError{Op: "open", Path: path, Err: errors.New("it is a folder")}
	}
	if info.Mode().Perm()&0o222 == 0 {
		return "", &fs.PathError{Op: "open", Path: path, Err: errors.New("the file is read-only")}
	}
	// Other errors, such as that of a program which is running, do not stand in the way of a rename.
	if file, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		_ = file.Close() // nothing was written
	} else if errors.Is(err, fs.ErrPermission) {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// follow returns where a link at path leads.
func follow(path, link string) string {
	switch {
	case filepath.VolumeName(link) != "":
		return link
	case link != "" && os.IsPathSeparator(link[0]): // on Windows, the root of the link's own drive
		return filepath.VolumeName(path) + link
	}
	dir, _ := filepath.Split(path)
	return dir + link // Join would resolve .. without regard to links
}

// Write gives write a new file beside path, and renames that once it is whole and on the disk. A file that it replaces
// passes on its permissions, and a symbolic link stays one. A stream is written in place.
func Write(path string, write func(io.Writer) error) error {
	if IsStream(path) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	}
	path, err := Target(path)
	if err != nil {
		return err
	}
	// os.CreateTemp would ignore the umask and make the result private.
	dir, _ := filepath.Split(path)
	scratch := dir + ".kn-" + rand.Text()
	file, err := os.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(scratch)
	if old, err := os.Stat(path); err == nil {
		_ = file.Chmod(old.Mode().Perm()) // some file systems have no permissions
	}
	if err := fill(file, write); err != nil {
		return err
	}
	if err := os.Rename(scratch, path); err != nil {
		return err
	}
	SyncFolder(dir + ".")
	return nil
}

// flush is replaced by tests, which cannot see the disk.
var flush = (*os.File).Sync

// fill writes a file that is to be renamed, and closes it. It waits for the disk, which may otherwise get the new name
// before the contents: a crash would then leave an empty file in place of a good one.
func fill(file *os.File, write func(io.Writer) error) error {
	err := write(file)
	if err == nil {
		err = flush(file)
	}
	return errors.Join(err, file.Close())
}

// SyncFolder makes the renames in a folder outlast a crash. Windows and some file systems refuse, and so does a folder
// that may be written but not read. That is no error: a crash then leaves the old files or the new, each whole.
func SyncFolder(dir string) {
	if folder, err := os.Open(dir); err == nil {
		_, _ = flush(folder), folder.Close()
	}
}
