package jobs

import (
	"context"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// A Chat is the Slack workspace. Its errors are *domain.Error: Unavailable and Unsure pass; Invalid
// refuses the content; NotFound means that the message is gone; any other means that nothing will get through.
type Chat interface {
	// Split divides Markdown into messages. With attach they do not hold it all, and it must follow as a file.
	Split(markdown string) (parts []string, attach bool)
	// Stage uploads a file that nobody sees until it is sent, and returns its id.
	Stage(ctx context.Context, name string, content []byte) (id string, err error)
	// Send shows or changes a message. A new one is not idempotent: after doubt, call Find.
	Send(ctx context.Context, place domain.Place, post domain.Post) (ts string, err error)
	// Find returns the message that an earlier Send of post made, or "".
	Find(ctx context.Context, place domain.Place, post domain.Post) (ts string, err error)
	Delete(ctx context.Context, place domain.Place, ts string) error
	React(ctx context.Context, place domain.Place, ts, emoji string, on bool) error

	// History returns the first and the newest messages before a ts, or with an error, those that it could read.
	History(ctx context.Context, place domain.Place, before string) ([]domain.Message, error)
	// Download returns the file that an attachment's Source names.
	Download(ctx context.Context, source string) ([]byte, error)
}

// fileLag is domain.PostLag for an upload.
const fileLag = 5 * time.Second

// PostOnce sends a new message, unless doubtAt is set and an earlier try turns out to have sent it. allowed
// is checked just before sending.
func (s *Service) PostOnce(ctx context.Context, place domain.Place, post domain.Post, doubtAt time.Time, allowed func() error) (ts string, found bool, err error) {
	settled := doubtAt.Add(domain.PostLag)
	if post.File != "" {
		settled = doubtAt.Add(fileLag)
	}
	for look := !doubtAt.IsZero(); look; sleep(ctx, time.Until(settled), nil) {
		look = time.Now().Before(settled)
		// Where we may not look at all, a second copy is better than none.
		if ts, err = s.Chat.Find(ctx, place, post); ts != "" || passing(err) {
			return ts, ts != "", err
		}
	}
	if err := allowed(); err != nil {
		return "", false, err
	}
	ts, err = s.Chat.Send(ctx, place, post)
	return ts, false, err
}

func passing(err error) bool { return err != nil && domain.Classify(err).Passing() }

// doubt is the record for a new post that failed.
func (j *job) doubt(err error) record {
	return func(c *change) error {
		if code := domain.CodeOf(err); code == domain.Unsure || code == domain.Internal {
			c.t.Doubt(j.kind.lane, c.now)
		}
		return nil
	}
}

// posted records a new message, and returns the ts that stands for its part. A replica that froze just
// before it sent may have made a second copy: whichever is recorded last is deleted.
func (c *change) posted(seq int64, part store.Shown) (ts string, err error) {
	shown, err := c.tx.Shown(c.ctx, c.t.Key, seq)
	if err != nil {
		return "", err
	}
	first := shown[part.Part]
	if first.TS == "" || first.TS == part.TS || part.Part == filePart && first.Digest != part.Digest {
		return part.TS, c.tx.SetShown(c.ctx, c.t.Key, seq, part)
	}
	c.committed = append(c.committed, func() {
		ctx := context.WithoutCancel(c.ctx)
		c.s.report(ctx, "deleting a repeated post", c.s.Chat.Delete(ctx, *c.t.Slack, part.TS))
	})
	return first.TS, nil
}
