package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/agenttest"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/apptest"
)

func found(pattern, page string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
		all = append(all, html.UnescapeString(match[1]))
	}
	return all
}

func TestAFormSentTwiceActsOnce(t *testing.T) {
	t.Parallel()
	s := start(t)
	v := signedIn(t, s)
	twice := func(path string, form url.Values) string {
		first, second := v.post(path, form).Header.Get("Location"), v.post(path, form).Header.Get("Location")
		require.Equal(t, first, second)
		return strings.TrimPrefix(first, at("", ""))
	}
	id := twice("/threads", url.Values{"nonce": {"1"}, "text": {"true\r\ntrue"}})
	s.Ended(id, 1)
	twice(at("/prompt", id), url.Values{"nonce": {"2"}, "text": {"echo a"}})
	s.Ended(id, 2)
	twice(at("/prompt", id), url.Values{"nonce": {"2"}, "text": {"echo b"}})
	s.Ended(id, 3)
	require.Equal(t, []string{"true\ntrue", "echo a", "echo b"}, s.Said(id, client.MessageKindUser, 0))

	require.Equal(t, http.StatusSeeOther, v.post(at("/rerun", id)+"&turn=3", nil).Status)
	s.Ended(id, 4)
	require.Equal(t, http.StatusConflict, v.post(at("/rerun", id)+"&turn=3", nil).Status)
	fork := twice(at("/fork", id), url.Values{"nonce": {"3"}})
	require.Equal(t, id, s.Idle(fork).ForkedFrom)
	require.Len(t, found(`<li><a href="(.*?)"`, v.get("/").Body), 2)
}

func TestBadInputIsExplainedAndAPromptIsKept(t *testing.T) {
	t.Parallel()
	s := start(t)
	write(t, s, "t", agentSays("hello"))
	v, long := signedIn(t, s), strings.Repeat("é", domain.MaxPromptChars+1)
	for _, path := range []string{"/threads", at("/prompt", "t")} {
		reply := v.post(path, url.Values{"nonce": {"1"}, "text": {long}})
		require.Equal(t, http.StatusRequestEntityTooLarge, reply.Status)
		require.Contains(t, reply.Body, long+"</textarea>")
		require.Contains(t, v.post(path, url.Values{"nonce": {"1"}, "text": {" "}}).Body, "The text is blank.")
	}
	for path, status := range map[string]int{
		at("", "unknown"): 404, at("", ""): 400, at("", "\x00"): 400, at("", "t") + "&upto=x": 400, at("/file", "t") + "&seq=1": 404,
		at("/text", "t") + "&seq=9": 404, at("/live", "t") + "&key=99": 404, "/?phase=%00": 400, "/?prefix=%ff": 400, "/?before=x": 400,
		"/assets/none.css": 404, "/watch": 404,
	} {
		require.Equal(t, status, v.get(path).Status, path)
	}
}

func TestANewThreadTakesTheChosenProfile(t *testing.T) {
	t.Parallel()
	profiles := profilesFile(t, "[profiles.web]\n[channels]\n\"*\" = [\"default\", \"web\"]\n")
	v := signedIn(t, apptest.Start(t, apptest.Settings{"ADMIN_PASSWORD": password, "PROFILES_FILE": profiles}))
	require.Contains(t, v.get("/").Body, "<option>web</option>")
	started := v.post("/threads", url.Values{"nonce": {"1"}, "text": {"true"}, "profile": {"web"}})
	require.Contains(t, v.get(started.Header.Get("Location")).Body, "profile web")
}

