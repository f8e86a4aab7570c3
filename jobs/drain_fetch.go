package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sark/sark/domain"
)

const (
	// wholeText is the attachment that holds a message too long for the prompt.
	wholeText = "whole-message.txt"
	// A turn waits this long for its history, and for its downloads. Then it starts with what it has.
	historyWait, downloadWait = 15 * time.Second, time.Minute
	// A read is tried again after a passing fault, if that means a wait of no more than readPatience.
	readTries, readPatience = 3, time.Second
	parallelFiles           = 4
)

// fetch is the part of draining that calls out: it reads a Slack thread's history, and puts the turn's
// files in the box. The rest is domain.Thread.Drain, which runs inside the transaction that reaches it.
func (s *Service) fetch(ctx context.Context, j *job, t *domain.Thread) (record, error) {
	if t.NeedsHistory() && s.Chat != nil {
		return s.fetchHistory(ctx, t)
	}
	messages, unseen, err := s.turnInput(ctx, t)
	if err != nil {
		return nil, databaseFault(err)
	}
	slices.Reverse(unseen) // The turn's own files come first, then the newest.
	messages = slices.DeleteFunc(append(messages, unseen...), func(m domain.Message) bool { return len(m.Attachments) == 0 && !isLong(m) })

	reading, cancel := context.WithTimeout(ctx, downloadWait)
	defer cancel()
	go s.cancelAtTurnEnd(reading, cancel, j, t)
	var group errgroup.Group
	group.SetLimit(parallelFiles)
	files := 0
	for i := range messages {
		m := &messages[i]
		m.Attachments = slices.DeleteFunc(m.Attachments, func(a domain.Attachment) bool { return a.Source == "" })
		if isLong(*m) {
			m.Attachments = append(m.Attachments, domain.Attachment{Name: wholeText})
		}
		for n := range m.Attachments {
			if a := &m.Attachments[n]; a.Source != "" {
				if files++; files > domain.MaxTurnFiles {
					a.Problem = fmt.Sprintf("A turn takes at most %d files.", domain.MaxTurnFiles)
					continue
				}
			}
			group.Go(func() error { return s.fetchFile(ctx, reading, t, m, n) })
		}
	}
	if err := group.Wait(); err != nil || ctx.Err() != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	return func(c *change) error {
		if c.t.Fetched(t.Turn.Number) {
			c.t.Attached(messages, c.now)
		}
		return nil
	}, nil
}

func isLong(m domain.Message) bool {
	_, long := domain.Cut(m.Text, domain.MaxPromptChars)
	return long
}

// fetchFile gives a message's nth attachment its Path or its Problem. It fails only if the box does.
func (s *Service) fetchFile(ctx, reading context.Context, t *domain.Thread, m *domain.Message, n int) (err error) {
	a, content := &m.Attachments[n], []byte(m.Text)
	if a.Source != "" {
		if s.Chat == nil {
			a.Problem = "Slack is not set up."
			return nil
		}
		if content, err = patiently(reading, func() ([]byte, error) { return s.Chat.Download(reading, a.Source) }); err != nil {
			s.report(ctx, "downloading an attachment", err)
			a.Path, a.Problem = "", domain.Classify(err).Message
			return nil
		}
	}
	// Each has a folder of its own, since two files of one message can have the same name.
	a.Problem = ""
	a.Path, err = s.Backend().WriteFile(ctx, t.Box.ID, fmt.Sprintf("%d-%d/%s", m.Seq, n+1, a.Name), content)
	if code := domain.CodeOf(err); code == domain.TooLarge || code == domain.Invalid {
		a.Problem, err = domain.Classify(err).Message, nil
	}
	return err
}

func (s *Service) fetchHistory(ctx context.Context, t *domain.Thread) (record, error) {
	reading, cancel := context.WithTimeout(ctx, historyWait)
	defer cancel()
	before := max(t.Talk.Since, t.Talk.Until)
	history, err := patiently(reading, func() ([]domain.Message, error) { return s.Chat.History(reading, *t.Slack, before) })
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	s.report(ctx, "reading a thread's history", err)
	return func(c *change) error {
		if c.t.Turn.Number != t.Turn.Number || c.t.Run == nil {
			return nil
		}
		for _, m := range history {
			if err := c.overhear(m); err != nil {
				return err
			}
		}
		c.t.HistoryRead(err, c.now)
		return nil
	}, nil
}

// patiently gets a read past a brief fault. A turn does not wait out a long one.
func patiently[T any](ctx context.Context, read func() (T, error)) (T, error) {
	for try := 1; ; try++ {
		result, err := read()
		if !domain.Passing(err) || try == readTries {
			return result, err
		}
		if wait := domain.Classify(err).RetryAfter; wait > readPatience || !sleep(ctx, max(wait, readPatience/5), nil) {
			return result, err
		}
	}
}

// cancelAtTurnEnd keeps a stopped turn's downloads from holding up the next.
func (s *Service) cancelAtTurnEnd(ctx context.Context, cancel context.CancelFunc, j *job, t *domain.Thread) {
	changed, leave := s.signals.listen(workFor(t.Key, j.kind.lane))
	defer leave()
	for sleep(ctx, downloadWait, changed) {
		if now, err := s.Store.Thread(ctx, t.Key); err == nil && (now.Run == nil || now.Turn.Number != t.Turn.Number) {
			cancel()
		}
	}
}
