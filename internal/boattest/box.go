package boattest

import (
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The phases of a box. Boat shows one that is up as idle or running, and never shows a deleted one.
const (
	booting   = "provisioning"
	up        = "idle"
	archiving = "archiving"
	archived  = "archived"
	broken    = "error"
	cancelled = "cancelled"
	deleted   = "deleted"
)

// A Box is one sandbox.
type Box struct {
	ID string
	// Home is the folder that stands for /home/user.
	Home   string
	Labels map[string]string
	// Source is the box that it was copied from, if any.
	Source *Box
	// NoEnv and Environment are as it was made.
	NoEnv       bool
	Environment string

	server *Server
	phase  string
	// moved is closed at the next change of phase.
	moved         chan struct{}
	env           map[string]string
	ttl           time.Duration
	hasSnapshot   bool
	expired       bool
	desktopAsked  bool
	unsavable     bool
	stopStatus    string
	commands      []string
	runs          []*Run
	unfinished    int
	events        []*event
	conversations []*conversation
}

// NewBox adds a running box that sark did not make, such as a template or a stranger's.
func (s *Server) NewBox(labels map[string]string) *Box {
	return read(s, func() *Box { return s.newBox(labels) })
}

func (s *Server) newBox(labels map[string]string) *Box {
	const alphabet = "23456789abcdefghjkmnpqrstuvwxyz"
	id := []byte("bx_")
	for range 8 {
		id = append(id, alphabet[rand.N(len(alphabet))])
	}
	x := &Box{ID: string(id), Home: filepath.Join(s.dir, string(id)), Labels: labels, server: s, phase: up, moved: make(chan struct{})}
	check(os.Mkdir(x.Home, 0o700))
	s.boxes, s.byID[x.ID] = append(s.boxes, x), x
	return x
}

// check is for the double's own folders, without which no test means anything.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

// State returns the state that Boat would show, or "deleted".
func (x *Box) State() string { return read(x.server, x.state) }

// Env returns the box's own environment variables.
func (x *Box) Env() map[string]string {
	return read(x.server, func() map[string]string { return maps.Clone(x.env) })
}

// Commands returns the text of each command that the API was asked to run.
func (x *Box) Commands() []string {
	return read(x.server, func() []string { return slices.Clone(x.commands) })
}

// Runs returns the box's runs, oldest first.
func (x *Box) Runs() []*Run { return read(x.server, func() []*Run { return slices.Clone(x.runs) }) }

// Archive stops the box at once, as Boat or a person at its dashboard might.
func (x *Box) Archive() { x.server.locked(func() { x.move(archived) }) }

// Expire archives the box and discards its disk, as Boat does after 14 days.
func (x *Box) Expire() { x.server.locked(func() { x.move(archived); x.expired = true }) }

// Break puts the box in the state "error", from which it can be resumed.
func (x *Box) Break() { x.server.locked(func() { x.move(broken) }) }

// FailSaves has each stop leave the box running, with the stop's status "failing".
func (x *Box) FailSaves() { x.server.locked(func() { x.unsavable = true }) }

// Cancel says that no machine was found. One GET shows that, and then the box is gone.
func (x *Box) Cancel() { x.server.locked(func() { x.move(cancelled) }) }

// Delete destroys the box.
func (x *Box) Delete() { x.server.locked(func() { x.move(deleted) }) }

// Snapshot takes the snapshot that Boat takes each minute. Until a box is archived, a fork of it lacks
// every write since its last start or Snapshot.
func (x *Box) Snapshot() { x.server.locked(x.snapshot) }

func (x *Box) snapshot() {
	check(os.RemoveAll(x.Home + ".snapshot"))
	check(os.CopyFS(x.Home+".snapshot", os.DirFS(x.Home)))
	x.hasSnapshot = true
}

func (x *Box) state() string {
	if x.phase == up && x.unfinished > 0 {
		return "running"
	}
	return x.phase
}

func (x *Box) active() bool { return x.phase == booting || x.phase == up }

// move changes the phase. A box that goes down kills its agent, and leaves the run's record as it was.
func (x *Box) move(phase string) {
	x.phase = phase
	close(x.moved)
	x.moved = make(chan struct{})
	if !x.active() {
		for _, run := range x.runs {
			run.cancel()
		}
	}
}

// later calls do after delay, unless the phase has changed by then.
func (x *Box) later(delay time.Duration, do func()) {
	now := x.moved
	x.server.after(delay, func() {
		if x.moved == now {
			do()
		}
	})
}

func (x *Box) boot() {
	x.move(booting)
	x.later(x.server.options.BootTime, func() {
		x.move(up)
		x.later(x.ttl, x.deadline)
	})
}

// deadline is the TTL running out, which a run puts off by one more TTL.
func (x *Box) deadline() {
	if x.unfinished > 0 {
		x.later(x.ttl, x.deadline)
	} else {
		x.stop()
	}
}

func (x *Box) stop() {
	if x.unsavable {
		x.stopStatus = "failing"
		return
	}
	x.move(archiving)
	x.later(x.server.options.StopTime, func() { x.move(archived) })
}

type view struct {
	ID                string            `json:"id"`
	State             string            `json:"state"`
	Labels            map[string]string `json:"labels"`
	DesktopAvailable  bool              `json:"desktopAvailable"`
	SnapshotAvailable bool              `json:"snapshotAvailable"`
	DataExpiredAt     any               `json:"dataExpiredAt"`
	Stop              object            `json:"stop,omitempty"`
}

func (x *Box) view() view {
	v := view{ID: x.ID, State: x.state(), Labels: x.Labels, DesktopAvailable: true, SnapshotAvailable: x.hasSnapshot || x.phase == archived}
	if x.stopStatus != "" {
		v.Stop = object{"status": x.stopStatus}
	}
	if x.expired {
		v.SnapshotAvailable, v.DataExpiredAt = false, "2026-10-01T00:00:00.000Z"
	}
	return v
}

func (s *Server) get(c Call) reply {
	if c.Box.phase == cancelled {
		c.Box.move(deleted)
		return succeed(http.StatusOK, "sandbox.info", object{"sandbox": object{"id": c.Box.ID, "state": cancelled, "error": "no machine"}})
	}
	return succeed(http.StatusOK, "sandbox.info", object{"sandbox": c.Box.view()})
}

func (s *Server) list(c Call) reply {
	query := c.URL.Query()
	for name := range query {
		if !slices.Contains([]string{"limit", "cursor", "sort", "state", "label"}, name) {
			return refuse(http.StatusBadRequest, "invalid_query")
		}
	}
	states, anyState, labels := strings.Split(query.Get("state"), ","), !query.Has("state"), query["label"]
	found := slices.DeleteFunc(slices.Clone(s.boxes), func(x *Box) bool {
		return x.phase == deleted || x.phase == cancelled || !anyState && !slices.Contains(states, x.state()) ||
			slices.ContainsFunc(labels, func(pair string) bool {
				key, value, _ := strings.Cut(pair, "=")
				return x.Labels[key] != value
			})
	})
	page, info := paginate(found, query, func(x *Box) string { return x.ID })
	views := make([]view, len(page))
	for i, x := range page {
		views[i] = x.view()
	}
	return succeed(http.StatusOK, "sandbox.list", object{"sandboxes": views, "pageInfo": info})
}

func (s *Server) stop(c Call) reply {
	switch c.Box.phase {
	case archived:
		return succeed(http.StatusOK, "sandbox.stopping", object{"id": c.Box.ID, "status": archived})
	case broken, cancelled:
		return refuse(http.StatusConflict, "machine_not_running")
	case booting, up:
		c.Box.stop()
	}
	return succeed(http.StatusAccepted, "sandbox.stopping", object{"id": c.Box.ID, "status": archiving})
}

func (s *Server) delete(c Call) reply {
	if c.Header.Get("X-Ascii-Confirm-Delete") != c.Box.ID {
		return refuse(http.StatusConflict, "delete_confirmation_required")
	}
	c.Box.move(deleted)
	return succeed(http.StatusAccepted, "sandbox.deleting", object{"operation": object{"id": "bdop_0", "targetId": c.Box.ID, "status": "pending"}})
}

func (s *Server) desktop(c Call) reply {
	switch x := c.Box; {
	case x.phase != up:
		return refuse(http.StatusBadRequest, "machine_not_running")
	case !x.desktopAsked:
		x.desktopAsked = true
		return succeed(http.StatusOK, "desktop.provisioning", object{"provisioning": true})
	default:
		return succeed(http.StatusOK, "desktop.url", object{"success": true, "desktopUrl": "https://desktop.invalid/" + x.ID + "#token=desktop-secret"})
	}
}
