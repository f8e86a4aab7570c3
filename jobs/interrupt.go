package jobs

import (
	"context"
	"errors"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// interrupt ends whatever runs in the box. It has a lane of its own, so that it waits for no slow step.
// The turn itself ends when the watchdog sees that the run has.
func (s *Service) interrupt(ctx context.Context, _ *job, t *domain.Thread) (record, error) {
	if t.Box.State == domain.BoxUp {
		// What became of a box that is not running is for the watchdog to find out and say.
		err := s.Backend().Interrupt(ctx, t.Box.ID)
		if err != nil && !errors.Is(err, box.ErrGone) && !errors.Is(err, box.ErrArchived) {
			return nil, err
		}
	}
	return func(c *change) error {
		c.t.Interrupted()
		return nil
	}, nil
}
