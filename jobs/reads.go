package jobs

import (
	"context"
	"errors"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// ErrNoThread is the error of every verb for an id that no thread has.
var ErrNoThread = store.ErrNoThread

// A ThreadFilter selects a page of threads.
type ThreadFilter = store.ThreadFilter

// Thread returns the thread that has this id.
func (s *Service) Thread(ctx context.Context, id string) (*domain.Thread, error) {
	if err := domain.CheckThreadID(id); err != nil {
		return nil, err
	}
	return s.Store.ThreadByID(ctx, id)
}

// Threads lists threads, most recently active first.
func (s *Service) Threads(ctx context.Context, f ThreadFilter) ([]*domain.Thread, error) {
	if f.Prefix != "" {
		if err := domain.CheckKey("A prefix", f.Prefix); err != nil {
			return nil, err
		}
	}
	return s.Store.Threads(ctx, f)
}

// Messages returns a page of a thread's messages of these kinds, and whether there are more.
func (s *Service) Messages(ctx context.Context, t *domain.Thread, after int64, kinds []domain.MessageKind, limit int) ([]domain.Message, bool, error) {
	page, err := s.Store.Messages(ctx, t.Key, after, kinds, limit)
	if err != nil || len(page) == 0 {
		return page, false, err
	}
	next, err := s.Store.Messages(ctx, t.Key, page[len(page)-1].Seq, kinds, 1)
	return page, len(next) > 0, err
}

// Turns returns a thread's first turns after the one with this number.
func (s *Service) Turns(ctx context.Context, t *domain.Thread, after, limit int) ([]domain.Turn, error) {
	return s.Store.Turns(ctx, t.Key, after, limit)
}

// File returns the file that was uploaded with a message, with its Content.
func (s *Service) File(ctx context.Context, t *domain.Thread, seq int64) (*domain.File, error) {
	m, err := s.Store.Message(ctx, t.Key, seq)
	if errors.Is(err, store.ErrNoMessage) || err == nil && m.File == nil {
		return nil, store.ErrNoFile
	} else if err != nil {
		return nil, err
	}
	m.File.Content, err = s.Store.File(ctx, t.Key, seq)
	return m.File, err
}

// Events returns a page of the thread's box's own log, less any secrets. With no box, it is empty.
func (s *Service) Events(ctx context.Context, t *domain.Thread, query box.EventQuery) (box.EventPage, error) {
	if t.Box.ID == "" {
		return box.EventPage{}, nil
	}
	page, err := s.Backend().Events(ctx, t.Box.ID, query)
	if errors.Is(err, box.ErrGone) {
		return box.EventPage{}, nil
	}
	for _, event := range page.Events {
		s.Redactor.JSON(event.Data)
	}
	return page, err
}
