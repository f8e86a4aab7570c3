package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/pgtest"
)

func TestCapArchivesTheLongestIdleBoxAndThenQueuesOldestFirst(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{MaxActive: 2, StopTime: 50 * time.Millisecond}, apptest.Settings{"MAX_ACTIVE_BOXES": "2"})
	s.Ask("old", "echo ok")
	s.Ask("recent", "echo ok")
	s.Say("busy", "hold")
	s.Running("busy")
	require.Equal(t, []string{"archived", "idle"}, []string{s.box("old").State(), s.box("recent").State()})

	s.Say("recent", "hold")
	s.Running("recent")
	for _, thread := range []string{"stopped", "first", "second"} {
		s.Say(thread, "hold")
		s.awaitNotice(thread, "Waiting for a free sandbox")
	}
	s.control("stopped", "interrupt", "")
	s.control("busy", "interrupt", "")
	s.Running("first")
	require.Equal(t, client.ThreadPhaseWaitingSlot, s.Thread("second").Phase)
	s.control("first", "interrupt", "")
	s.Running("second")
	require.Empty(t, s.Thread("stopped").BoxId)
	require.Equal(t, 5, s.boat.Count(boattest.Create), "Boat's own cap, which is the same, refused none")
}

func TestOneUsersCapHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, apptest.Settings{"MAX_ACTIVE_BOXES_PER_USER": "1"})
	s.Post("ann-1", client.Prompt{Text: "hold", User: "ann"})
	s.Running("ann-1")
	waiting := s.Post("ann-2", client.Prompt{Text: "echo mine", User: "ann"}).Turn
	s.awaitNotice("ann-2", "Waiting for a free sandbox")
	s.answers("ben", s.Post("ben", client.Prompt{Text: "echo ok", User: "ben"}).Turn)
	s.Ask("nobody-1", "echo ok")
	s.Ask("nobody-2", "echo ok")

	s.release <- struct{}{}
	require.Equal(t, []string{"mine"}, s.answers("ann-2", waiting))
	for thread, state := range map[string]string{"ann-1": "archived", "ben": "idle", "nobody-1": "idle"} {
		require.Equal(t, state, s.box(thread).State(), thread)
	}
}

func TestForkFitsUnderACapOfOne(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{MaxActive: 1}, apptest.Settings{"MAX_ACTIVE_BOXES": "1"})
	s.Ask("parent", "echo banana >fruit; echo ok")
	s.control("parent", "fork", `{"threadId": "child"}`)
	turn := s.Say("parent", "cat fruit").Turn
	require.Equal(t, "banana", s.Ask("child", "cat fruit"))
	require.Equal(t, []string{"ok", "banana"}, s.answers("parent", turn))
}

// backUp returns a copy of the database of a replica, which it restarts.
func (s onBoat) backUp() string {
	name := func(database string) string {
		parsed, err := url.Parse(database)
		require.NoError(s.t, err)
		return strings.TrimPrefix(parsed.Path, "/")
	}
	backup := pgtest.URL(s.t)
	s.Stop()
	require.NoError(s.t, administer(backup, "DROP DATABASE "+name(backup), "CREATE DATABASE "+name(backup)+" TEMPLATE "+name(s.Settings["DATABASE_URL"])))
	s.Start()
	return backup
}

// awaitSweeps waits until a sweep has begun and ended.
func (s onBoat) awaitSweeps() {
	sweeps := make(chan struct{}, 2)
	s.boat.Inject(boattest.Fault{
		Op: boattest.List, Times: 2, Only: func(c boattest.Call) bool { return strings.Contains(c.URL.Query().Get("state"), "idle") },
		After: func(boattest.Call) { sweeps <- struct{}{} },
	})
	s.Await("two sweeps", func() bool { return len(sweeps) == 2 })
}

func TestBoatSweeperStopsOnlyThisSitesOrphans(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	s.Ask("before", "echo ok")
	backup := s.backUp()
	s.Ask("after", "echo ok")
	known, orphan := s.box("before"), s.box("after")
	foreignLabels := maps.Clone(orphan.Labels)
	foreignLabels["sark.installation"] = "another"
	bystanders := []*boattest.Box{known, s.boat.NewBox(nil), s.boat.NewBox(foreignLabels)}
	s.Stop()

	startBackupAt := func(publicURL string) {
		settings := apptest.OnBoat(s.boat, apptest.Settings{"DATABASE_URL": backup, "PUBLIC_URL": publicURL})
		replica := apptest.Start(t, settings, func(o *app.Options) { o.SweepEvery = 50 * time.Millisecond })
		s.awaitSweeps()
		replica.Stop()
	}
	startBackupAt("http://127.0.0.1:1/staging")
	require.Zero(t, s.boat.Count(boattest.Stop))

	startBackupAt(s.URL)
	require.Equal(t, "archived", orphan.State())
	for _, x := range bystanders {
		require.Equal(t, "idle", x.State())
	}
}

func TestBoatSweeperSparesABoxWhoseCreateIsInDoubt(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	lift := s.boat.Inject(boattest.Fault{Op: boattest.Create, LoseReply: true, Status: http.StatusBadGateway})
	turn := s.Say("a", "echo ok").Turn
	s.Await("the box", func() bool { return len(s.boat.Boxes()) == 1 })
	s.awaitSweeps()
	lift()
	require.Equal(t, []string{"ok"}, s.answers("a", turn))
	require.Zero(t, s.boat.Count(boattest.Stop))
}

func TestBoatBudgetIsSharedByReplicas(t *testing.T) {
	t.Parallel()
	const perMinute, threads = 1200, 32
	s := startOnBoat(t, boattest.Options{}, apptest.Settings{"BOX_REQUESTS_PER_MINUTE": fmt.Sprint(perMinute)})
	replicas := []*apptest.Sark{s.Sark, s.Replica()}
	s.Await("the replicas to meet", func() bool { return s.App.Service.Replicas() == 2 && replicas[1].App.Service.Replicas() == 2 })
	var (
		mu       sync.Mutex
		arrivals []time.Time
	)
	began := time.Now()
	s.boat.Inject(boattest.Fault{Before: func(boattest.Call) {
		mu.Lock()
		defer mu.Unlock()
		arrivals = append(arrivals, time.Now())
	}})

	for i := range threads {
		replicas[i%2].Say(fmt.Sprint("t", i), "hold")
	}
	for i := range threads {
		s.Running(fmt.Sprint("t", i))
	}

	// An eighth of the budget may go at once, and the rest comes evenly.
	mu.Lock()
	defer mu.Unlock()
	require.Greater(t, len(arrivals), perMinute/8, "the work outran the burst")
	for i, at := range arrivals {
		require.LessOrEqual(t, float64(i+1), perMinute*(1+7*at.Sub(began).Minutes())/8)
	}
}
