package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// A message's parts are numbered: its text from 0, then its file, then its reactions.
const (
	filePart     = 100
	reactionPart = 200
	// wholePost is the file that holds a post which Slack cannot show.
	wholePost = "message.md"
)

// A difference is one part of a message that Slack lacks, has out of date, or should no longer have.
type difference struct {
	have store.Shown
	// want is the part's Markdown, the name of its file or its emoji. It is empty for a part to delete.
	want, digest string
	// asks is true for the part that shows the message's question.
	asks bool
}

// deliver makes one call that brings Slack nearer to the transcript. New messages go in order, and
// before any edit or reaction.
func (s *Service) deliver(ctx context.Context, j *job, t *domain.Thread) (record, error) {
	revising := t.Outbox.Posted >= t.Outbox.Newest
	m, err := s.undelivered(ctx, t, revising)
	if err != nil {
		return nil, databaseFault(err)
	}
	shown, err := s.Store.Shown(ctx, t.Key, m.Seq)
	if err != nil {
		return nil, databaseFault(err)
	}
	var result record
	parts, attach := s.Chat.Split(m.Text)
	if all := differences(m, parts, attach, shown); len(all) > 0 {
		result, err = s.mend(ctx, j, t, m, all[0])
		j.late = showedLate(j.late, m, all[0].have.Part)
	}
	return func(c *change) error {
		out := &c.t.Outbox
		if out.Revising = revising; result != nil {
			if failure := result(c); failure != nil || err != nil {
				return failure
			}
			// What was done may itself call for more, as when a refused part must be attached.
			if shown, err := c.tx.Shown(c.ctx, t.Key, m.Seq); err != nil || len(differences(m, parts, attach, shown)) > 0 {
				return err
			}
		} else if err != nil {
			return nil
		}
		if revising {
			out.Revised = m.Rev
		} else {
			out.Posted = m.Seq
		}
		if !out.Pending() {
			out.DoubtAt, out.Revising = time.Time{}, false
		}
		return nil
	}, err
}

// undelivered returns the next message to post, or to revise.
func (s *Service) undelivered(ctx context.Context, t *domain.Thread, revising bool) (domain.Message, error) {
	out := t.Outbox
	if revising {
		m, err := s.Store.NextRevised(ctx, store.Span{Thread: t.Key, After: out.Revised, Upto: out.Changed})
		if errors.Is(err, store.ErrNoMessage) { // It has been changed again since.
			return domain.Message{Kind: domain.StepMessage, Rev: out.Changed}, nil
		}
		return m, err
	}
	next, err := s.Store.Messages(ctx, t.Key, out.Posted, []domain.MessageKind{domain.AgentMessage, domain.NoticeMessage}, 1)
	if len(next) == 0 {
		return domain.Message{}, cmp.Or(err, error(store.ErrNoMessage))
	}
	return next[0], nil
}

// differences compares a message, whose text splits into parts, with what Slack shows of it.
func differences(m domain.Message, parts []string, attach bool, shown map[int]store.Shown) (all []difference) {
	want := func(part int, content, digest string) {
		if have := shown[part]; have.Digest != digest {
			have.Part = part
			all = append(all, difference{have, content, digest, m.Question != nil && part == len(parts)-1})
		}
	}
	if m.Kind != domain.AgentMessage && m.Kind != domain.NoticeMessage {
		for i, emoji := range m.Reactions {
			if m.SlackTS != "" {
				want(reactionPart+i, emoji, emoji)
			}
		}
		return all
	}
	for part := range filePart {
		if part < len(parts) {
			digest := domain.Digest(parts[part])
			if m.Question != nil && part == len(parts)-1 {
				digest += fmt.Sprint("?", m.Question.Chosen)
			}
			want(part, parts[part], digest)
			attach = attach || shown[part].Refused && len(all) == 0
		} else {
			want(part, "", "")
		}
	}
	if m.File != nil {
		want(filePart, m.File.Name, m.File.SHA256)
	} else if attach {
		want(filePart, wholePost, domain.Digest(m.Text))
	}
	return all
}

// attachedQuestion carries the buttons of a question whose text Slack will not render.
const attachedQuestion = "_The question is attached._"

