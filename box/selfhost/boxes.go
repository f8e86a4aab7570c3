package selfhost

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// Create implements box.Backend. The id comes from the key, and a box's folder appears whole or not at
// all, so a repeat needs no other record.
func (b *Backend) Create(ctx context.Context, spec box.Spec) (string, error) {
	return b.create(ctx, spec, b.defaultProfile())
}

func (b *Backend) create(ctx context.Context, spec box.Spec, profile domain.Profile) (string, error) {
	sum := sha256.Sum256([]byte(spec.Key))
	s, err := b.entry(fmt.Sprintf("bx_%x", sum[:10]))
	if err == nil {
		err = s.hold(ctx)
	}
	if err != nil {
		return "", classify(err)
	}
	defer s.release()
	if err := s.create(ctx, spec, profile); err != nil {
		return "", classify(err)
	}
	if t := b.templates[profile.Name]; t != nil {
		b.background.Go(t.restock)
	} else if spec.From == "" && profile.Template != "" {
		b.background.Go(func() { b.restock(profile.Template) })
	}
	return s.ID, nil
}

func (s *sandbox) create(ctx context.Context, spec box.Spec, profile domain.Profile) error {
	err := s.load()
	if errors.Is(err, box.ErrGone) {
		if err = s.build(ctx, spec, profile); err == nil {
			err = s.load()
		}
	}
	if _, noLog := os.Stat(s.path(eventsFile)); err != nil || noLog == nil {
		return err // A box that has had a run may since have been archived on purpose.
	}
	if err = s.resume(ctx); domain.CodeOf(err) == domain.Permanent {
		// Nobody learns this box's id, so nobody else could delete it.
		return errors.Join(err, s.remove(ctx))
	}
	return err
}

func (s *sandbox) build(ctx context.Context, spec box.Spec, profile domain.Profile) error {
	if cmp.Or(spec.From, profile.Template) == s.ID {
		return box.ErrGone // It would wait for itself.
	}
	dir, err := s.b.draft(ctx, spec.From, profile)
	if err != nil {
		return err
	}
	defer s.b.discard(dir)
	content, _ := json.Marshal(savedSpec{Key: spec.Key, Env: spec.Env, Profile: profile.Name, Installation: s.b.config.Installation})
	if err := saveFile(filepath.Join(dir, specFile), bytes.NewReader(content), 0o600, true); err != nil {
		return err
	}
	if err := os.Rename(dir, s.Dir); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(s.Dir))
}

// syncFolder makes a folder's entries outlast a power cut.
func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Resume implements box.Backend.
func (b *Backend) Resume(ctx context.Context, id string) error {
	return b.with(ctx, id, func(s *sandbox) error { return s.resume(ctx) })
}

func (s *sandbox) resume(ctx context.Context) error {
	if active, err := s.running(ctx); err != nil || active {
		return err
	}
	return s.start(ctx)
}

// Archive implements box.Backend.
func (b *Backend) Archive(ctx context.Context, id string) error {
	return b.with(ctx, id, func(s *sandbox) error {
		if s.openRunNow() != nil {
			// After a restart, the runner may be about to report that the run has ended.
			if _, err := s.running(ctx); err != nil {
				return err
			}
		}
		if err := s.stop(ctx, box.Interrupted); err != nil {
			return err
		}
		s.unload()
		return nil
	})
}

// unload frees what a stopped box holds in memory.
func (s *sandbox) unload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loaded, s.spec, s.journal.latest = false, savedSpec{}, nil
}

// Delete implements box.Backend.
func (b *Backend) Delete(ctx context.Context, id string) error {
	err := b.with(ctx, id, func(s *sandbox) error { return s.remove(ctx) })
	if errors.Is(err, box.ErrGone) {
		return nil
	}
	return err
}

func (s *sandbox) remove(ctx context.Context) error {
	if err := s.stop(ctx, box.Interrupted); err != nil {
		return err
	}
	dir := s.b.path("scratch", rand.Text())
	if err := os.Rename(s.Dir, dir); err != nil {
		return err
	}
	s.unload()
	s.dropSpare()
	s.b.discard(dir)
	return nil
}

// discard removes a folder in scratch. What it cannot remove waits for the next start.
func (b *Backend) discard(dir string) {
	var err error
	if _, noBoot := os.Stat(filepath.Join(dir, bootFile)); noBoot == nil {
		err = b.config.Engine.Stop(b.ctx, Place{ID: filepath.Base(dir), Dir: dir})
	}
	if err == nil {
		err = removeTree(dir)
	}
	if err != nil {
		b.config.Logger.Warn("could not remove a box's files", "folder", dir, "error", err)
	}
}

// Verify implements box.Backend.
func (b *Backend) Verify(ctx context.Context, id string) error {
	return b.with(ctx, id, func(s *sandbox) error {
		_, err := s.connect(ctx)
		return err
	})
}

// Active implements box.Backend. `sark dev` and `sark serve` may take turns on one folder, each with a
// database that knows only its own boxes.
func (b *Backend) Active(ctx context.Context) (listings []box.Listing, err error) {
	for _, s := range b.known() {
		s.mu.Lock()
		booted := s.boot != nil
		s.mu.Unlock()
		if !booted {
			continue
		}
		err := b.with(ctx, s.ID, func(s *sandbox) error {
			active, err := s.running(ctx)
			if active && s.spec.Installation == b.config.Installation {
				listings = append(listings, box.Listing{ID: s.ID, Key: s.spec.Key})
			}
			return err
		})
		if err != nil && !errors.Is(err, box.ErrGone) {
			return nil, err
		}
	}
	return listings, nil
}
