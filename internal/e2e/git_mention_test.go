package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/agenttest"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/githubtest"
	"github.com/sark/sark/internal/modeltest"
	"github.com/sark/sark/internal/slacktest"
)

// inSlack puts a double of Slack, in which Ann and Ben may ask, in front of sark.
func inSlack(t *testing.T, settings apptest.Settings, changes ...func(*app.Options)) *slackWorld {
	slack := slacktest.New(t)
	slack.AddUser(slacktest.User{ID: ann, Name: "Ann"})
	slack.AddUser(slacktest.User{ID: ben, Name: "Ben"})
	settings["SLACK_API_URL"], settings["ALLOWED_USERS"] = slack.APIURL(), ann+","+ben
	settings["SLACK_BOT_TOKEN"], settings["SLACK_SIGNING_SECRET"] = slacktest.BotToken, slacktest.SigningSecret
	w := &slackWorld{Sark: apptest.Start(t, settings, changes...), tb: t, slack: slack}
	slack.DeliverTo(w.URL)
	return w
}

// fixer learns where the log is from its prompt, and which file to mend from the log.
func fixer(r modeltest.Request) modeltest.Reply {
	found := func(pattern, text string) string {
		return append(regexp.MustCompile(pattern).FindStringSubmatch(text), "", "")[1]
	}
	results := strings.Join(r.Results, "\n")
	cd := "cd " + found(`acme/shop in (\S+)`, r.Prompt) + " && "
	// This is the PATH of Debian's login shells.
	propose := cd + "PATH=/usr/local/bin:/usr/bin:/bin " + found(`(\S+ pr) --title`, r.Prompt)
	steps := []modeltest.Reply{
		{Shell: "cat " + found(`"path":"([^"]+)"`, r.Prompt)},
		{Shell: cd + "sh test.sh || echo 'it is red'; cat ../installed"},
		{Shell: cd + "sed -i 's/ - / + /' " + found(`FAIL (\S+):`, results) + " && sh test.sh && git commit -qam 'Add, do not subtract'"},
		{Shell: propose + " --title 'Fix the sum' --body 'It subtracted.'"},
		{Tool: "slack_post_message", Args: args{"text": "Fixed in number " + found(`/pull/(\d+)`, results) + "."}},
	}
	if strings.Contains(r.Prompt, "negative numbers") {
		steps = []modeltest.Reply{
			{Shell: cd + "echo 'test $(sh sum.sh 2 -3) = -1' >>test.sh && sh -e test.sh && git commit -qam 'Test a negative'"},
			{Shell: propose + " --body 'It subtracted. Negatives are tested too.'"},
			{Tool: "slack_post_message", Args: args{"text": "Added to number " + found(`/pull/(\d+)`, results) + "."}},
		}
	}
	return append(steps, modeltest.Reply{Text: "Done."})[min(len(r.Results), len(steps))]
}

func TestMentionToPullRequest(t *testing.T) {
	t.Parallel()
	const profiles = `
[channels]
C0SHOP = ["shop"]

[profiles.shop]
repositories = ["acme/shop"]
setup = "echo 'the dependencies' >installed"
agent = "claude-code"
model = "scripted"
effort = "high"
instructions = "Run test.sh before you commit."
budget.per_turn = 5

[prices.scripted]
` + testPrices
	program, model, hub := agenttest.Program(t, "claude"), modeltest.New(t, fixer), newHub(t)
	settings := withProfiles(t, profiles, hub.AppSettings(), apptest.Settings{"ANTHROPIC_API_KEY": modeltest.Key, "ANTHROPIC_BASE_URL": model.AnthropicURL})
	w := inSlack(t, settings, func(o *app.Options) { o.AgentProgram = program })
	main := hub.Git(shop, "rev-parse", "main")

	thread := w.slack.Thread("C0SHOP")
	thread.Send(slacktest.Message{
		User: ann, Text: slacktest.Mention + " CI is red. Please fix it and open a PR.",
		Files: []*slacktest.File{{Name: "ci.log", Type: "text/plain", Content: []byte("FAIL sum.sh: 2 and 2 made 0\n")}},
	})
	w.shown(thread, "Fixed in number 1.")
	w.settled(thread, 1)
	request := lastRequest(model)
	require.Equal(t, "it is red\nthe dependencies", strings.TrimSpace(request.Results[1]))
	require.Equal(t, []string{"scripted", "high"}, []string{request.Model, request.Effort})
	require.Contains(t, request.Prompt, "Run test.sh before you commit.")

	require.Len(t, hub.Pulls(), 1)
	pull := hub.Pulls()[0]
	require.True(t, pull.Draft)
	require.Equal(t, []string{"Fix the sum", "main"}, []string{pull.Title, pull.Base})
	require.Regexp(t, "^Requested by `Ann` in \\[this thread\\]\\(<https://home.invalid/archives/C0SHOP/p\\d+.*>\\)\\.\n\nIt subtracted\\.$", pull.Body)
	require.Equal(t, "echo $(($1 + $2))", hub.Git(shop, "show", pull.Head+":sum.sh"))

	w.Do("POST", "/api/threads/"+thread.ID()+"/archive", "")
	w.Archived(thread.ID())
	hub.ExpireTokens()
	thread.Ask(ben, "Please test negative numbers too.")
	w.shown(thread, "Added to number 1.")
	w.settled(thread, 2)
	require.Len(t, hub.Pulls(), 1)
	require.Equal(t, pull.Body+" Negatives are tested too.", hub.Pulls()[0].Body)
	require.Equal(t, "Test a negative\nAdd, do not subtract", hub.Git(shop, "log", "--format=%s", "main.."+pull.Head))
	require.Equal(t, main, hub.Git(shop, "rev-parse", "main"))
	require.Len(t, thread.Showing(pull.URL), 1, "the thread gets the link once")
	require.NotContains(t, lastRequest(model).Body, githubtest.TokenPrefix)

	for number, calls := range map[int64]int64{1: 6, 2: 4} {
		turn := w.Ended(thread.ID(), number)
		require.Equal(t, client.TurnStatusFinished, turn.Status)
		require.Equal(t, []string{pull.Head, pull.URL}, []string{turn.Receipt.Branch, turn.Receipt.PullRequest})
		require.Equal(t, calls*callCost, turn.Receipt.Spend.CostMicros)
		require.Empty(t, turn.Receipt.RefusedHosts)
	}
}
