package jobs

import (
	"context"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// unknownDigest stands for a part whose text in Slack is not known, so that it is sent again.
const unknownDigest = "unknown"

// doubt is the record for a new post that failed. If the job has been taken over, its successor may have
// stopped looking for the post, which is then looked for once more.
func (j *job) doubt(err error, seq int64, part int, post domain.Post) record {
	if code := domain.CodeOf(err); code != domain.Unsure && code != domain.Internal {
		return func(*change) error { return nil }
	}
	j.late = func(c *change) error {
		if post.File == "" { // Slack shares a file only once.
			c.t.Repairs = append(c.t.Repairs, domain.Repair{Doubted: &domain.Doubted{Seq: seq, Part: part, Since: post.Since, At: c.now}})
		}
		return nil
	}
	return func(c *change) error { c.t.Doubt(j.kind.lane, c.now); return nil }
}

// posted records a new message, and returns the ts that stands for its part. A replica that froze just
// before it sent may have made a second copy: whichever is recorded last is deleted.
func (c *change) posted(seq int64, part store.Shown) (ts string, err error) {
	shown, err := c.tx.Shown(c.ctx, c.t.Key, seq)
	if err != nil {
		return "", err
	}
	first := shown[part.Part]
	switch {
	case first.TS == part.TS && part.Digest == unknownDigest:
		return part.TS, nil
	case first.TS == "" || first.TS == part.TS || part.Part == filePart && first.Digest != part.Digest:
		return part.TS, c.tx.SetShown(c.ctx, c.t.Key, seq, part)
	}
	c.t.Repairs = append(c.t.Repairs, domain.Repair{TS: part.TS})
	return first.TS, nil
}

// showedLate adds to a late record for a part of m: if m has been edited since, that part is shown again.
func showedLate(late record, m domain.Message, part int) record {
	return func(c *change) error {
		if late != nil {
			if err := late(c); err != nil {
				return err
			}
		}
		current, err := c.tx.Message(c.ctx, c.t.Key, m.Seq)
		if err != nil || current.Rev == m.Rev || part >= filePart {
			return err
		}
		shown, err := c.tx.Shown(c.ctx, c.t.Key, m.Seq)
		have := shown[part]
		if err != nil || have.TS == "" {
			return err
		}
		c.t.Revise(current)
		have.Digest = unknownDigest
		return c.tx.SetShown(c.ctx, c.t.Key, m.Seq, have)
	}
}

// repair makes the first of a thread's repairs. It is in the status lane, where no answer waits for it.
func (s *Service) repair(ctx context.Context, t *domain.Thread) (record, error) {
	var (
		found string
		err   error
	)
	r := t.Repairs[0]
	switch d := r.Doubted; {
	case d != nil:
		sleep(ctx, time.Until(d.At.Add(domain.PostLag)), nil)
		found, err = s.Chat.Find(ctx, *t.Slack, domain.Post{Key: postKey(t, d.Seq, d.Part), Since: d.Since})
	case r.Turn == 0:
		err = s.Chat.Delete(ctx, *t.Slack, r.TS)
	default:
		var turn domain.Turn
		if turn, err = s.turnOf(ctx, t, r.Turn); err == nil {
			_, err = s.Chat.Send(ctx, *t.Slack, s.statusPost(ctx, t, turn, r.TS))
		}
	}
	if domain.Passing(err) {
		return nil, err
	}
	if domain.CodeOf(err) != domain.NotFound {
		s.report(ctx, "undoing a late send", err)
	}
	return func(c *change) (err error) {
		if c.t.Repaired(); found != "" {
			_, err = c.posted(r.Doubted.Seq, store.Shown{Part: r.Doubted.Part, TS: found, Digest: unknownDigest})
		}
		return err
	}, nil
}
