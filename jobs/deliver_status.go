package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// markPatience is how long a turn's last status waits for the marks on its messages.
const markPatience = 15 * time.Second

// showStatus keeps a turn's status message and marks up to date. It has a lane of its own, so that no
// answer waits for it, and it always shows the turn as it stands now.
func (s *Service) showStatus(ctx context.Context, j *job, t *domain.Thread) (record, error) {
	if len(t.Repairs) > 0 {
		return s.repair(ctx, t)
	}
	if ts := t.Unseen(); ts != "" {
		s.cosmetic(ctx, s.Chat.React(ctx, *t.Slack, ts, domain.SeenMark, true))
		return func(c *change) error { c.t.Status.Mark(ts).Seen = true; return nil }, nil
	}
	status, now := t.Status, time.Now()
	turn, err := s.turnOf(ctx, t, status.Done+1)
	if err != nil {
		return nil, err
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
	if over && !status.Marked {
		return s.markEnd(ctx, t, turn)
	}
	return s.sendStatus(ctx, j, t, turn)
}

func (s *Service) turnOf(ctx context.Context, t *domain.Thread, number int) (domain.Turn, error) {
	if number >= t.Turn.Number {
		return t.Turn, nil
	}
	turns, err := s.Store.Turns(ctx, t.Key, number-1, 1)
	if len(turns) == 0 {
		return domain.Turn{}, databaseFault(err)
	}
	return turns[0], nil
}

// markEnd replaces SeenMark, and any earlier outcome, with the turn's outcome on each of its messages.
// After an error, it still records those that it got through.
func (s *Service) markEnd(ctx context.Context, t *domain.Thread, turn domain.Turn) (record, error) {
	ctx, cancel := context.WithTimeout(ctx, markPatience)
	defer cancel()
	// react fails only if another try is worth the wait.
	react := func(ts, emoji string, on bool) error {
		err := s.Chat.React(ctx, *t.Slack, ts, emoji, on)
		if domain.Passing(err) && time.Since(turn.EndedAt)+domain.Classify(err).RetryAfter < markPatience {
			return err
		}
		s.cosmetic(ctx, err)
		return nil
	}
	left, finished := map[string]string{}, false
	result := func(c *change) error {
		for ts, outcome := range left {
			m := c.t.Status.Mark(ts)
			m.Seen, m.Left = false, outcome
		}
		c.t.Status.Marked = finished
		return nil
	}
	for _, m := range t.Status.Marks {
		if m.Turn != turn.Number {
			continue
		}
		outcome := m.Outcome(turn.Status)
		for _, emoji := range m.Changes(outcome) {
			if err := react(m.TS, emoji, emoji == outcome); err != nil {
				return result, err
			}
		}
		left[m.TS] = outcome
	}
	finished = true
	return result, nil
}

func (s *Service) cosmetic(ctx context.Context, err error) {
	if err != nil {
		s.Logger.DebugContext(ctx, "a reaction was skipped", "error", err)
	}
}

func (s *Service) statusPost(ctx context.Context, t *domain.Thread, turn domain.Turn, ts string) domain.Post {
	view := &domain.StatusView{Thread: t.Key, Turn: turn, Now: time.Now()}
	if turn.Status.Over() {
		view.Efforts = s.Efforts(ctx, t)
	}
	return domain.Post{Status: view, TS: ts, Key: postKey(t, -int64(turn.Number), 0), Since: turn.OpenedAt}
}

func (s *Service) sendStatus(ctx context.Context, j *job, t *domain.Thread, turn domain.Turn) (record, error) {
	seq, over := -int64(turn.Number), turn.Status.Over()
	post := s.statusPost(ctx, t, turn, t.Status.TS)
	var (
		ts    string
		stale bool
		err   error
	)
	if post.TS == "" {
		ts, stale, err = s.PostOnce(ctx, *t.Slack, post, t.Status.DoubtAt)
	} else {
		_, err = s.Chat.Send(ctx, *t.Slack, post)
		j.late = func(c *change) error { // It may have overwritten a newer status.
			c.t.Repairs = append(c.t.Repairs, domain.Repair{TS: post.TS, Turn: turn.Number})
			return nil
		}
	}
	switch code := domain.CodeOf(err); {
	case code == domain.NotFound && post.TS != "":
		return func(c *change) error {
			c.t.Status.TS = ""
			return c.tx.ClearShown(c.ctx, t.Key, seq, 0)
		}, nil
	case code == domain.Invalid:
		// Trying again cannot help, and the answers may still get through.
		if s.report(ctx, "showing a status", err); !over {
			return func(c *change) error { c.t.Status.Refused = true; return nil }, nil
		}
	case err != nil && post.TS == "":
		return j.doubt(err, seq, 0, post), err
	case err != nil:
		return nil, err
	}
	save := func(c *change) (err error) {
		if ts != "" {
			ts, err = c.posted(seq, store.Shown{TS: ts})
		}
		return err
	}
	if post.TS == "" {
		j.late = save
	}
	return func(c *change) error {
		sent := ts
		err := save(c)
		status := &c.t.Status
		status.TS, status.DoubtAt = cmp.Or(ts, post.TS), time.Time{}
		switch {
		case stale || sent != ts: // The message is an earlier try's, and must be edited.
		case over:
			status.Finish(turn.Number)
		default:
			status.Rev, status.ShownAt, status.NextAt = turn.Rev, c.now, c.now.Add(domain.EditGap(1))
		}
		return err
	}, nil
}
