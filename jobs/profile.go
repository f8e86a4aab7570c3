package jobs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// backendFor returns the backend with a thread's agent, model and template. It fails for a profile that
// was removed, so only the steps that start work use it: such a thread can still be stopped and archived.
func (s *Service) backendFor(t *domain.Thread) (box.Backend, error) {
	profile, err := s.Profiles.Of(t)
	if err != nil {
		return nil, err
	}
	return s.Backend().For(profile), nil
}

// Efforts lists the reasoning efforts that a thread's agent and model take, lowest first.
func (s *Service) Efforts(ctx context.Context, t *domain.Thread) []string {
	backend, err := s.backendFor(t)
	if err != nil {
		return nil
	}
	return backend.Efforts(ctx)
}

// checkEffort checks an effort against the profile that the thread has, or would get from this post.
func (s *Service) checkEffort(ctx context.Context, p Post) error {
	if p.Effort == "" {
		return nil
	}
	t, err := s.Thread(ctx, p.ThreadID)
	if errors.Is(err, ErrNoThread) {
		t = &domain.Thread{State: domain.NewState(time.Now())}
		t.Slack = p.Slack
	} else if err != nil {
		return err
	}
	if err := t.ChooseProfile(s.Profiles, p.Profile); err != nil {
		return err
	}
	if _, err := s.Profiles.Of(t); err != nil {
		return nil //nolint:nilerr // The turn fails with that error, where the thread can read it.
	}
	switch levels := s.Efforts(ctx, t); {
	case len(levels) == 0:
		return domain.Errorf(domain.Invalid, "This agent and model have no effort setting.")
	case !slices.Contains(levels, p.Effort):
		return domain.Errorf(domain.Invalid, "The effort must be one of: %s.", strings.Join(levels, ", "))
	}
	return nil
}
