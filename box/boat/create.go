package boat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// maxKeyRounds bounds the idempotency keys that one Spec.Key may use up on boxes that have since vanished.
const maxKeyRounds = 3

// Create makes or forks a sandbox. Boat's idempotency key finds a repeat, and a label does when Boat
// has forgotten the key or refuses it.
func (b *Backend) Create(ctx context.Context, spec box.Spec) (string, error) {
	if id, err := b.startedLongAgo(ctx, spec.Key); id != "" || err != nil {
		return id, err
	}
	r := b.startRequest(spec)
	var err error
	for round := range maxKeyRounds {
		r.header = http.Header{"Idempotency-Key": {fmt.Sprintf("sark-%s-%s-%s-%d", b.config.Installation, b.site, spec.Key, round)}}
		var reply struct {
			ID      string
			Sandbox struct{ ID string }
		}
		if err = b.send(ctx, r, &reply); err == nil {
			id := cmp.Or(reply.ID, reply.Sandbox.ID)
			if id == "" || id == r.box {
				return "", r.garbled(errors.New("no new sandbox id"))
			}
			b.recent.touch()
			return id, nil
		}
		refused := refusalIn(err)
		keySpent := refused.notFound() || refused.code == "idempotency_key_reused"
		if !keySpent && refused.code != "snapshot_data_expired" && refused.code != "fork_failed" {
			return "", err
		}
		// An earlier attempt may have worked, before the settings changed or the source went away.
		if id, err := b.labelled(ctx, spec.Key); id != "" || err != nil {
			return id, err
		}
		if err := b.checkSource(ctx, spec.From, refused); err != nil {
			return "", err
		}
		if !keySpent {
			break
		}
	}
	return "", err
}

func (b *Backend) startRequest(spec box.Spec) request {
	labels := map[string]string{labelInstallation: b.config.Installation, labelSite: b.site, labelKey: spec.Key}
	maps.Copy(labels, envLabels(spec.Env))
	body := object{"labels": labels, "env": b.env(spec.Env), "ttlSeconds": int(b.config.TTL.Seconds())}
	if b.config.Environment == "" {
		body["noEnv"] = true
	} else {
		body["environment"] = b.config.Environment
	}
	source := cmp.Or(spec.From, b.config.Template)
	if spec.From != "" || sandboxID.MatchString(source) {
		return request{method: http.MethodPost, box: source, path: "/fork", body: body}
	}
	if source != "" {
		body["from"] = source
	}
	return request{method: http.MethodPost, path: "/sandboxes", body: body}
}

// checkSource returns nil if what a refused start was to copy, the box from or else the template, is there.
func (b *Backend) checkSource(ctx context.Context, from string, refused refusal) error {
	expired := refused.code == "snapshot_data_expired"
	switch {
	case from != "" && expired:
		return box.ErrGone
	case from != "":
		s, err := b.get(ctx, from, ordinary)
		if err == nil && s.stopped() && !s.SnapshotAvailable {
			return box.ErrGone
		}
		return err
	case expired:
		return errTemplateGone.Because(refused)
	case b.config.Template != "":
		_, err := b.template(ctx)
		return err
	}
	return nil
}

var errTemplateGone = domain.Errorf(domain.Permanent,
	"The template is missing or has expired: Boat keeps a stopped sandbox for 14 days. The operator must set TEMPLATE_BOX_ID, or the profile's template, to one that exists, best a saved snapshot.")

// template returns the template's state, or why it cannot be copied.
func (b *Backend) template(ctx context.Context) (state string, err error) {
	name := b.config.Template
	var usable bool
	if sandboxID.MatchString(name) {
		var s sandbox
		s, err = b.get(ctx, name, ordinary)
		state, usable = s.State, s.SnapshotAvailable
	} else {
		var reply struct{ Snapshot struct{ Status string } }
		err = b.send(ctx, request{method: http.MethodGet, path: "/saved-snapshots/" + url.PathEscape(name)}, &reply)
		state, usable = reply.Snapshot.Status, reply.Snapshot.Status != "failed"
	}
	switch {
	case errors.Is(err, box.ErrGone), refusalIn(err).notFound():
		return "", errTemplateGone
	case err == nil && !usable:
		return "", domain.Errorf(domain.Permanent, "The template has no snapshot to copy. The operator must stop or save TEMPLATE_BOX_ID again.")
	}
	return state, err
}

// labelled returns the box that key made, or "".
func (b *Backend) labelled(ctx context.Context, key string) (id string, err error) {
	query := b.ours()
	query.Add("label", labelKey+"="+key)
	_, err = b.list(ctx, query, ordinary, func(s sandbox) bool {
		if b.owns(s) && s.Labels[labelKey] == key {
			id = s.ID
		}
		return id == ""
	})
	return id, err
}

// keysTrustedFor is well within the 24 hours for which Boat remembers an idempotency key.
const keysTrustedFor = 12 * time.Hour

// recentStarts covers a create that is repeated after Boat has forgotten its key. That takes a day in which
// sark was down or could start nothing, so its box is among the last that were made. Reading those once
// after such a gap saves a lookup before every create.
type recentStarts struct {
	mu    sync.Mutex
	fresh time.Time
	keys  map[string]bool
}

func (r *recentStarts) touch() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fresh = time.Now().Round(0) // by the wall clock, which also runs while the machine sleeps
}

func (b *Backend) startedLongAgo(ctx context.Context, key string) (string, error) {
	b.recent.mu.Lock()
	keys, stale := b.recent.keys, time.Since(b.recent.fresh) > keysTrustedFor
	b.recent.mu.Unlock()
	if stale {
		keys = map[string]bool{}
		_, err := b.list(ctx, b.ours(), ordinary, func(s sandbox) bool {
			keys[s.Labels[labelKey]] = true
			return len(keys) < pageSize
		})
		if err != nil {
			return "", err
		}
		b.recent.mu.Lock()
		b.recent.keys = keys
		b.recent.mu.Unlock()
	}
	if !keys[key] {
		return "", nil
	}
	return b.labelled(ctx, key)
}
