package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// An Observer is told what this replica does, so that it can be counted. Its methods must not block.
type Observer interface {
	// StepEnded reports a call out, with the code of its error or "".
	StepEnded(step domain.Action, took time.Duration, code domain.Code)
	TurnEnded(turn domain.Turn)
	TookOver()
	// FileRefused reports an upload that Slack will never show, which fails no step.
	FileRefused()
}

type unobserved struct{}

func (unobserved) StepEnded(domain.Action, time.Duration, domain.Code) {}
func (unobserved) TurnEnded(domain.Turn)                               {}
func (unobserved) TookOver()                                           {}
func (unobserved) FileRefused()                                        {}

// stepCode is domain.CodeOf, for which a box that is gone or archived would be a fault in sark.
func stepCode(err error) domain.Code {
	if errors.Is(err, box.ErrGone) || errors.Is(err, box.ErrArchived) {
		return domain.NotFound
	}
	return domain.CodeOf(err)
}

// A Census is the whole installation in numbers.
type Census = store.Census

// Census takes one. It has every phase and queue, also those that are empty.
func (s *Service) Census(ctx context.Context) (Census, error) {
	c, err := s.Store.Census(ctx)
	if err != nil {
		return c, err
	}
	for _, phase := range domain.Phases {
		if phase != domain.Idle {
			c.Phases[phase] += 0
		}
	}
	for _, a := range actions {
		c.QueueAges[a.kind.queue] += 0
	}
	return c, nil
}
