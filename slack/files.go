package slack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	slackgo "github.com/slack-go/slack"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/clock"
)

// shareWait bounds the wait for an upload to show in its thread.
const shareWait = 3 * time.Second

var (
	errFileTooLarge = domain.Errorf(domain.TooLarge, "It is over the limit of %d MiB.", domain.MaxFileBytes>>20)
	errSignIn       = domain.Errorf(domain.Unauthorized, "Slack did not let sark read it. Run `sark doctor` to check the app's permissions.")
)

func (c *Client) fileInfo(ctx context.Context, id string) (file, error) {
	var reply struct {
		File file `json:"file"`
	}
	err := c.read(ctx, "files.info", url.Values{"file": {id}}, &reply)
	return reply.File, err
}

// attachment describes a file, with all that Download needs as its Source.
func (c *Client) attachment(ctx context.Context, f file) domain.Attachment {
	if f.URL == "" && f.Download == "" {
		// In a shared channel an event has only the file's id. If this fails, Download asks again.
		if whole, _ := c.fileInfo(ctx, f.ID); whole.ID != "" {
			f = whole
		}
	}
	a := domain.Attachment{Name: domain.FileName(cmp.Or(f.Name, f.Title, f.ID))}
	source, _ := json.Marshal(file{ID: f.ID, Type: f.Type, Size: f.Size, URL: cmp.Or(f.Download, f.URL), External: f.External})
	a.Source = string(source)
	return a
}

// Download returns the bytes of an attachment.
func (c *Client) Download(ctx context.Context, source string) ([]byte, error) {
	var f file
	err := decode([]byte(source), &f)
	if err == nil && f.URL == "" {
		f, err = c.fileInfo(ctx, f.ID)
	}
	switch {
	case err != nil:
		return nil, err
	case f.External:
		return nil, domain.Errorf(domain.NotFound, "It is kept outside Slack, at %s", domain.Line(domain.Clean(f.URL), domain.MaxNameChars))
	case f.URL == "":
		return nil, domain.Errorf(domain.NotFound, "Slack does not hold its contents.")
	case f.Size > domain.MaxFileBytes:
		return nil, errFileTooLarge
	}
	var body cappedBuffer
	err = c.call(ctx, "download", transferTimeout, func(ctx context.Context) error {
		// slack-go sends the token to no host but Slack's.
		return c.api.GetFileContext(ctx, cmp.Or(f.Download, f.URL), &body)
	})
	// Slack answers a download that it refuses with its sign-in page and a 200.
	isPage := strings.HasPrefix(http.DetectContentType(body.content), "text/html")
	mayBeOne := int64(len(body.content)) == f.Size || f.Size == 0 && f.Type == "text/html"
	if err == nil && isPage && !mayBeOne || err != nil && strings.Contains(err.Error(), "sign-in page") {
		return nil, errSignIn
	}
	return body.content, err
}

type cappedBuffer struct{ content []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.content)+len(p) > domain.MaxFileBytes {
		return 0, errFileTooLarge
	}
	b.content = append(b.content, p...)
	return len(p), nil
}

// Stage sends a file's bytes and returns its id. Nobody sees it until it is posted, so this may be repeated.
func (c *Client) Stage(ctx context.Context, name string, content []byte) (id string, err error) {
	if len(content) == 0 {
		return "", domain.Errorf(domain.Invalid, "Slack takes no empty file.")
	}
	err = c.call(ctx, "files.getUploadURLExternal", transferTimeout, func(ctx context.Context) error {
		slot, err := c.api.GetUploadURLExternalContext(ctx, slackgo.GetUploadURLExternalParameters{FileName: inert(name), FileSize: len(content)})
		if err != nil {
			return err
		}
		id = slot.FileID
		return c.api.UploadToURL(ctx, slackgo.UploadToURLParameters{UploadURL: slot.UploadURL, Filename: name, Reader: bytes.NewReader(content)})
	})
	return id, err
}

// share shows a staged file, and waits for it to appear so that the next post comes after it. It adds no
// comment, as previews cannot be turned off for one. The ts is "" if Slack is slow to give it.
func (c *Client) share(ctx context.Context, place domain.Place, id, title string) (ts string, err error) {
	err = c.call(ctx, "files.completeUploadExternal", writeTimeout, func(ctx context.Context) error {
		_, err := c.api.CompleteUploadExternalContext(ctx, slackgo.CompleteUploadExternalParameters{
			Files: []slackgo.FileSummary{{ID: id, Title: inert(title)}}, Channel: place.Channel, ThreadTimestamp: place.ThreadTS,
		})
		return err
	})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, shareWait)
	defer cancel()
	for wait := 100 * time.Millisecond; ; wait *= 2 {
		f, _ := c.fileInfo(ctx, id)
		for _, channels := range f.Shares {
			if shares := channels[place.Channel]; len(shares) > 0 {
				return shares[0].TS, nil
			}
		}
		if f.ID == "" || !clock.Sleep(ctx, wait) {
			return "", nil
		}
	}
}
