package jobs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// CheckToken refuses the claims of a token that has been retired. Every tool call checks this too.
func (s *Service) CheckToken(ctx context.Context, claims domain.Claims) error {
	epoch, err := s.Store.Epoch(ctx, claims.Thread)
	if errors.Is(err, store.ErrNoThread) || err == nil && epoch != claims.Epoch {
		return domain.ErrTokenRetired
	}
	return err
}

// asAgent makes a change for one tool call. A call that apply refuses still counts against the rate.
func (s *Service) asAgent(ctx context.Context, claims domain.Claims, apply record) (*domain.Thread, error) {
	var refusal error
	t, err := s.update(ctx, byKey(claims.Thread), func(c *change) error {
		if !c.t.Honours(claims) {
			return domain.ErrTokenRetired
		}
		if err := cmp.Or(c.t.CanSpeak(), c.t.SpendToolCall(s.Policy, c.now)); err != nil {
			return err
		}
		if refusal = apply(c); domain.CodeOf(refusal) == domain.Internal {
			return refusal
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return t, refusal
}

func nothing(*change) error { return nil }

// Say posts the agent's text, and returns its ts once it is committed.
func (s *Service) Say(ctx context.Context, claims domain.Claims, text string, broadcast bool, choices []string) (string, error) {
	var m domain.Message
	_, err := s.asAgent(ctx, claims, func(c *change) error {
		question, err := s.question(choices)
		if err == nil {
			m, err = c.t.Say(text, domain.MessageDetail{Broadcast: broadcast, Question: question}, c.now)
		}
		return err
	})
	return domain.MessageTS(claims.Thread, m.Seq), err
}

// Edit replaces the text of one of this thread's agent's own posts.
func (s *Service) Edit(ctx context.Context, claims domain.Claims, ts, text string) error {
	_, err := s.asAgent(ctx, claims, func(c *change) error {
		seq, ours := domain.SeqOf(c.t.Key, ts)
		if !ours {
			return domain.ErrNotOwnMessage
		}
		m, err := c.tx.Message(c.ctx, c.t.Key, seq)
		if err != nil && !errors.Is(err, store.ErrNoMessage) {
			return err
		}
		return c.t.Edit(m, text)
	})
	return err
}

// React puts an emoji on the message that set off the newest turn.
func (s *Service) React(ctx context.Context, claims domain.Claims, name string) error {
	_, err := s.asAgent(ctx, claims, func(c *change) error {
		m, err := c.tx.Message(c.ctx, c.t.Key, c.t.Turn.Trigger)
		if err != nil {
			return err
		}
		return c.t.React(m, name)
	})
	return err
}

// An Upload is a file that the agent shares: the one at Path in its box, or else Content.
type Upload struct {
	Filename, Title, Comment string
	Path                     string
	Content                  []byte
}

// Upload stores a file, and returns its ts once its bytes are committed.
func (s *Service) Upload(ctx context.Context, claims domain.Claims, u Upload) (ts string, file *domain.File, err error) {
	// The call is counted before the box is read, which is the costly part.
	t, err := s.asAgent(ctx, claims, nothing)
	if err != nil {
		return "", nil, err
	}
	if u.Path != "" {
		u.Content, err = s.Backend().ReadFile(ctx, t.Box.ID, u.Path, domain.MaxFileBytes)
	}
	switch {
	case errors.Is(err, box.ErrGone) || errors.Is(err, box.ErrArchived):
		return "", nil, domain.Errorf(domain.Conflict, "The sandbox is not running, so its files cannot be read.")
	case err != nil:
		return "", nil, err
	case len(u.Content) == 0:
		return "", nil, domain.Errorf(domain.Invalid, "The file is empty.")
	case s.Redactor.Finds(u.Content):
		return "", nil, domain.Errorf(domain.Invalid, "The file contains a secret key or token. Remove it, and upload again.")
	}
	sum := sha256.Sum256(u.Content)
	file = &domain.File{
		Name: domain.FileName(s.Redactor.Text(u.Filename)), Title: domain.Line(s.Redactor.Text(u.Title), domain.MaxNameChars),
		Size: int64(len(u.Content)), SHA256: hex.EncodeToString(sum[:]), Content: u.Content,
	}
	_, err = s.update(ctx, byKey(claims.Thread), func(c *change) error {
		if !c.t.Honours(claims) {
			return domain.ErrTokenRetired
		}
		if err := c.t.CanSpeak(); err != nil {
			return err
		}
		m, err := c.t.Say(u.Comment, domain.MessageDetail{File: file}, c.now)
		ts = domain.MessageTS(c.t.Key, m.Seq)
		return err
	})
	return ts, file, err
}

// Recent returns the newest of what has been said in the thread, delivered or not, oldest first.
func (s *Service) Recent(ctx context.Context, claims domain.Claims, limit int) ([]domain.Message, error) {
	t, err := s.asAgent(ctx, claims, nothing)
	if err != nil {
		return nil, err
	}
	return s.Store.NewestMessages(ctx, store.Span{Thread: t.Key, Upto: t.Seq}, domain.Spoken, limit)
}
