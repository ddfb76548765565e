// Package tensorio reads and writes tensor files: NumPy's .npy, and ONNX's TensorProto as .pb.
package tensorio

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/tensor"
)

// A source is an open file, to be read in order through the Reader, or anywhere if its size is known.
type source struct {
	*bufio.Reader
	file *os.File
	size int64 // negative for a pipe
}

type format struct {
	extension string
	magic     string // how every such file starts, if there is such a thing
	read      func(source) (a array.Array, name string, err error)
	write     func(w io.Writer, dense array.Array, name string) error
}

var formats = []format{
	{".npy", npyMagic, readNPY, writeNPY},
	{".pb", "", readPB, writePB},
}

// Extensions returns the file name extensions that the package knows, such as ".npy".
func Extensions() []string {
	extensions := make([]string, len(formats))
	for i, f := range formats {
		extensions[i] = f.extension
	}
	return extensions
}

// ReadFile returns the tensor in a file, and its name if the file holds one. A .npy file may be of any version, byte
// order and axis order, and is known by its contents; a .pb file is known by its extension.
func ReadFile(path string) (t *tensor.Tensor, name string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	a, name, err := read(file)
	if err != nil {
		return nil, "", inFile(path, err)
	}
	return (*tensor.Tensor)(array.Wrap(a, nil)), name, nil
}

func read(file *os.File) (array.Array, string, error) {
	size := int64(-1)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	r := bufio.NewReader(file)
	start, err := r.Peek(longestSignature)
	if err != nil && !errors.Is(err, io.EOF) {
		return array.Array{}, "", err
	}
	f, err := recognize(file.Name(), string(start))
	if err != nil {
		return array.Array{}, "", err
	}
	return f.read(source{r, file, size})
}

// mistakes lists how the files start that people give in place of a tensor.
var mistakes = []struct{ signature, what string }{
	{"PK\x03\x04", "a zip archive, such as a .npz file or a PyTorch checkpoint"},
	{"version https://git-lfs", "a Git LFS pointer to the real file"},
}

const longestSignature = 32

func recognize(path, start string) (format, error) {
	if start == "" {
		return format{}, errors.New("the file is empty")
	}
	for _, f := range formats {
		if f.magic != "" && strings.HasPrefix(start, f.magic) {
			return f, nil
		}
	}
	for _, m := range mistakes {
		if strings.HasPrefix(start, m.signature) {
			return format{}, fmt.Errorf("this is not a tensor file, but %s", m.what)
		}
	}
	f, err := byExtension(path)
	if err == nil && f.magic != "" {
		err = fmt.Errorf("this is not a %s file: it starts with %q", f.extension, start)
	}
	return f, err
}

func byExtension(path string) (format, error) {
	for _, f := range formats {
		if strings.EqualFold(filepath.Ext(path), f.extension) {
			return f, nil
		}
	}
	return format{}, fmt.Errorf("the format is unknown: tensor files end in %s", strings.Join(Extensions(), " or "))
}

// WriteFile writes t in the format that the extension of path names. The name is stored if the format has room
// for one. The file is replaced whole or not at all.
func WriteFile(path string, t *tensor.Tensor, name string) error {
	f, err := byExtension(path)
	if err != nil {
		return inFile(path, err)
	}
	a, err := (*array.Handle)(t).Unwrap()
	if err == nil {
		a, err = a.Dense()
	}
	if err == nil {
		err = replace(path, func(w io.Writer) error { return f.write(w, a, name) })
	}
	return inFile(path, err)
}

// replace writes a new file beside path, and renames it once it is whole.
func replace(path string, write func(io.Writer) error) error {
	// os.CreateTemp would ignore the umask and make the result private.
	scratch := filepath.Join(filepath.Dir(path), ".kn-"+rand.Text())
	file, err := os.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(scratch)
	if err := errors.Join(write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(scratch, path)
}

// inFile puts path before err, in place of any that the system put there, which may be that of a scratch file.
func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	} else if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
