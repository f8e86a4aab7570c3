package jobs

import (
	"context"

	"github.com/sark/sark/domain"
)

// archive stops the box and keeps its files. domain.Next asks for this after the quiet period, or sooner
// for the Archive control, a delete, a fork, or a thread that needs the slot.
//
// The intent was committed first, so a message that arrives now waits, and then resumes the box.
func (s *Service) archive(ctx context.Context, _ *job, t *domain.Thread) (record, error) {
	if err := s.Backend().Archive(ctx, t.Box.ID); err != nil {
		return nil, err
	}
	return func(c *change) error {
		c.t.BoxStopped(c.now)
		return nil
	}, nil
}
