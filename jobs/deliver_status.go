package jobs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// markPatience is how long a turn's last status waits for the mark on its trigger.
const markPatience = 15 * time.Second

// showStatus keeps a turn's status message and marks up to date. It has a lane of its own, so that no
// answer waits for it, and it always shows the turn as it stands now.
func (s *Service) showStatus(ctx context.Context, j *job, t *domain.Thread) (record, error) {
	status, turn, now := t.Status, t.Turn, time.Now()
	if status.Done+1 < turn.Number {
		turns, err := s.Store.Turns(ctx, t.Key, status.Done, 1)
		if len(turns) == 0 {
			return nil, databaseFault(err)
		}
		turn = turns[0]
	}
	over := turn.Status.Over()
	if !over && status.TS != "" {
		busy, err := s.Store.BusySlackThreads(ctx)
		if err != nil {
			return nil, databaseFault(err)
		}
		if until := status.ShownAt.Add(domain.EditGap(busy)); until.After(now) {
			return func(c *change) error { c.t.Status.Defer(until, now); return nil }, nil
		}
	}
	if !status.Marked {
		trigger, err := s.Store.Message(ctx, t.Key, turn.Trigger)
		if err != nil {
			return nil, databaseFault(err)
		}
		switch ts := trigger.SlackTS; {
		case over:
			return s.markEnd(ctx, t, turn, ts)
		case ts != "" && !slices.Contains(status.Seen, ts):
			s.cosmetic(ctx, s.Chat.React(ctx, *t.Slack, ts, domain.SeenMark, true))
			return func(c *change) error { c.t.Status.Seen = append(c.t.Status.Seen, ts); return nil }, nil
		}
	}
	return s.sendStatus(ctx, j, t, turn)
}

// markEnd replaces SeenMark with the turn's outcome, on every message that had it.
func (s *Service) markEnd(ctx context.Context, t *domain.Thread, turn domain.Turn, trigger string) (record, error) {
	mark, place, seen := turn.Status.Mark(), *t.Slack, t.Status.Seen
	marked := seen
	if trigger != "" && !slices.Contains(seen, trigger) {
		marked = append(slices.Clone(seen), trigger)
	}
	for _, ts := range marked {
		err := s.Chat.React(ctx, place, ts, mark, true)
		if passing(err) && time.Since(turn.EndedAt)+domain.Classify(err).RetryAfter < markPatience {
			return nil, err
		}
		s.cosmetic(ctx, err)
	}
	for _, ts := range seen {
		s.cosmetic(ctx, s.Chat.React(ctx, place, ts, domain.SeenMark, false))
	}
	if old := t.Status.Mark; turn.Source != turn.Number && trigger != "" && old != "" && old != mark {
		s.cosmetic(ctx, s.Chat.React(ctx, place, trigger, old, false))
	}
	return func(c *change) error { c.t.Status.Marked = true; return nil }, nil
}

func (s *Service) cosmetic(ctx context.Context, err error) {
	if err != nil {
		s.Logger.DebugContext(ctx, "a reaction was skipped", "error", err)
	}
}

func (s *Service) sendStatus(ctx context.Context, j *job, t *domain.Thread, turn domain.Turn) (record, error) {
	seq, over := -int64(turn.Number), turn.Status.Over()
	view := &domain.StatusView{Thread: t.Key, Turn: turn, Now: time.Now()}
	if over {
		view.Efforts = s.Efforts(ctx, t)
	}
	post := domain.Post{Status: view, TS: t.Status.TS, Key: postKey(t, seq, 0), Since: turn.OpenedAt}
	var (
		ts    string
		stale bool
		err   error
	)
	if post.TS == "" {
		ts, stale, err = s.PostOnce(ctx, *t.Slack, post, t.Status.DoubtAt, j.allowed)
	} else {
		_, err = s.Chat.Send(ctx, *t.Slack, post)
	}
	switch code := domain.CodeOf(err); {
	case code == domain.NotFound && post.TS != "":
		return func(c *change) error {
			c.t.Status.TS = ""
			return c.tx.ClearShown(c.ctx, t.Key, seq, 0)
		}, nil
	case code == domain.Invalid:
		// Trying again cannot help, and the answers may still get through.
		s.report(ctx, "showing a status", err)
		over = true
	case err != nil && post.TS == "":
		return j.doubt(err), err
	case err != nil:
		return nil, err
	}
	save := func(c *change) (err error) {
		if ts != "" {
			ts, err = c.posted(seq, store.Shown{TS: ts})
		}
		return err
	}
	j.late = save
	return func(c *change) error {
		sent := ts
		err := save(c)
		status := &c.t.Status
		status.TS, status.DoubtAt = cmp.Or(ts, post.TS), time.Time{}
		switch {
		case stale || sent != ts: // The message is an earlier try's, and must be edited.
		case over:
			*status = domain.Status{Done: turn.Number, Mark: turn.Status.Mark()}
		default:
			status.Rev, status.ShownAt, status.NextAt = turn.Rev, c.now, c.now.Add(domain.EditGap(1))
		}
		return err
	}, nil
}
