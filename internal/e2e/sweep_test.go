package e2e

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/bwrap"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/pgtest"
)

func sweepingOften(o *app.Options) { o.SweepEvery = 50 * time.Millisecond }

// killIdleBox ends a thread's sandbox behind sark's back, and waits for a sweep to notice.
func killIdleBox(t *testing.T, s *apptest.Sark, thread string) {
	t.Helper()
	id := s.Thread(thread).BoxId
	place := selfhost.Place{ID: id, Dir: filepath.Join(s.Settings["SARK_DATA_DIR"], "boxes", id)}
	require.NoError(t, bwrap.Engine{}.Stop(t.Context(), place))
	s.Archived(thread)
}

func TestIdleBoxThatDiedGivesUpItsSlot(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Settings{"MAX_ACTIVE_BOXES": "2"}, sweepingOften)
	s.Ask("older", "true")
	s.Ask("dead", "echo banana >fruit")
	killIdleBox(t, s, "dead")

	s.Ask("new", "true")
	require.Equal(t, "running", s.Thread("older").BoxState, "no live box made room")
	require.Contains(t, s.Ask("dead", "cat fruit"), "banana")
}

func TestBoatBoxThatWentDownWhileIdleGivesUpItsSlot(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	s.Ask("alive", "echo ok")
	for name, fate := range boatFates {
		s.Ask(name, "echo ok")
		fate.befall(s.box(name))
		s.AwaitThread(name, "rid of its slot", func(t client.Thread) bool { return t.BoxState == "archived" || t.BoxState == "" })
	}
	require.Contains(t, s.notices("deleted"), "files are gone. The next turn")
	require.Equal(t, "idle", s.box("alive").State())
}

func TestSweeperSparesAnotherDatabasesBoxesInItsFolder(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil, sweepingOften)
	s.Ask("a", "echo banana >/tmp/fruit") // An archive empties /tmp.
	first := s.Settings["DATABASE_URL"]

	s.Settings["DATABASE_URL"] = pgtest.URL(t)
	s.Restart()
	s.Ask("b", "true")
	killIdleBox(t, s, "b")

	s.Settings["DATABASE_URL"] = first
	s.Restart()
	require.Contains(t, s.Ask("a", "cat /tmp/fruit"), "banana")
}
