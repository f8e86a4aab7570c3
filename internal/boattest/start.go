package boattest

import (
	"cmp"
	"net/http"
	"os"
	"regexp"
	"slices"
	"time"
)

type keyedStart struct {
	request string
	box     *Box
}

// startBody is what a create, a fork or a resume may say.
type startBody struct {
	Labels, Env       map[string]string
	NoEnv             bool
	Environment, From string
	TTLSeconds        int
}

// KnownEnvironment is the only named environment that the account has.
const KnownEnvironment = "team"

var (
	labelKey    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,62}$`)
	envName     = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)
	reservedEnv = []string{"ASCII_TOKEN", "ASCII_API_URL", "AGENT_ID", "PRODUCT_MODE", "ENVIRONMENT_ID", "BOAT_ID", "SERVICE_PREVIEW_TOKEN", "BOAT_CLI_TOKEN"}
)

// ForgetKeys drops the idempotency keys, as Boat does after 24 hours.
func (s *Server) ForgetKeys() { s.locked(func() { clear(s.keys) }) }

// SaveSnapshot saves x as it is now, under a name that a create can start from.
func (s *Server) SaveSnapshot(name string, x *Box) {
	s.locked(func() {
		x.snapshot()
		s.snapshots[name] = x
	})
}

// start serves create and fork. What Boat does with the key of a box that is gone is not on record: here
// the replay names a cancelled box, and answers 404 for a deleted one.
func (s *Server) start(c Call) reply {
	key, request := c.Header.Get("Idempotency-Key"), c.URL.Path+c.Text
	if earlier, ok := s.keys[key]; ok && key != "" {
		switch {
		case earlier.request != request:
			return refuse(http.StatusConflict, "idempotency_key_reused")
		case earlier.box.phase == deleted:
			return refuse(http.StatusNotFound, "not_found")
		}
		return started(c, earlier.box)
	}
	var body startBody
	c.decode(&body)
	source := cmp.Or(c.Box, s.snapshots[body.From])
	switch {
	case len(key) > 255:
		return refuse(http.StatusBadRequest, "invalid_idempotency_key")
	case source == nil && body.From != "":
		return refuse(http.StatusNotFound, "not_found")
	case c.Box != nil && c.Box.expired:
		return refuse(http.StatusConflict, "snapshot_data_expired")
	case c.Box != nil && !c.Box.view().SnapshotAvailable:
		return refuse(http.StatusConflict, "fork_failed")
	}
	if refusal, refused := s.refuseStart(body); refused {
		return refusal
	}

	x := s.newBox(body.Labels)
	x.Source, x.NoEnv, x.Environment, x.env = source, body.NoEnv, body.Environment, body.Env
	if source != nil {
		x.inherit(source, c.Box != nil && source.phase == archived)
	}
	x.ttl = time.Duration(cmp.Or(body.TTLSeconds, 3600)) * time.Second
	x.boot()
	s.keys[key] = keyedStart{request, x}
	return started(c, x)
}

func (x *Box) inherit(source *Box, complete bool) {
	disk := source.Home + ".snapshot"
	if complete {
		disk = source.Home
	}
	check(os.CopyFS(x.Home, os.DirFS(disk)))
	x.NoEnv = x.NoEnv || source.NoEnv
	if x.env == nil {
		x.env = source.env
	}
	for _, c := range source.conversations {
		x.conversations = append(x.conversations, &conversation{id: c.id, prompts: c.prompts, preview: c.preview})
	}
}

// started leaves the labels out, as Boat's reply does.
func started(c Call, x *Box) reply {
	if c.Op == Fork {
		return succeed(http.StatusAccepted, "sandbox.forking", object{"id": x.ID, "status": "forking"})
	}
	return succeed(http.StatusAccepted, "sandbox.created", object{"status": booting, "sandbox": view{ID: x.ID, State: booting}})
}

// refuseStart checks a start, and counts it against the limits if it is let through.
func (s *Server) refuseStart(body startBody) (reply, bool) {
	for key, value := range body.Labels {
		if !labelKey.MatchString(key) || len(value) > 256 || len(body.Labels) > 20 {
			return refuse(http.StatusBadRequest, "invalid_labels"), true
		}
	}
	for name := range body.Env {
		if !envName.MatchString(name) || slices.Contains(reservedEnv, name) || len(body.Env) > 100 {
			return refuse(http.StatusBadRequest, "invalid_env"), true
		}
	}
	o, window := s.options, cmp.Or(s.options.StartWindow, time.Minute)
	for len(s.starts) > 0 && time.Since(s.starts[0]) > window {
		s.starts = s.starts[1:]
	}
	switch {
	case body.Environment != "" && body.Environment != KnownEnvironment:
		return refuse(http.StatusBadRequest, "unknown_environment"), true
	case o.Trial && body.TTLSeconds > 7200:
		return refuse(http.StatusBadRequest, "trial_auto_stop_required"), true
	case o.MaxActive > 0 && s.activeBoxes() >= o.MaxActive:
		return refuse(http.StatusTooManyRequests, "limit_reached").wait(30 * time.Second), true
	case o.StartLimit > 0 && len(s.starts) >= o.StartLimit:
		return refuse(http.StatusTooManyRequests, "rate_limited").wait(window - time.Since(s.starts[0])), true
	}
	s.starts = append(s.starts, time.Now())
	return reply{}, false
}

func (s *Server) activeBoxes() (n int) {
	for _, x := range s.boxes {
		if x.active() {
			n++
		}
	}
	return n
}

func (s *Server) resume(c Call) reply {
	var body startBody
	c.decode(&body)
	x := c.Box
	switch {
	case x.expired:
		return refuse(http.StatusConflict, "snapshot_data_expired")
	case x.active(), x.phase == cancelled: // not on record, so the double is strict
		return refuse(http.StatusConflict, "resume_failed")
	case x.phase == archiving && body.Env != nil:
		return refuse(http.StatusConflict, "sandbox_stopping").wait(time.Second)
	}
	if refusal, refused := s.refuseStart(body); refused {
		return refusal
	}
	if body.Env != nil {
		x.env = body.Env
	}
	x.ttl = cmp.Or(time.Duration(body.TTLSeconds)*time.Second, x.ttl, time.Hour)
	for _, run := range x.runs {
		run.end("failed", "the sandbox was stopped")
	}
	check(os.RemoveAll(x.tmp()))
	x.snapshot()
	x.boot()
	return succeed(http.StatusAccepted, "sandbox.resuming", object{"id": x.ID, "status": "resuming"})
}

func (s *Server) limits(Call) reply {
	info := object{
		"canStart": true, "billingStatus": "active", "accessTier": "paid",
		"activeSandboxes": s.activeBoxes(), "maxActiveSandboxes": cmp.Or(s.options.MaxActive, 5000),
	}
	if s.options.Trial {
		info["accessTier"] = "trial"
	}
	if s.options.Unpaid {
		info["canStart"], info["billingStatus"], info["startBlockedReason"] = false, "past_due", "billing_required"
	}
	return succeed(http.StatusOK, "limits.info", info)
}

func (s *Server) savedSnapshot(c Call) reply {
	source := s.snapshots[c.PathValue("name")]
	if source == nil {
		return refuse(http.StatusNotFound, "not_found")
	}
	return succeed(http.StatusOK, "snapshot.saved.info", object{"snapshot": object{"name": c.PathValue("name"), "status": "ready", "sourceSandboxId": source.ID}})
}