func TestTheListIsFilteredAndPaged(t *testing.T) {
	t.Parallel()
	s := start(t)
	var want []string
	for i := range 60 {
		want = append([]string{fmt.Sprint("a-", i)}, want...)
		write(t, s, want[0], agentSays("hello"))
	}
	s.Say("busy", "sleep 600")
	s.Running("busy")
	v := signedIn(t, s)
	ids := func(path string) (all []string) {
		for next := []string{path}; len(next) > 0; {
			page := v.get(next[0]).Body
			all, next = append(all, found(`<code>(.*?)</code>`, page)...), found(`rel="next" href="(.*?)"`, page)
		}
		return all
	}
	require.Equal(t, append([]string{"busy"}, want...), ids("/"))
	require.Equal(t, want, ids("/?prefix=a-&transport=memory"))
	require.Equal(t, want, ids("/?phase=idle"))
	require.Equal(t, []string{"busy"}, ids("/?phase=running"))
	require.Empty(t, ids("/?transport=slack"))
}

func longThread(tb testing.TB, s *apptest.Sark, messages int) (texts []string) {
	var batch []domain.Message
	for i := range messages {
		texts = append(texts, fmt.Sprint("post ", i))
		if batch = append(batch, agentSays("**"+texts[i]+"** has `code`, and a list:\n\n- one\n- two")); len(batch) == 500 || i == messages-1 {
			write(tb, s, "long", batch...)
			batch = nil
		}
	}
	return texts
}

func TestALongThreadIsShownInPagesThatMissNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	want, v := longThread(t, s, 650), signedIn(t, s)
	var got []string
	for next := []string{at("", "long")}; len(next) > 0; {
		page := v.get(next[0]).Body
		posts := found(`<strong>(.*?)</strong>`, page)
		require.LessOrEqual(t, len(posts), 200)
		got, next = append(posts, got...), found(`rel="prev" href="(.*?)"`, page)
	}
	require.Equal(t, want, got)

	huge := strings.Repeat("word ", 100_000) + "end"
	write(t, s, "huge", agentSays(huge))
	page := v.get(at("", "huge")).Body
	require.Less(t, len(page), 30_000)
	require.Equal(t, huge, v.get(found(`class="whole" href="(.*?)"`, page)[0]).Body)
}

func TestStepsStandInTimeOrderWithinTheirTurn(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.Ask("t", "true")
	step := func(tool string, clockError time.Duration) domain.Message {
		return domain.Message{Kind: domain.StepMessage, Turn: 1, CreatedAt: time.Now().Add(clockError), MessageDetail: domain.MessageDetail{Tool: tool}}
	}
	write(t, s, "t", step("early", -time.Hour))
	page := signedIn(t, s).get(at("", "t")).Body
	require.Equal(t, []string{"message user", "step", "step", "message agent", "turn"}, found(`class="([^"]*)" data-order`, page))
	require.Equal(t, []string{"early", "shell"}, found(`<summary><b>(.*?)</b>`, page))
}

func BenchmarkThreadPage(b *testing.B) {
	for _, messages := range []int{10, 200, 10_000} {
		b.Run(fmt.Sprint(messages), func(b *testing.B) {
			s := start(b)
			longThread(b, s, messages)
			v := signedIn(b, s)
			for b.Loop() {
				require.Equal(b, http.StatusOK, v.get(at("", "long")).Status)
			}
		})
	}
}

func TestAThreadIsOfferedItsOwnProfilesEfforts(t *testing.T) {
	t.Parallel()
	profiles := profilesFile(t, "[channels]\n'*' = ['default', 'smart']\n[profiles.smart]\nagent = \"claude-code\"\n")
	s := apptest.Start(t, apptest.Settings{"ADMIN_PASSWORD": password, "PROFILES_FILE": profiles, "ANTHROPIC_API_KEY": "dummy-model-key"},
		func(o *app.Options) { o.AgentProgram = agenttest.Program(t, "claude") })
	s.Do(http.MethodPost, "/api/pause", "")
	s.Post("smart", client.Prompt{Text: "hello", Profile: "smart"})
	s.Say("shell", "true")
	v := signedIn(t, s)
	require.Contains(t, v.get(at("", "smart")).Body, `name="effort" value="xhigh"`)
	require.NotContains(t, v.get(at("", "shell")).Body, `name="effort"`)
}
