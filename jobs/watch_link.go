package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// A Link is a secret address at which to watch an agent.
type Link struct {
	URL string
	// ReadOnly is true of the thread's page, which lasts for domain.PassLife. A desktop takes input.
	ReadOnly bool
}

// Watch returns a link to the desktop of the thread's box or, if boxes have none, to the thread's page.
func (s *Service) Watch(ctx context.Context, id string) (Link, error) {
	t, err := s.Thread(ctx, id)
	if err != nil {
		return Link{}, err
	}
	if s.WatchURL != "" {
		return Link{URL: s.WatchURL + s.Signer.SignPass(t, time.Now()), ReadOnly: true}, nil
	}
	errNoBox := domain.Errorf(domain.Conflict, "This thread's sandbox is not running, so there is nothing to watch.")
	if t.Box.State != domain.BoxUp {
		return Link{}, errNoBox
	}
	switch url, err := s.Backend().Desktop(ctx, t.Box.ID); {
	case errors.Is(err, errors.ErrUnsupported):
		return Link{}, domain.Errorf(domain.Conflict, "This kind of sandbox has no desktop.")
	case errors.Is(err, box.ErrGone) || errors.Is(err, box.ErrArchived):
		return Link{}, errNoBox
	default:
		return Link{URL: url}, err
	}
}

// Watched returns the thread that a pass from Watch admits to.
func (s *Service) Watched(ctx context.Context, signed string) (*domain.Thread, error) {
	pass, err := s.Signer.VerifyPass(signed, time.Now())
	if err != nil {
		return nil, err
	}
	t, err := s.Store.Thread(ctx, pass.Thread)
	if errors.Is(err, ErrNoThread) || err == nil && !pass.Admits(t) {
		return nil, domain.ErrPassVoid
	}
	return t, err
}