// mend does away with one difference.
func (s *Service) mend(ctx context.Context, j *job, t *domain.Thread, m domain.Message, d difference) (record, error) {
	part, place := store.Shown{Part: d.have.Part, TS: d.have.TS, Digest: d.digest}, *t.Slack
	set := func(c *change) error { return c.tx.SetShown(c.ctx, t.Key, m.Seq, part) }
	forget := func(c *change) error { return c.tx.ClearShown(c.ctx, t.Key, m.Seq, part.Part) }
	post := domain.Post{Text: d.want, Broadcast: m.Broadcast && part.Part == 0, Key: postKey(t, m.Seq, part.Part), Since: m.CreatedAt}
	if d.asks {
		post.Question = &domain.QuestionView{Thread: t.Key, Seq: m.Seq, Question: m.Question}
		if part.Refused = d.have.Refused; part.Refused {
			post.Text = attachedQuestion
		}
	}
	var err error
	switch {
	case part.Part >= reactionPart:
		if err := s.Chat.React(ctx, place, m.SlackTS, d.want, true); domain.Passing(err) {
			return nil, err
		}
		return set, nil
	case part.Part == filePart:
		return s.deliverFile(ctx, j, t, m, post, part)
	case d.want == "":
		if part.TS != "" {
			err = s.Chat.Delete(ctx, place, part.TS)
		}
		if domain.Passing(err) {
			return nil, err
		}
		return forget, nil
	case part.TS != "":
		post.TS = part.TS
		if _, err = s.Chat.Send(ctx, place, post); domain.CodeOf(err) == domain.NotFound {
			return forget, nil
		}
	default:
		var result record
		if result, err = s.deliverNew(ctx, j, t, m, post, part); domain.CodeOf(err) != domain.Invalid {
			return result, err
		}
	}
	refused := domain.CodeOf(err) == domain.Invalid
	if err != nil && !refused {
		return nil, err
	}
	if refused && d.asks && !part.Refused {
		part.Digest = "refused" // So it is tried again, as attachedQuestion.
	}
	part.Refused = part.Refused || refused
	s.report(ctx, "showing Markdown in Slack", err)
	return set, nil
}

func (s *Service) deliverNew(ctx context.Context, j *job, t *domain.Thread, m domain.Message, post domain.Post, part store.Shown) (record, error) {
	ts, found, err := s.PostOnce(ctx, *t.Slack, post, t.Outbox.DoubtAt)
	if err != nil {
		return j.doubt(err, m.Seq, part.Part, post), err
	}
	if part.TS = ts; found && m.Rev > m.Seq && part.Part != filePart {
		part.Digest = unknownDigest // It may show the text from before an edit.
	}
	j.late = func(c *change) error {
		_, err := c.posted(m.Seq, part)
		return err
	}
	return func(c *change) error {
		// While an edit is under way, the doubt may be about a part that it added.
		if out := &c.t.Outbox; out.Revised >= out.Changed {
			out.DoubtAt = time.Time{}
		}
		return j.late(c)
	}, nil
}

// deliverFile stages a file and records its id, then shares it. Slack shares an id only once.
func (s *Service) deliverFile(ctx context.Context, j *job, t *domain.Thread, m domain.Message, post domain.Post, part store.Shown) (result record, err error) {
	name, purpose := post.Text, post.Key+part.Digest
	stage := func(id, purpose string) record {
		return func(c *change) error {
			c.t.Outbox.File, c.t.Outbox.FileFor = id, purpose
			return nil
		}
	}
	if t.Outbox.FileFor == purpose {
		if post.File = t.Outbox.File; m.File != nil {
			post.Text = cmp.Or(m.File.Title, name)
		}
		result, err = s.deliverNew(ctx, j, t, m, post, part)
		if code := domain.CodeOf(err); !t.Outbox.DoubtAt.IsZero() && (code == domain.NotFound || code == domain.Invalid) {
			// The earlier try used the id up, and showed nothing.
			return func(c *change) error { c.t.Outbox.DoubtAt = time.Time{}; return stage("", "")(c) }, nil
		}
	} else {
		content := []byte(m.Text)
		if m.File != nil {
			if content, err = s.Store.File(ctx, t.Key, m.Seq); err != nil {
				return nil, databaseFault(err)
			}
		}
		var id string
		if id, err = s.Chat.Stage(ctx, name, content); err == nil {
			return stage(id, purpose), nil
		}
	}
	if err == nil || domain.Passing(err) || domain.CodeOf(err) == domain.Permanent {
		return result, err
	}
	s.Observer.FileRefused()
	j.log.WarnContext(ctx, "Slack refused a file", "error", err)
	return func(c *change) error {
		c.t.LastError = fmt.Sprintf("%s could not be uploaded to Slack. %s The API has it, as message %d.", name, domain.Classify(err).Message, m.Seq)
		if m.Kind != domain.NoticeMessage {
			c.t.Notify(c.t.LastError, c.now)
		}
		part.Refused = true
		return c.tx.SetShown(c.ctx, t.Key, m.Seq, part)
	}, nil
}

// postKey is unique even after the database was restored or made anew.
func postKey(t *domain.Thread, seq int64, part int) string {
	return fmt.Sprintf("%d.%d.%d.%d", t.CreatedAt.UnixMicro(), t.Key, seq, part)
}
