package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/pgtest"
	"github.com/sark/sark/internal/slacktest"
)

func TestDoctorOnAFreshMachine(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run(0, "doctor").prints("ok +sandbox")
	require.NoDirExists(t, u.data+"/postgres")

	stranger := httptest.NewServer(http.NotFoundHandler())
	defer stranger.Close()
	report := u.with("PATH=/nowhere", "TEMPLATE_BOX_ID=bx_missing", "PUBLIC_URL="+stranger.URL, "MAX_ACTIVE_BOXES=0").run(1, "doctor")
	report.prints(`FAIL +settings +MAX_ACTIVE_BOXES`)
	report.prints(`FAIL +sandbox .*\n +to mend: .*install bubblewrap`)
	report.prints(`FAIL +template .*\n +to mend: Set TEMPLATE_BOX_ID`)
	report.prints(`FAIL +callback URL .*404`)
}

func TestDoctorOnBoatAndSlack(t *testing.T) {
	t.Parallel()
	boat, slack := boattest.New(t, boattest.Options{}), slacktest.New(t)
	slack.Set(func(o *slacktest.Options) { o.MissingScopes = []string{"files:write"} })
	u := newUser(t, tokenSecret, "DATABASE_URL="+pgtest.URL(t), "ANTHROPIC_API_KEY=dummy-model-key",
		"BOX_BASE_URL="+boat.URL, "BOX_API_KEY="+boattest.APIKey, "ALLOWED_USERS=U0ANN",
		"SLACK_API_URL="+slack.APIURL(), "SLACK_BOT_TOKEN="+slacktest.BotToken, "SLACK_APP_TOKEN="+slacktest.AppToken)

	report := u.run(1, "doctor")
	for _, line := range []string{
		`ok +settings`, `ok +database`, `ok +Boat `, `ok +agent`, `ok +Slack token`,
		`FAIL +callback URL .*not a public address`, `FAIL +Slack scopes +missing files:write`,
	} {
		report.prints(line)
	}
	require.Empty(t, boat.Boxes())

	report = u.with("BOX_API_KEY=wrong-boat-key", "DATABASE_URL=postgres://sark:hunter2@127.0.0.1:1/sark").run(1, "doctor")
	report.prints(`FAIL +Boat .*\n +to mend:`)
	report.prints(`FAIL +database .*\n +to mend:`)
	require.NotRegexp(t, "hunter2|wrong-boat-key", report.out.String())
	u.with("DATABASE_URL="+pgtest.URL(t)+"&default_transaction_read_only=on").run(1, "doctor").prints("FAIL +database .*read-only")
}
