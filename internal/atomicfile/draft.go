package atomicfile

import (
	"cmp"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
)

// A Draft is a new file that gets its name only once it is whole. A crash leaves it behind, so whoever makes drafts
// must clear away those with its prefix.
type Draft struct {
	file *os.File
	dir  string
	err  error
}

// NewDraft makes a file in dir whose name starts with prefix.
func NewDraft(dir, prefix string) (*Draft, error) {
	file, err := os.OpenFile(filepath.Join(dir, prefix+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, about(dir, err)
	}
	return &Draft{file: file, dir: dir}, nil
}

func (d *Draft) Write(data []byte) (int, error) {
	n, err := d.file.Write(data)
	d.err = cmp.Or(d.err, about(d.dir, err))
	return n, d.err
}

// Err returns the error of the first write that failed, without what an encoder may have put around it.
func (d *Draft) Err() error { return d.err }

// Commit waits for the disk, and then gives the file a name in its folder, unless a write has failed.
func (d *Draft) Commit(name string) error {
	defer d.Discard()
	if d.err != nil {
		return d.err
	}
	path := filepath.Join(d.dir, name)
	err := fill(d.file, func(io.Writer) error { return nil })
	if err == nil {
		err = os.Rename(d.file.Name(), path)
	}
	SyncFolder(d.dir)
	return about(path, err)
}

// Discard removes the file, unless it has been committed.
func (d *Draft) Discard() { _, _ = d.file.Close(), os.Remove(d.file.Name()) }
