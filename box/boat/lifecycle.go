package boat

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/clock"
)

const (
	archiveWait = 45 * time.Second
	desktopWait = 20 * time.Second
	// saveTries is few, since a thread's messages wait while its box, which works, is being archived.
	saveTries = 4
)

// Resume looks first, because a resume counts as a start and its effect on a running box is not documented.
func (b *Backend) Resume(ctx context.Context, id string) error {
	s, err := b.get(ctx, id, ordinary)
	if err != nil || !s.stopped() {
		return err
	}
	body := object{"ttlSeconds": int(b.config.TTL.Seconds())}
	if thread := envFromLabels(s.Labels); len(thread) > 0 {
		body["env"] = b.env(thread)
	}
	err = b.call(ctx, request{method: http.MethodPost, box: id, path: "/resume", body: body}, nil)
	if refusalIn(err).code == "snapshot_data_expired" {
		return box.ErrGone
	}
	return err
}

// Archive waits for the state "archived", as only then does the snapshot hold every write.
func (b *Backend) Archive(ctx context.Context, id string) error {
	var reply struct{ Status string }
	err := b.call(ctx, request{method: http.MethodPost, box: id, path: "/stop", body: object{}}, &reply)
	if reply.Status == "archived" {
		return nil
	}
	// A box that is already down, or on its way, may refuse the stop.
	if err != nil && !errors.Is(err, box.ErrArchived) && refusalIn(err).code != "stopping" {
		return err
	}
	unfinished := domain.Errorf(domain.Unsure, "Boat is still saving the sandbox.")
	for range backoff(ctx, archiveWait) {
		s, err := b.get(ctx, id, ordinary)
		switch {
		case err != nil, s.State == "archived", s.State == "error":
			return err
		case s.Stop.Status == "failing":
			return domain.Errorf(domain.Unsure, "Boat is failing to save the sandbox, and keeps it running.").After(5*time.Second).
				AtMost(saveTries, "Boat could not save the sandbox, so it is still running.")
		case s.Stop.Status == "superseded":
			return unfinished
		}
	}
	return unfinished.Because(ctx.Err())
}

// Delete implements box.Backend.
func (b *Backend) Delete(ctx context.Context, id string) error {
	err := b.call(ctx, request{method: http.MethodDelete, box: id, header: http.Header{"X-Ascii-Confirm-Delete": {id}}}, nil)
	// A key that may only delete its own boxes is forbidden one that is already gone.
	if refusalIn(err).status == http.StatusForbidden && errors.Is(b.usable(ctx, id, ordinary), box.ErrGone) {
		return nil
	}
	if errors.Is(err, box.ErrGone) {
		return nil
	}
	return err
}

// Desktop returns a link that holds its own token. It never asks for public access.
func (b *Backend) Desktop(ctx context.Context, id string) (string, error) {
	for range backoff(ctx, desktopWait) {
		var reply struct{ DesktopURL string }
		err := b.call(ctx, request{method: http.MethodPost, box: id, path: "/desktop", body: object{}}, &reply)
		if reply.DesktopURL != "" || err != nil && refusalIn(err).code != "desktop_not_ready" {
			return reply.DesktopURL, err
		}
	}
	return "", domain.Errorf(domain.Unavailable, "%s", passing["desktop_not_ready"].message).Because(ctx.Err())
}

// backoff yields at once and then at growing intervals, until limit has passed or ctx is done.
func backoff(ctx context.Context, limit time.Duration) func(yield func() bool) {
	return func(yield func() bool) {
		began := time.Now()
		for wait := 50 * time.Millisecond; yield(); wait = min(2*wait, time.Second) {
			if left := limit - time.Since(began); left <= 0 || !clock.Sleep(ctx, min(wait, left)) {
				return
			}
		}
	}
}
