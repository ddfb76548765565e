// Package files gives a model's file and its external data, to be read again at any time.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kn/kn/internal/core/quota"
)

// A File remembers what a file was like when it was found. It is safe for concurrent use, except for KeepOpen
// and Close.
type File struct {
	name string
	size int64
	info fs.FileInfo
	open func() (fs.File, error)
	// beside finds a file by a local path from this one's folder.
	beside func(location string) (*File, error)
	// contents are kept only for a file that cannot be read at a position, as one in a zip archive cannot.
	contents *bytes.Reader
	borrowed []byte  // the same, if they are the caller's
	kept     fs.File // see KeepOpen
}

// An Error is a fault in the contents of a file.
type Error struct {
	Name string
	Err  error
}

func (e *Error) Error() string { return e.Name + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Blame returns an [Error] for err, which is not nil.
func (f *File) Blame(err error) error { return &Error{f.name, err} }

// A Finder is [OnDisk], or comes from [InFS] or [InMemory].
type Finder func(name string, bounds quota.Limits) (*File, error)

// OnDisk finds a file of the operating system.
func OnDisk(name string, bounds quota.Limits) (*File, error) {
	// This comes first, as the link to a pipe, such as /dev/stdin, leads to no path.
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, notRegular(name, info)
	}
	target, err := resolve(name)
	if err != nil {
		return nil, err
	}
	f, err := find(name, bounds, func() (fs.FileInfo, error) { return os.Stat(target) },
		func() (fs.File, error) { return openShared(target) })
	if err != nil {
		return nil, err
	}
	parent, _ := filepath.Split(name) // Dir would take "link/.." out of the path, which changes where it leads
	folder, err := resolve(parent + ".")
	f.beside = func(location string) (*File, error) {
		found, err := besideOnDisk(location, folder, filepath.Dir(target))
		if err != nil {
			return nil, err
		}
		return OnDisk(found, bounds)
	}
	return f, err
}

// openShared opens a file that others may delete meanwhile. On Windows, os.Open would forbid that.
func openShared(name string) (*os.File, error) {
	if runtime.GOOS == "windows" {
		return os.OpenInRoot(filepath.Split(name))
	}
	return os.Open(name)
}

// resolve returns a path that depends neither on links nor on the working directory.
func resolve(name string) (string, error) {
	target, err := absolute(name)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return target, err
}

// absolute returns the path at which the system itself would look for name.
func absolute(name string) (string, error) {
	// Windows alone knows where \m.onnx and C:m.onnx lie, and it takes ".." out of a path before it follows links.
	if runtime.GOOS == "windows" {
		return filepath.Abs(name)
	}
	if name == "" || filepath.IsAbs(name) {
		return name, nil
	}
	here, err := os.Getwd()
	return here + string(filepath.Separator) + name, err // Abs would take out "link/.."
}

// besideOnDisk accepts a file in the model's folder, or in the one that the model links into: download caches keep
// every file in a single folder, and link to them by name.
func besideOnDisk(location, folder, targetFolder string) (string, error) {
	target, err := resolve(filepath.Join(folder, location))
	if errors.Is(err, fs.ErrNotExist) {
		if other, otherErr := resolve(filepath.Join(targetFolder, location)); otherErr == nil {
			target, err = other, nil
		}
	}
	if err != nil {
		return "", err
	}
	for _, root := range append(blobFolders(folder), folder, targetFolder) {
		if relative, err := filepath.Rel(root, target); err == nil && filepath.IsLocal(relative) {
			return target, nil
		}
	}
	return "", fmt.Errorf("%q is a link that leads outside the model's folder", location)
}

// blobFolders returns where Hugging Face's cache keeps the files of the snapshot that folder lies in, if it lies in one.
// They are split between the repository's own blobs and a store that all repositories share, so a model and its data may
// be in different folders. Only the place of folder decides this, and no link that came with a model. Nor are the results
// resolved: if one is a link, then no resolved path lies within it.
func blobFolders(folder string) []string {
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		repository := filepath.Dir(folder)
		if filepath.Base(folder) != "snapshots" || !strings.HasPrefix(filepath.Base(repository), "models--") {
			continue
		}
		own, store := filepath.Join(repository, "blobs"), filepath.Join(filepath.Dir(repository), "blobs")
		if _, err := os.Stat(filepath.Join(store, ".huggingface-shared-blobs")); err != nil {
			return []string{own}
		}
		return []string{own, store}
	}
	return nil
}

