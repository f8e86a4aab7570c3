package main

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/devstack"
	"github.com/sark/sark/internal/pgtest"
)

const (
	pause       = 20 * time.Millisecond
	apiToken    = "API_TOKEN=5f0c2b7d9e8a41c3b6d7"
	tokenSecret = "MCP_TOKEN_SECRET=8d1e4a7c0b3f46e9a2c58d1e4a7c0b3f"
)

// queuedAt returns how many messages wait in a thread of the user's dev stack, or -1.
func queuedAt(u *user, thread string) int64 {
	address, _ := devstack.Find(u.data)
	c, err := client.NewClientWithResponses(address.URL, client.WithToken(address.Token))
	if err != nil {
		return -1
	}
	reply, err := c.GetThreadWithResponse(u.t.Context(), thread)
	if err != nil || reply.JSON200 == nil {
		return -1
	}
	return reply.JSON200.Queued
}

func TestServeNamesEveryBadSetting(t *testing.T) {
	t.Parallel()
	u := newUser(t, "API_TOKEN=hunter2")
	refused := u.run(1, "serve").err.String()
	for _, name := range []string{"DATABASE_URL", "MCP_TOKEN_SECRET", "API_TOKEN", "ANTHROPIC_API_KEY"} {
		require.Contains(t, refused, name)
	}
	require.NotContains(t, refused, "hunter2")

	u = u.with(apiToken, tokenSecret, "BOX_BACKEND=bwrap", "BOX_PROVIDER=shell", "DATABASE_URL=postgres://sark:hunter2@127.0.0.1:1/sark")
	require.NotContains(t, u.run(1, "serve").prints("DATABASE_URL(?s:.*)"), "hunter2")
}

func TestTheAnswerArrivesAfterServeIsKilled(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	settings := []string{apiToken, tokenSecret, "BOX_BACKEND=bwrap", "BOX_PROVIDER=shell", `DATABASE_URL="` + pgtest.URL(t) + `"`}
	require.NoError(t, os.WriteFile(filepath.Join(u.home, "prod.env"), []byte("\uFEFF"+strings.Join(settings, "\r\n")), 0o600))
	serve := u.start("serve", "--env-file", "prod.env")
	address := serve.prints(`"url":"(.*?)"`)
	u.with("API_TOKEN=wrong").run(1, "drive", "--url", address, "ls").prints("refuses the token")

	drive := u.with(apiToken).start("drive", "--url", address, "--thread", "a", "--stop", held("survivor"))
	release := u.began("survivor")
	serve.signal(syscall.SIGKILL).exits(-1)
	release()
	drive.prints("Reconnecting")
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	serve = u.with("LISTEN_ADDR="+parsed.Host).start("serve", "--env-file", "prod.env")
	require.Equal(t, "```\nanswer-1-survivor\n```\n", drive.exits(0).out.String())
	require.Empty(t, u.activeBoxes())

	health, err := http.Get(address + "/health")
	require.NoError(t, err)
	require.NoError(t, health.Body.Close())
	require.Equal(t, http.StatusOK, health.StatusCode)
	u.with("LISTEN_ADDR="+parsed.Host).run(0, "drive", "--env-file", "prod.env", "--thread", "a", "--stop", "true").prints("Using the `sark serve`")
	require.NoDirExists(t, devstack.DatabaseDir(u.data))
	u.run(1, "drive", "true").prints("another sark is using this data folder.*--url")
	u.with("PUBLIC_URL="+address).run(0, "doctor", "--env-file", "prod.env").prints("ok +callback URL .* answers")

	for line := range strings.Lines(serve.signal(syscall.SIGTERM).exits(0).err.String()) {
		require.True(t, json.Valid([]byte(line)), line)
	}
	serve.prints(`"msg":"stopped"`)
}

func TestTheAnswerArrivesAfterDevIsKilled(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	dev := u.start("dev")
	dev.prints("running at")
	drive := u.start("drive", "--thread", "a", held("survivor"))
	release := u.began("survivor")
	dev.signal(syscall.SIGKILL).exits(-1)
	drive.prints("shell agent") // it now hosts the stack itself

	dev = u.start("dev")
	dev.prints("Waiting for a `sark drive`")
	release()
	require.Equal(t, "```\nanswer-1-survivor\n```\n", drive.exits(0).out.String())
	dev.prints("running at")
	dev.signal(syscall.SIGINT).exits(0)
	require.Empty(t, u.activeBoxes())
	require.NoFileExists(t, filepath.Join(u.data, "postgres/data/postmaster.pid"))
}
