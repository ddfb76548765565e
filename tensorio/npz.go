package tensorio

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kn/kn/internal/core/filekind"
)

// A .npz file is a zip archive with a member NAME.npy for each array.
const (
	npzSuffix = ".npy"
	// npzEscaped is the comment of a member whose name we changed. Without it, a % in a name is just that.
	npzEscaped = "percent-encoded name"
	// maxDeflation is the most bytes that one deflated byte can stand for: 258 from two bits.
	maxDeflation = 1032
)

// otherArchives maps a telling member to the kind of archive that has it.
var otherArchives = map[string]filekind.Kind{
	"workbook.xml":     {What: "an Excel workbook", Holds: filekind.Table},
	"content.xml":      {What: "an OpenDocument file", Holds: filekind.Table},
	"data.pkl":         {What: "a PyTorch checkpoint, whose pickles could run code", Holds: filekind.Checkpoint},
	"model.weights.h5": {What: "a Keras model", Holds: filekind.Checkpoint},
}

// readNPZ admits every member before it allocates any, so that a bomb costs nothing.
func readNPZ(s *source) ([]entry, error) {
	members, err := npzMembers(s)
	if err != nil {
		return nil, err
	}
	entries, headers := make([]entry, len(members)), make([]npyHeader, len(members))
	for i, member := range members {
		entries[i].name = tensorName(member)
		err := withMember(member, func(r io.Reader) (err error) {
			headers[i], err = s.admitNPY(r, int64(member.UncompressedSize64))
			return err
		})
		if err != nil {
			return nil, inTensor(entries[i].name, err)
		}
	}
	for i, member := range members {
		err := withMember(member, func(r io.Reader) (err error) {
			if _, _, err = readNPYHeader(r); err == nil {
				entries[i].Array, err = headers[i].readElements(r)
			}
			if err == nil {
				_, err = io.Copy(io.Discard, r) // the checksum is compared at the end
			}
			return err
		})
		if err != nil {
			return nil, inTensor(entries[i].name, fmt.Errorf("the .npz file cannot be unpacked: %w", err))
		}
	}
	return entries, nil
}

// npzMembers returns the members that hold arrays, whose sizes are ones that the file can back.
func npzMembers(s *source) ([]*zip.File, error) {
	archive, err := zip.NewReader(s, s.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name is used as a path
		return nil, fmt.Errorf("the .npz file is cut short, or is not a zip archive: %w", err)
	}
	for _, member := range archive.File {
		if other, ok := otherArchives[path.Base(member.Name)]; ok {
			return nil, other.Refusal(advice)
		}
	}
	var members []*zip.File
	unclaimed := uint64(s.Size())
	for _, m := range archive.File {
		const encrypted = 1
		switch {
		case strings.HasSuffix(m.Name, "/"), strings.HasPrefix(m.Name, "__MACOSX/"):
			continue
		case !strings.HasSuffix(m.Name, npzSuffix):
			return nil, fmt.Errorf("this zip archive is not a .npz file: it holds %.100q", m.Name)
		case !utf8.ValidString(tensorName(m)):
			return nil, fmt.Errorf("the name %.100q in the .npz file is not UTF-8, as NumPy writes it", m.Name)
		case m.Flags&encrypted != 0:
			return nil, errors.New("the .npz file is encrypted")
		case m.Method != zip.Store && m.Method != zip.Deflate:
			return nil, fmt.Errorf("the .npz file is compressed by method %d, but NumPy stores or deflates", m.Method)
		case m.CompressedSize64 > unclaimed:
			return nil, errors.New("the .npz file is damaged: its members overlap, or reach past its end")
		case m.UncompressedSize64/maxDeflation > m.CompressedSize64,
			m.Method == zip.Store && m.UncompressedSize64 != m.CompressedSize64:
			return nil, fmt.Errorf("the .npz file is damaged: %.100q claims to unpack %d bytes from %d",
				m.Name, m.UncompressedSize64, m.CompressedSize64)
		}
		unclaimed -= m.CompressedSize64
		members = append(members, m)
	}
	return members, nil
}

func withMember(member *zip.File, use func(io.Reader) error) error {
	r, err := member.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	return use(r)
}

func tensorName(member *zip.File) string {
	name := strings.TrimSuffix(member.Name, npzSuffix)
	if original, err := url.PathUnescape(name); err == nil && member.Comment == npzEscaped {
		return original
	}
	return name
}

var escapedInNames = regexp.MustCompile(`[\x00-\x1f/\\:%]`)

// memberName keeps names such as "output:0" and "dense/kernel", which NumPy then shows as they are. It escapes one that
// zip forbids, or that would lead out of the folder when the archive is unpacked.
func memberName(name string) string {
	isOdd := func(c rune) bool { return c < ' ' || c == '\\' || c == '%' }
	if hasDrive := strings.Index(name, ":") == 1; !hasDrive && fs.ValidPath(name) && !strings.ContainsFunc(name, isOdd) {
		return name + npzSuffix
	}
	return escapedInNames.ReplaceAllStringFunc(name, url.QueryEscape) + npzSuffix
}

func checkNPZ(e entry) error {
	if len(memberName(e.name)) > math.MaxUint16 {
		return errors.New("the name is too long for a .npz file")
	}
	return checkNPY(e)
}

func writeNPZ(w *bufio.Writer, entries []entry) error {
	archive := zip.NewWriter(w)
	for _, e := range entries {
		// The earliest date that zip has makes the same tensors give the same bytes.
		header := &zip.FileHeader{Name: memberName(e.name), Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
		if header.Name != e.name+npzSuffix {
			header.Comment = npzEscaped
		}
		member, err := archive.CreateHeader(header)
		if err == nil {
			err = encodeNPY(member, e.Array)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}
