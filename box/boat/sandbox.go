package boat

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// The labels on every box.
const (
	labelInstallation = "sark.installation"
	labelSite         = "sark.site"
	labelKey          = "sark.key"
)

// activeStates are the states in which a box has a machine, or is getting one.
const activeStates = "init,provisioning,provisioned,cloning,ready,idle,running"

type sandbox struct {
	ID, State         string
	Labels            map[string]string
	SnapshotAvailable bool
	DataExpiredAt     string
	Stop              struct{ Status string }
}

// stopped reports whether the box needs a resume. One that broke down keeps its disk, like an archived one.
func (s sandbox) stopped() bool {
	return s.State == "archiving" || s.State == "archived" || s.State == "error"
}

// get returns ErrGone for a box that has no files, however Boat says so.
func (b *Backend) get(ctx context.Context, id string, l lane) (sandbox, error) {
	var reply struct{ Sandbox sandbox }
	r := request{method: http.MethodGet, box: id, lane: l}
	err := b.send(ctx, r, &reply)
	s := reply.Sandbox
	switch {
	case refusalIn(err).notFound(), s.State == "cancelled", s.stopped() && s.DataExpiredAt != "":
		return s, box.ErrGone
	case err == nil && s.State == "":
		return s, r.garbled(errors.New("no sandbox state"))
	}
	return s, err
}

// usable returns nil if the box is up or on its way up.
func (b *Backend) usable(ctx context.Context, id string, l lane) error {
	s, err := b.get(ctx, id, l)
	if err == nil && s.stopped() {
		return box.ErrArchived
	}
	return err
}

// Verify implements box.Backend.
func (b *Backend) Verify(ctx context.Context, id string) error { return b.usable(ctx, id, background) }

// list passes visit each sandbox that query selects, newest first and once, until visit returns false.
func (b *Backend) list(ctx context.Context, query url.Values, l lane, visit func(sandbox) bool) (pages int, err error) {
	query.Set("limit", strconv.Itoa(pageSize))
	seen := map[string]bool{}
	for {
		var reply struct {
			Sandboxes []sandbox
			PageInfo  pageInfo
		}
		pages++
		if err := b.send(ctx, request{method: http.MethodGet, path: "/sandboxes", query: query, lane: l}, &reply); err != nil {
			return pages, err
		}
		for _, s := range reply.Sandboxes {
			if !seen[s.ID] && !visit(s) {
				return pages, nil
			}
			seen[s.ID] = true
		}
		if !reply.PageInfo.HasMore {
			return pages, nil
		}
		// A cursor whose box has left the list sends us back to the top. That must not go on for ever.
		if pages > 3*(len(seen)/max(1, len(reply.Sandboxes))+1) {
			return pages, domain.Errorf(domain.Unavailable, "Boat's list of sandboxes changes faster than it can be read.")
		}
		query.Set("cursor", reply.PageInfo.NextCursor)
	}
}

// ours selects this installation's boxes at this PUBLIC_URL.
func (b *Backend) ours() url.Values {
	return url.Values{"label": {labelInstallation + "=" + b.config.Installation, labelSite + "=" + b.site}}
}

// owns checks again what ours asked for, as a filter that Boat ignored would have us stop others' boxes.
func (b *Backend) owns(s sandbox) bool {
	return s.Labels[labelInstallation] == b.config.Installation && s.Labels[labelSite] == b.site
}

// Active lists only boxes made at this PUBLIC_URL, so that a copy of the database never sweeps the original's.
func (b *Backend) Active(ctx context.Context) ([]box.Listing, error) {
	query := b.ours()
	query.Set("state", activeStates)
	var active []box.Listing
	_, err := b.list(ctx, query, background, func(s sandbox) bool {
		if b.owns(s) && !s.stopped() {
			active = append(active, box.Listing{ID: s.ID, Key: s.Labels[labelKey]})
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return active, nil
}
