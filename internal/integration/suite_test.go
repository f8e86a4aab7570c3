//go:build integration

// Package integration tests sark as it is deployed on Boat: two replicas on one Postgres, which runs in a
// container. Requests go through the generated client, and to either replica.
package integration

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/log"
	"github.com/testcontainers/testcontainers-go/modules/postgres"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
)

// A fleet's agent runs each message as a command, and posts the output. "hold" has it wait for release.
type fleet struct {
	// Boxes post to a, which has the public address.
	a, b     *apptest.Sark
	boat     *boattest.Server
	postgres *postgres.PostgresContainer
	release  chan struct{}
}

var newMessages = regexp.MustCompile(`(?s)\n<message [^\n]*>\n(.*?)\n</message>`)

func startFleet(t *testing.T, settings apptest.Settings) *fleet {
	t.Helper()
	t.Parallel()
	f := &fleet{release: make(chan struct{})}
	var err error
	f.postgres, err = postgres.Run(t.Context(), cmp.Or(os.Getenv("POSTGRES_IMAGE"), "postgres:17-bookworm"),
		postgres.WithDatabase("sark"), postgres.WithUsername("sark"), postgres.WithPassword(rand.Text()),
		postgres.BasicWaitStrategies(), testcontainers.WithLogger(log.TestLogger(t)))
	testcontainers.CleanupContainer(t, f.postgres)
	require.NoError(t, err)

	f.boat = boattest.New(t, boattest.Options{Agent: f.agent})
	settings = apptest.OnBoat(f.boat, settings)
	settings["DATABASE_URL"], err = f.postgres.ConnectionString(t.Context(), "sslmode=disable")
	require.NoError(t, err)
	f.a = apptest.Start(t, settings)
	f.b = f.a.Replica()
	return f
}

func (f *fleet) agent(run *boattest.Run) {
	for _, message := range newMessages.FindAllStringSubmatch(run.Prompt, -1) {
		output := "released"
		if command := message[1]; command != "hold" {
			output, _ = run.Bash(command)
		} else {
			select {
			case <-f.release:
			case <-run.Done():
			}
		}
		_ = run.Post(strings.TrimSpace(output))
		run.Say(strings.TrimSpace(output))
	}
}

// answers waits for a turn to finish, and returns all that the thread's agent has said.
func answers(t *testing.T, s *apptest.Sark, thread string, turn int64) []string {
	t.Helper()
	ended := s.Ended(thread, turn)
	require.Equal(t, client.TurnStatusFinished, ended.Status, ended.Error)
	return s.Said(thread, client.MessageKindAgent, 0)
}

type reply interface{ StatusCode() int }

// accepted checks the results of a call of the generated client.
func accepted(t *testing.T) func(reply, error) {
	return func(response reply, err error) {
		t.Helper()
		require.NoError(t, err)
		require.Less(t, response.StatusCode(), http.StatusMultipleChoices)
	}
}
