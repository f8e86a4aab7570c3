package jobs

import (
	"cmp"
	"context"
	"errors"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// maxErrorChars bounds what a failed run may tell the thread.
const maxErrorChars = 2000

var turnStatuses = map[box.Status]domain.TurnStatus{
	box.Finished: domain.TurnFinished, box.Failed: domain.TurnFailed, box.Interrupted: domain.TurnInterrupted,
}

// poll looks at the run once. If it has ended, so does the turn, and an answer that the agent did not
// post is posted for it. The time cap needs no call: domain.Next wakes the thread for it.
func (s *Service) poll(ctx context.Context, j *job, t *domain.Thread) (record, error) {
	j.hinted.Store(false)
	progress, err := s.Backend().Poll(ctx, t.Box.ID, box.Run{ID: t.Turn.RunID, Conversation: t.Box.Conversation})
	forgotten := errors.Is(err, box.ErrNoConversation)
	if forgotten {
		err = nil
	}
	// These are redacted before they are shortened, so that no cut leaves half a secret behind.
	for i := t.Turn.ToolCalls; i < len(progress.Calls); i++ {
		call := &progress.Calls[i]
		call.Tool, call.Summary = domain.Line(s.Redactor.Text(call.Tool), domain.MaxNameChars), s.Redactor.Text(call.Summary)
	}
	problem := domain.Line(s.Redactor.Text(progress.Error), maxErrorChars)

	return func(c *change) error {
		if !c.t.Following(t.Run.Marker) {
			return nil
		}
		c.t.Run.HintsSeen = t.Run.Hints
		if err != nil {
			return nil
		}
		if forgotten {
			c.t.Forgotten(c.now)
			return nil
		}
		c.t.Box.Conversation = cmp.Or(progress.Conversation, c.t.Box.Conversation)
		c.t.Account(progress.Receipt, c.now)
		c.t.TellPullRequests(progress.PullRequests, c.now)
		c.t.Worked(progress.Calls, c.now)
		if progress.Status == box.Running {
			c.t.StillRunning(progress.NextPoll, c.now)
		} else {
			c.t.Ended(domain.Outcome{Status: turnStatuses[progress.Status], Calls: progress.Calls, Answer: progress.Answer, Error: problem}, c.now)
		}
		return nil
	}, err
}
