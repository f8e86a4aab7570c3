package jobs

import (
	"context"
	"time"

	"github.com/sark/sark/domain"
)

// A Chat is the Slack workspace. Its errors are *domain.Error: Unavailable and Unsure pass; Invalid
// refuses the content; NotFound means that the message is gone; any other means that nothing will get through.
// Send, Delete and React begin with domain.CheckLease.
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

// PostOnce sends a new message, unless doubtAt is set and an earlier try turns out to have sent it.
func (s *Service) PostOnce(ctx context.Context, place domain.Place, post domain.Post, doubtAt time.Time) (ts string, found bool, err error) {
	settled := doubtAt.Add(domain.PostLag)
	if post.File != "" {
		settled = doubtAt.Add(fileLag)
	}
	for look := !doubtAt.IsZero(); look; sleep(ctx, time.Until(settled), nil) {
		look = time.Now().Before(settled)
		// Where we may not look at all, a second copy is better than none.
		if ts, err = s.Chat.Find(ctx, place, post); ts != "" || domain.Passing(err) {
			return ts, ts != "", err
		}
	}
	ts, err = s.Chat.Send(ctx, place, post)
	return ts, false, err
}
