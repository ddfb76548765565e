package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// maxListBytes bounds the JSON that is read into memory.
const maxListBytes = 32 << 20

// A listing is what a revision stands for.
type listing struct {
	commit string
	files  []string
}

func (c *client) list(ctx context.Context, revision string) (listing, error) {
	response, err := c.send(ctx, http.MethodGet, "/api/models/"+c.id+"/revision/"+url.PathEscape(revision), nil)
	if err != nil {
		return listing{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxListBytes+1))
	if err != nil {
		return listing{}, err
	}
	if len(text) > maxListBytes {
		return listing{}, fmt.Errorf("the hub's list of files has over %d bytes", maxListBytes)
	}
	var info struct {
		SHA      string
		Siblings []struct{ RFilename string }
	}
	if json.Unmarshal(text, &info) != nil || !commitForm.MatchString(info.SHA) || info.Siblings == nil {
		return listing{}, fmt.Errorf("%s does not answer as a hub does: check HF_ENDPOINT and any proxy", c.endpoint.Host)
	}
	if commitForm.MatchString(revision) && info.SHA != revision {
		return listing{}, fmt.Errorf("the hub answered with another commit, %s", info.SHA)
	}
	found := listing{commit: info.SHA}
	for _, sibling := range info.Siblings {
		found.files = append(found.files, sibling.RFilename)
	}
	return found, nil
}

// The hub redirects to where a large file is stored. These headers of the redirect describe the file.
const (
	linkedChecksum = "X-Linked-Etag"
	linkedSize     = "X-Linked-Size"
)

func (c *client) describe(ctx context.Context, commit, file string) (blob, error) {
	response, err := c.send(ctx, http.MethodHead, c.fileAddress(commit, file), fromByte(0))
	if err != nil {
		return blob{}, err
	}
	defer response.Body.Close()
	b := blob{checksum: response.Header.Get("Etag"), size: response.ContentLength}
	if response.StatusCode != http.StatusOK {
		b.size = -1 // the length is the redirect's own
	}
	for r := response; r != nil; r = r.Request.Response { // back to the hub's own answer, which counts most
		b.checksum = cmp.Or(r.Header.Get(linkedChecksum), b.checksum)
		if size, err := strconv.ParseUint(r.Header.Get(linkedSize), 10, 63); err == nil {
			b.size = int64(size)
		}
	}
	if b.checksum = strings.Trim(strings.TrimPrefix(b.checksum, "W/"), `"`); !checksumForm.MatchString(b.checksum) {
		return blob{}, fmt.Errorf("the hub's ETag %.80q is no checksum, so a download could not be verified", b.checksum)
	}
	return b, nil
}

// open asks for a file from an offset on. What comes begins at start, which is 0 if the server cannot resume.
func (c *client) open(ctx context.Context, commit, file string, offset int64) (body io.ReadCloser, start int64, err error) {
	response, err := c.send(ctx, http.MethodGet, c.fileAddress(commit, file), fromByte(offset))
	if offset > 0 && hasStatus(err, http.StatusRequestedRangeNotSatisfiable) {
		return c.open(ctx, commit, file, 0)
	}
	if err != nil {
		return nil, 0, err
	}
	if response.StatusCode == http.StatusPartialContent {
		part := response.Header.Get("Content-Range")
		if _, err := fmt.Sscanf(part, "bytes %d-", &start); err != nil || start < 0 || start > offset {
			response.Body.Close()
			return nil, 0, fmt.Errorf("the hub sent the range %.80q, when asked for the bytes from %d on", part, offset)
		}
	}
	return response.Body, start, nil
}

func fromByte(offset int64) http.Header {
	header := http.Header{"Accept-Encoding": {"identity"}} // or sizes and ranges would be those of the compressed form
	if offset > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	return header
}

// fileAddress names a commit and never a branch, which could move between two files.
func (c *client) fileAddress(commit, file string) string {
	return (&url.URL{Path: "/" + c.id + "/resolve/" + commit + "/" + file}).EscapedPath()
}
