package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
)

// A blob is the contents of a file, as the hub describes them.
type blob struct {
	checksum string // the SHA-256 of a file in large-file storage, or else Git's name for it
	size     int64  // -1 if the hub does not say
}

var checksumForm = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

var errCorrupt = errors.New("the download is corrupt")

// verify tests that the file at path holds the blob.
func (b blob) verify(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })() // gigabytes take seconds
	info, err := file.Stat()
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	hash := sha256.New()
	if len(b.checksum) == 2*sha1.Size {
		hash = sha1.New()
		fmt.Fprintf(hash, "blob %d\x00", info.Size())
	}
	if _, err := io.Copy(hash, file); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != b.checksum {
		return fmt.Errorf("%w: its checksum is %s, and should be %s", errCorrupt, got, b.checksum)
	}
	return nil
}
