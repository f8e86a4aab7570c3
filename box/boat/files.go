package boat

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sark/sark/domain"
)

const (
	home = "/home/user"
	// attachments is beside the template's repositories, and unlike /tmp it survives a resume.
	attachments = home + "/.sark/attachments"
	// pieceBytes stays under Boat's 5 MiB for one call, even in base64.
	pieceBytes = 3 << 20
)

// ReadFile reads a file past Boat's limit for one call in pieces.
func (b *Backend) ReadFile(ctx context.Context, id, name string, limit int64) ([]byte, error) {
	if name == "" || strings.ContainsRune(name, 0) {
		return nil, domain.Errorf(domain.Invalid, "That is not a file's path.")
	}
	if name = strings.TrimPrefix(name, "~/"); !path.IsAbs(name) {
		name = home + "/" + name
	}
	content, err := b.download(ctx, id, name)
	if err != nil {
		return b.readAfter(ctx, id, name, limit, err)
	}
	if int64(len(content)) > limit {
		return nil, tooLarge(name, limit)
	}
	return content, nil
}

// readAfter follows up a failed download. Boat does not document how it reports a missing file or a
// folder, so the box's shell is asked.
func (b *Backend) readAfter(ctx context.Context, id, name string, limit int64, failure error) ([]byte, error) {
	refused := refusalIn(failure)
	_, passes := passing[refused.code]
	if refused.code == "invalid_path" {
		return nil, domain.Errorf(domain.Invalid, "Only files under %s and /tmp can be read, and %s is not one.", home, name)
	}
	if refused.status == 0 || passes || refused.status == http.StatusTooManyRequests {
		return nil, failure
	}
	found, err := b.shell(ctx, id, fmt.Sprintf(`f=%s; if [ -f "$f" ] && [ -r "$f" ]; then wc -c <"$f"; elif [ -e "$f" ]; then echo other; else echo none; fi`, quote(name)))
	size, _ := strconv.ParseInt(found, 10, 64)
	switch {
	case err != nil:
		return nil, err
	case found == "none":
		return nil, domain.Errorf(domain.NotFound, "There is no file at %s.", name)
	case found == "other":
		return nil, domain.Errorf(domain.Invalid, "%s is not a regular file that can be read.", name)
	case size > limit:
		return nil, tooLarge(name, limit)
	case size <= pieceBytes:
		return nil, failure
	}
	return b.readPieces(ctx, id, name, limit)
}

func (b *Backend) readPieces(ctx context.Context, id, name string, limit int64) ([]byte, error) {
	prefix := scratchPrefix()
	defer func() { _, _ = b.shell(ctx, id, "rm -f "+prefix+"*") }() // Boat empties /tmp at the next stop anyway
	// head bounds a file that is still growing.
	suffixes, err := b.shell(ctx, id, fmt.Sprintf(`head -c %d %s | split -b %d - %s && for f in %[4]s*; do echo "${f##*.}"; done`,
		limit+1, quote(name), pieceBytes, prefix))
	if err != nil {
		return nil, err
	}
	var content []byte
	for suffix := range strings.FieldsSeq(suffixes) {
		piece, err := b.download(ctx, id, prefix+suffix)
		if err != nil {
			return nil, err
		}
		if content = append(content, piece...); int64(len(content)) > limit {
			return nil, tooLarge(name, limit)
		}
	}
	return content, nil
}

func tooLarge(name string, limit int64) error {
	return domain.Errorf(domain.TooLarge, "%s is larger than the limit of %d bytes.", name, limit)
}

// WriteFile implements box.Backend.
func (b *Backend) WriteFile(ctx context.Context, id, name string, content []byte) (string, error) {
	if !fs.ValidPath(name) || name == "." || strings.ContainsRune(name, 0) {
		return "", domain.Errorf(domain.Invalid, "%q cannot be a file's name.", name)
	}
	target := attachments + "/" + name
	if err := b.write(ctx, id, target, content); err != nil {
		return "", err
	}
	return target, nil
}

// write saves a file of any size.
func (b *Backend) write(ctx context.Context, id, target string, content []byte) error {
	if len(content) <= pieceBytes {
		return b.upload(ctx, id, target, content)
	}
	prefix, n := scratchPrefix(), 0
	for piece := range slices.Chunk(content, pieceBytes) {
		if err := b.upload(ctx, id, fmt.Sprintf("%s%04d", prefix, n), piece); err != nil {
			return err
		}
		n++
	}
	_, err := b.shell(ctx, id, fmt.Sprintf("mkdir -p %s && cat %s* >%s && rm %[2]s*", quote(path.Dir(target)), prefix, quote(target)))
	return err
}

func scratchPrefix() string { return "/tmp/sark-" + rand.Text() + "." }

func (b *Backend) download(ctx context.Context, id, name string) ([]byte, error) {
	var reply struct{ Content []byte }
	query := url.Values{"path": {name}, "encoding": {"base64"}}
	err := b.call(ctx, request{method: http.MethodGet, box: id, path: "/files", query: query, timeout: heldTimeout, names: true}, &reply)
	return reply.Content, err
}

func (b *Backend) upload(ctx context.Context, id, name string, content []byte) error {
	body := object{"path": name, "encoding": "base64", "content": base64.StdEncoding.EncodeToString(content)}
	return b.call(ctx, request{method: http.MethodPut, box: id, path: "/files", body: body, timeout: heldTimeout}, nil)
}

// shell returns a command's trimmed output. Boat keeps both for 90 days, so neither may hold a secret.
func (b *Backend) shell(ctx context.Context, id, command string) (string, error) {
	var reply struct {
		Success, TimedOut bool
		Stdout, Stderr    string
	}
	err := b.call(ctx, request{method: http.MethodPost, box: id, path: "/commands", body: object{"command": command}, timeout: heldTimeout}, &reply)
	switch {
	case err != nil:
		return "", err
	case reply.TimedOut:
		return "", domain.Errorf(domain.Unsure, "The sandbox is slow to load its files.")
	case !reply.Success:
		return "", domain.Errorf(domain.Permanent, "The sandbox could not copy a file. Its disk may be full.").Because(errors.New(domain.Line(reply.Stderr, 500)))
	}
	return strings.TrimSpace(reply.Stdout), nil
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
