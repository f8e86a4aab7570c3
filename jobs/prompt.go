package jobs

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// send hands the turn to the agent, once. The intent is committed already, with a marker that the prompt
// carries. Only the job that it names may act on it unchecked, and only once. Anyone else looks for the
// marker, and if there is no such run, a new intent is recorded.
func (s *Service) send(ctx context.Context, j *job, t *domain.Thread) (record, error) {
	marker := t.Run.Marker
	// onTurn guards a record, as a prompt that a frozen replica sent may have been recorded meanwhile.
	onTurn := func(apply func(*domain.Thread, time.Time)) record {
		return func(c *change) error {
			if c.t.Sending(marker) {
				apply(c.t, c.now)
			}
			return nil
		}
	}
	started := func(run box.Run) record {
		return onTurn(func(t *domain.Thread, now time.Time) { t.Started(run.ID, run.Conversation, run.FirstPoll, now) })
	}
	unsent := onTurn((*domain.Thread).Unsent)

	if !j.maySend(t) {
		switch run, found, err := s.Backend().FindRun(ctx, t.Box.ID, marker); {
		case err != nil:
			return nil, err
		case found:
			j.hinted.Store(true) // Its end may have been announced while nobody was listening.
			return started(run), nil
		}
		return unsent, nil
	}
	j.sent = marker
	if !t.Run.StopAt.IsZero() {
		return unsent, nil
	}
	profile, err := s.Profiles.Of(t)
	if err != nil {
		return unsent, err
	}
	prompt, err := s.buildPrompt(ctx, t, profile)
	if err != nil {
		return unsent, databaseFault(err)
	}
	prompt.Account = t.Payer(profile.Budget)
	j.hinted.Store(false)
	s.follow(j, t.Box.ID)
	run, err := s.Backend().For(profile).Prompt(ctx, t.Box.ID, prompt)
	j.sentAt = time.Now()
	late := func(c *change) error {
		c.t.SentLate(marker, run.ID, run.Conversation, c.now)
		return nil
	}
	switch code := domain.CodeOf(err); {
	case err == nil:
		j.late = late
		return started(run), nil
	case errors.Is(err, box.ErrNoConversation):
		return onTurn((*domain.Thread).Forgotten), nil
	case errors.Is(err, box.ErrGone), errors.Is(err, box.ErrArchived), code != domain.Unsure && code != domain.Internal:
		return unsent, err
	}
	j.late = late
	return nil, err
}

// maySend reports whether nobody can have sent the thread's recorded prompt yet.
func (j *job) maySend(t *domain.Thread) bool {
	return j.first && t.Run.Sender == j.gen && j.sent != t.Run.Marker
}

func (s *Service) buildPrompt(ctx context.Context, t *domain.Thread, profile domain.Profile) (box.Prompt, error) {
	messages, history, err := s.turnInput(ctx, t)
	if err == nil && t.Box.Conversation == "" && (t.Turn.From > 0 || t.Origin.Seq > 0 || len(history) > 0) {
		history, err = s.wholeHistory(ctx, t)
	}
	if err != nil {
		return box.Prompt{}, err
	}
	// Context can be stored later than it was said.
	slices.SortStableFunc(history, func(a, b domain.Message) int { return a.CreatedAt.Compare(b.CreatedAt) })
	prompt := box.Prompt{
		Marker: t.Run.Marker, Text: domain.BuildPrompt(t, profile, t.Run.Marker, history, messages),
		Conversation: t.Box.Conversation, Effort: cmp.Or(t.Turn.Effort, profile.Effort), Cap: s.Policy.RunCap,
	}
	prompt.Author = domain.Author{Branch: t.Branch, Requester: t.Turn.Requester, Link: s.ThreadsURL + url.QueryEscape(t.ID)}
	for _, m := range messages {
		prompt.Author.Link = cmp.Or(m.Permalink, prompt.Author.Link)
		prompt.Messages = append(prompt.Messages, m.Text)
	}
	return prompt, nil
}
