package jobs

import (
	"context"
	"time"

	"github.com/sark/sark/domain"
)

// register gives the box a fresh token. The older one runs out by itself, since a live agent may not
// reload it.
func (s *Service) register(ctx context.Context, _ *job, t *domain.Thread) (record, error) {
	backend, err := s.backendFor(t)
	if err != nil {
		return nil, err
	}
	issued := domain.Registration{Epoch: t.Epoch, Registrar: s.Policy.Registrar, IssuedAt: time.Now()}
	token := s.Signer.Sign(domain.Claims{Thread: t.Key, Epoch: issued.Epoch, IssuedAt: issued.IssuedAt})
	if err := backend.Register(ctx, t.Box.ID, token); err != nil {
		return nil, err
	}
	if t.Origin.Copying {
		s.letGo(ctx, t)
	}
	return func(c *change) error {
		c.t.BoxRegistered(issued)
		return nil
	}, nil
}
