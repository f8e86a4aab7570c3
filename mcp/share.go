package mcp

import (
	"context"
	"sync"

	"github.com/sark/sark/domain"
)

// What may go on at once. The rest waits its turn.
const (
	// maxServed is how many requests the SDK has. Each takes several times the memory there that it does
	// while it waits, and more would only wait for the database.
	maxServed = 64
	// maxUploads is how many files from sandboxes are in memory.
	maxUploads = 4
	// One sandbox gets only a part of each, so that it cannot keep the others out.
	requestsPerShare, uploadsPerShare = 8, 1
)

// A room has a fixed number of places.
type room chan struct{}

// enter waits for a place. leave may be called more than once.
func (r room) enter(ctx context.Context) (leave func(), err error) {
	select {
	case r <- struct{}{}:
		return sync.OnceFunc(func() { <-r }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A share is what one sandbox may do at once.
type share struct {
	requests, uploads room
	users             int
}

// shares are those in use, by thread and epoch: a retired token takes nothing from its successor.
type shares struct {
	mu    sync.Mutex
	inUse map[[2]int64]*share
}

func (s *shares) of(claims domain.Claims) (_ *share, done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := [2]int64{claims.Thread, claims.Epoch}
	own := s.inUse[key]
	if own == nil {
		own = &share{requests: make(room, requestsPerShare), uploads: make(room, uploadsPerShare)}
		s.inUse[key] = own
	}
	own.users++
	return own, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if own.users--; own.users == 0 {
			delete(s.inUse, key)
		}
	}
}
