package e2e

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/pgtest"
)

// callsWithEffects are those that a thread's life makes of Boat, and that change something there.
var callsWithEffects = []boattest.Op{boattest.Create, boattest.Write, boattest.Prompt, boattest.Stop, boattest.Fork, boattest.Resume, boattest.Interrupt}

// liveOnce takes a thread through each of callsWithEffects, and checks that nothing happened twice.
func (s onBoat) liveOnce() {
	s.t.Helper()
	require.Equal(s.t, "one", s.Ask("a", "echo one >>log; cat log"))
	s.control("a", "fork", `{"threadId": "b"}`)
	require.Equal(s.t, "one\ntwo", s.Ask("b", "echo two >>log; cat log"))
	turn := s.Say("a", "hold").Turn
	s.Running("a")
	s.control("a", "interrupt", "")
	require.Equal(s.t, client.TurnStatusInterrupted, s.Ended("a", turn).Status)
	require.Equal(s.t, "one\nthree", s.Ask("a", "echo three >>log; cat log"))

	require.Len(s.t, s.boat.Boxes(), 2)
	require.Len(s.t, s.boat.Runs(), 4)
	require.Zero(s.t, s.boat.Overlaps())
}

func TestBoatCallsInDoubtHappenOnce(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]boattest.Fault{
		"reply lost":   {LoseReply: true},
		"502 after":    {LoseReply: true, Status: http.StatusBadGateway},
		"request lost": {Drop: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startOnBoat(t, boattest.Options{EventLag: 300 * time.Millisecond, StopTime: 50 * time.Millisecond}, nil)
			for _, fault.Op = range callsWithEffects {
				fault.Times = 1
				s.boat.Inject(fault)
			}
			s.liveOnce()
			for _, op := range callsWithEffects {
				require.NotZero(t, s.boat.Count(op), op)
			}
		})
	}
}

// administer runs statements on the server that holds a database, from outside that database.
func administer(database string, statements ...string) error {
	ctx := context.Background()
	config, err := pgx.ParseConfig(database)
	if err != nil {
		return err
	}
	config.Database = "postgres"
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// The replica that makes a call is cut off from the database for good before it can record the result,
// which to everyone else is a crash.
func TestBoatCallsHappenOnceThroughACrash(t *testing.T) {
	t.Parallel()
	for op, provoke := range map[boattest.Op]func(s onBoat){
		boattest.Create: func(onBoat) {},
		boattest.Write:  func(onBoat) {},
		boattest.Prompt: func(onBoat) {},
		boattest.Resume: func(s onBoat) { s.Ask("a", "echo ok"); s.control("a", "archive", ""); s.Archived("a") },
		boattest.Stop:   func(s onBoat) { s.Ask("p", "echo ok"); s.control("p", "fork", `{"threadId": "a"}`) },
		boattest.Fork:   func(s onBoat) { s.Ask("p", "echo ok"); s.control("p", "fork", `{"threadId": "a"}`) },
	} {
		t.Run(string(op), func(t *testing.T) {
			t.Parallel()
			database, role := pgtest.URL(t), "doomed_"+strings.ToLower(rand.Text())
			require.NoError(t, administer(database, "CREATE ROLE "+role+" SUPERUSER LOGIN PASSWORD 'dummy-password'"))
			asRole, err := url.Parse(database)
			require.NoError(t, err)
			asRole.User = url.UserPassword(role, "dummy-password")
			s := startOnBoat(t, boattest.Options{Offline: true, EventLag: 300 * time.Millisecond}, apptest.Settings{"DATABASE_URL": asRole.String()})

			accepted, crashed := make(chan struct{}), make(chan error, 1)
			s.boat.Inject(boattest.Fault{Op: op, Times: 1, After: func(boattest.Call) {
				select {
				case <-accepted:
				case <-t.Context().Done():
				}
				crashed <- administer(database, "ALTER ROLE "+role+" NOLOGIN",
					"SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE usename = '"+role+"'")
			}})
			provoke(s)
			turn := s.Say("a", "echo once >>log; cat log").Turn
			close(accepted)
			require.NoError(t, <-crashed)
			t.Cleanup(func() { require.NoError(t, administer(database, "ALTER ROLE "+role+" LOGIN")) })

			s.Settings["DATABASE_URL"] = database
			s.Sark = s.Replica()
			require.Equal(t, client.TurnStatusFinished, s.Ended("a", turn).Status)
			require.Equal(t, []string{"once"}, s.Said("a", client.MessageKindAgent, turn))
			require.Len(t, s.box("a").Runs(), int(turn))
			for _, x := range s.boat.Boxes() {
				require.Contains(t, []string{s.Thread("a").BoxId, s.Thread("p").BoxId}, x.ID, "a box too many")
			}
		})
	}
}

func TestBoatStopReachesAPromptInDoubt(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{EventLag: 300 * time.Millisecond}, nil)
	stopped := make(chan struct{})
	s.boat.Inject(boattest.Fault{Op: boattest.Prompt, Times: 1, LoseReply: true, After: func(boattest.Call) {
		select {
		case <-stopped:
		case <-t.Context().Done():
		}
	}})
	turn := s.Say("a", "hold").Turn
	s.Await("the prompt to arrive", func() bool { return len(s.boat.Runs()) == 1 })
	s.control("a", "interrupt", "")
	close(stopped)

	require.Equal(t, client.TurnStatusInterrupted, s.Ended("a", turn).Status)
	require.Equal(t, "next", s.Ask("a", "echo next"))
	require.Equal(t, "interrupted", s.boat.Runs()[0].Status())
	require.Zero(t, s.boat.Overlaps())
}