// InFS finds files in fsys, which decides for itself where links may lead.
func InFS(fsys fs.FS) Finder {
	return func(name string, bounds quota.Limits) (*File, error) {
		if fsys == nil {
			return nil, errors.New("the file system is nil")
		}
		f, err := find(name, bounds, func() (fs.FileInfo, error) { return fs.Stat(fsys, name) },
			func() (fs.File, error) { return fsys.Open(name) })
		if err == nil {
			f.beside = func(location string) (*File, error) {
				return InFS(fsys)(path.Join(path.Dir(name), location), bounds)
			}
		}
		return f, err
	}
}

// InMemory finds the file that has these contents. It copies them only if it is kept open.
func InMemory(data []byte) Finder {
	return func(name string, bounds quota.Limits) (*File, error) {
		f := &File{name: name, size: int64(len(data)), contents: bytes.NewReader(data), borrowed: data}
		f.beside = func(location string) (*File, error) {
			return nil, fmt.Errorf("a model in memory has no folder for %q: use Open or OpenFS", location)
		}
		return f, bounds.CheckFile(name, f.size)
	}
}

// notRegular refuses what cannot be read twice: opening a pipe could block, and a device may never end.
func notRegular(name string, info fs.FileInfo) error {
	if info.IsDir() {
		return fmt.Errorf("%s is a folder, not a file", name)
	}
	return fmt.Errorf("%s is not a regular file, but a pipe or a device", name)
}

func find(name string, bounds quota.Limits, stat func() (fs.FileInfo, error), open func() (fs.File, error)) (*File, error) {
	info, err := stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, notRegular(name, info)
	}
	handle, err := open()
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	f := &File{name: name, open: open}
	if f.info, err = handle.Stat(); err != nil {
		return nil, err
	}
	f.size = f.info.Size()
	if err := bounds.CheckFile(name, f.Size()); err != nil {
		return nil, err
	}
	if _, ok := handle.(io.ReaderAt); ok {
		return f, nil
	}
	if err := bounds.CheckMemory(name, f.Size()); err != nil {
		return nil, err
	}
	data := make([]byte, f.Size())
	if _, err := io.ReadFull(handle, data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// An archive tests its checksum only at the end.
	if n, err := io.CopyN(io.Discard, handle, 1); n > 0 {
		return nil, fmt.Errorf("%s is longer than its stated %d bytes", name, f.Size())
	} else if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f.contents = bytes.NewReader(data)
	return f, nil
}

// Beside finds external data, whose location must stay within the folder of f.
func (f *File) Beside(location string) (*File, error) {
	if err := CheckLocation(location); err != nil {
		return nil, err
	}
	return f.beside(location)
}

// CheckLocation refuses a location of external data whose very name leaves the model's folder.
func CheckLocation(location string) error {
	if !filepath.IsLocal(location) {
		return fmt.Errorf("the location %q must be a relative path that does not lead outside the model's folder", location)
	}
	return nil
}

// Size returns the number of bytes.
func (f *File) Size() int64 { return f.size }

// KeepOpen makes later reads go to the same file, whatever becomes of its path. The caller must call Close.
func (f *File) KeepOpen() error {
	if f.borrowed != nil {
		f.contents, f.borrowed = bytes.NewReader(bytes.Clone(f.borrowed)), nil
	}
	if f.contents != nil || f.kept != nil {
		return nil
	}
	handle, err := f.open()
	if err == nil {
		f.kept = handle
	}
	return err
}

// Close lets go of the open file, or of the contents. No read may follow.
func (f *File) Close() {
	if f.kept != nil {
		_ = f.kept.Close() // nothing was written
	}
	f.kept, f.contents, f.borrowed = nil, nil, nil
}

// Read gives read the file, which it opens for that time unless it is kept open. It fails if the file is not as it
// was, before or after.
func (f *File) Read(read func(io.ReaderAt) error) (err error) {
	if f.contents != nil {
		return read(f.contents)
	}
	handle := f.kept
	if handle == nil {
		if handle, err = f.open(); err != nil {
			return err
		}
		defer handle.Close()
	}
	reader, ok := handle.(io.ReaderAt)
	if ok && f.isUnchanged(handle) {
		if err := read(reader); f.isUnchanged(handle) {
			return err
		}
	}
	return fmt.Errorf("%s has changed since the model was opened", f.name)
}

func (f *File) isUnchanged(handle fs.File) bool {
	now, err := handle.Stat()
	hasIdentity := os.SameFile(f.info, f.info) // false for anything but a file of the operating system
	return err == nil && now.Size() == f.info.Size() && now.ModTime().Equal(f.info.ModTime()) &&
		(!hasIdentity || os.SameFile(f.info, now))
}
