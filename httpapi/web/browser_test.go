package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
)

func TestAThreadIsDrivenFromItsPage(t *testing.T) {
	t.Parallel()
	s := start(t)
	b := newTab(t, s)
	// Away from localhost and HTTPS, a browser tells less about where a form came from.
	b.url = strings.Replace(s.URL, "127.0.0.1", "sark.test", 1)
	b.open("/")
	b.look("sign-in")
	b.signIn("/")
	b.sees(".empty", "No threads yet")

	b.fill("echo ban''ana | tee fruit")
	b.eval(`[0, 1].map(() => String(document.getElementById("send").click()))`)
	b.sees(".agent", "banana")
	b.sees("#facts", "Finished")
	id := b.texts("#facts code")[0]
	require.Len(t, s.Said(id, client.MessageKindUser, 0), 1)
	require.Equal(t, []string{"Re-run", "Watch", "Fork", "Archive"}, b.texts("#controls button"))

	b.click("#rerun")
	b.sees("#t2", "Turn 2 finished")
	b.fill("sleep 600")
	b.do(chromedp.Focus(chromedp.CSS("#text")), chromedp.KeyEvent("\r", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	b.sees(".step", "sleep 600")
	b.until(`document.getElementById("text").value == ""`)
	require.Equal(t, []string{"Stop", "Watch", "Fork", "Archive"}, b.texts("#controls button"))
	b.fill("a draft")
	b.click("#stop")
	b.sees("#t3", "Turn 3 stopped")
	b.until(`document.getElementById("text").value == "a draft"`)

	b.fill(strings.Repeat("x", domain.MaxPromptChars+1))
	b.click("#send")
	b.sees("#problem", "the limit is 16000")
	b.until(`document.getElementById("text").value.length == 16001`)

	b.click("#archive")
	b.look("archive")
	require.Equal(t, "running", s.Thread(id).BoxState, "nothing happens until it is confirmed")
	b.click("#archive-dialog .primary")
	b.sees("#facts", "sandbox archived")
	require.NotContains(t, b.texts("#controls button"), "Archive")

	b.click("#fork")
	b.click("#fork-dialog .primary")
	b.sees("#facts", "fork of "+id)
	b.fill("cat fruit")
	b.click("#send")
	b.sees(".agent", "banana")

	b.click("#watch")
	b.sees("h1", "Watch this thread")
	b.look("link")
	b.click(".top button")
	b.sees("h1", "Sign in")
}

func TestAPageCatchesUpAfterARestartAndEndsWithItsSignIn(t *testing.T) {
	t.Parallel()
	s := start(t)
	write(t, s, "t", agentSays("before"))
	b := signedInTab(t, s, at("", "t"))
	s.Stop()
	b.sees("#connection", "Reconnecting")
	s.Start()
	write(t, s, "t", agentSays("after"))
	b.sees(".prose", "after")
	require.Equal(t, []string{"before", "after"}, b.texts(".prose"))

	b.eval(`fetch("/sign-out", {method: "POST"}), []`)
	b.sees("#connection", "signed out")
}

func TestThePageKeepsTheReadersPlace(t *testing.T) {
	t.Parallel()
	s := start(t)
	longThread(t, s, 50)
	b := signedInTab(t, s, at("", "long"))
	const lastInView = `document.querySelector("#transcript > :last-child").getBoundingClientRect().bottom <= scroller.getBoundingClientRect().bottom`
	b.until(lastInView)
	write(t, s, "long", agentSays("newer"))
	b.sees(".prose", "newer")
	b.until(lastInView)

	const place = `[m20.getBoundingClientRect().top.toFixed(0)]`
	b.eval(`m20.scrollIntoView(), requestAnimationFrame(() => requestAnimationFrame(() => window.settled = true)), []`)
	b.until(`window.settled`)
	before := b.eval(place)
	write(t, s, "long", agentSays("newest"))
	b.sees(".prose", "newest")
	b.until(`Math.abs(` + place + `[0] - ` + before[0] + `) <= 1`)
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	var fetched atomic.Int64
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	defer elsewhere.Close()
	markup := `"'></textarea></title><img src=x onerror=document.title=1><script>document.title=1</script>{{.}}&amp;`
	id := ".. /?#%" + markup
	messages := []domain.Message{
		{Kind: domain.UserMessage, Text: markup, MessageDetail: domain.MessageDetail{
			Sender: domain.Person{Name: markup}, Attachments: []domain.Attachment{{Name: markup}}, Reactions: []string{markup},
		}},
		{Kind: domain.StepMessage, Text: markup, MessageDetail: domain.MessageDetail{Tool: markup}},
		{Kind: domain.NoticeMessage, Text: markup},
		{Kind: domain.AgentMessage, Text: "<script>document.title=1</script>\n\n![chart](" + elsewhere.URL + "/a.png) [run](javascript:document.title=1)",
			MessageDetail: domain.MessageDetail{File: &domain.File{Name: markup, Title: markup, Size: 1, Content: []byte(markup)}}},
	}
	s := start(t)
	write(t, s, id, messages...)
	b := signedInTab(t, s, "/")
	require.Equal(t, []string{markup}, b.texts(".threads strong"))
	require.Equal(t, []string{id}, b.texts(".threads code"))
	b.click(".threads a")
	b.until(`document.querySelector("#transcript") && document.readyState == "complete"`)
	write(t, s, id, messages...) // These come by the stream.
	b.until(`document.querySelectorAll(".agent").length == 2`)

	for _, selector := range []string{".typed", ".user header bdi", ".user .file bdi", ".step b", ".step code", ".notice", "a.file > bdi"} {
		require.Equal(t, []string{markup, markup}, b.texts(selector), selector)
	}
	require.Equal(t, "<script>document.title=1</script>\nImage: chart run", b.texts(".prose")[1])
	require.Equal(t, []string{"Image: chart", "Image: chart"}, b.texts(".prose a"))
	require.Empty(t, b.texts("main img, main script"))
	require.Equal(t, []string{markup + " · sark"}, b.eval(`[document.title]`))
	require.Zero(t, fetched.Load())
	b.look("markup")

	file := signedIn(t, s).get(b.eval(`[document.querySelector("a.file").getAttribute("href")]`)[0])
	require.Equal(t, markup, file.Body)
	require.Equal(t, "application/octet-stream", file.Header.Get("Content-Type"))
	require.Contains(t, file.Header.Get("Content-Disposition"), "attachment;")
}

func TestAWatchLinkFollowsOneThreadUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	referer := make(chan string, 8)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { referer <- r.Referer() }))
	defer elsewhere.Close()
	s := apptest.Start(t, nil)
	s.Ask("t", "echo first")
	write(t, s, "t", agentSays("<"+elsewhere.URL+">"))
	link := watchLink(t, s, "t")
	b := newTab(t, s)
	b.open(link)
	b.eval(`document.querySelector(".prose a").target = "", []`)
	b.click(".prose a")
	b.until(fmt.Sprintf(`location.origin == %q && document.readyState == "complete"`, elsewhere.URL))
	require.Empty(t, <-referer)

	b.open(link)
	s.Ask("t", "echo sec''ond")
	b.sees(".agent", "second")
	require.Empty(t, b.texts("form, button, .top a"))
	b.look("watch")

	_, err := s.Client.DeleteThreadWithResponse(t.Context(), "t")
	require.NoError(t, err)
	write(t, s, "t", agentSays("another thread's"))
	b.sees("#connection", "This link has expired")
	require.NotContains(t, b.texts("body")[0], "another thread's")
	require.Equal(t, http.StatusNotFound, visitor{tb: t, url: s.URL}.get(link).Status)
}

func TestRiverUIShowsEachJobsThread(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.Ask("the-thread", "true")
	b := signedInTab(t, s, "/river/jobs?state=available")
	b.sees("#root", "idle-archive")
	b.sees("#root", "the-thread")
	b.save("river")

	s.Say("cancelled", "sleep 3; echo went on")
	s.Running("cancelled")
	b.eval(`fetch("/river/api/jobs?state=running").then(r => r.json()).then(async running => {
		const waiting = await (await fetch("/river/api/jobs?state=available")).json();
		const ids = [...running.data, ...waiting.data].map(job => String(job.id));
		document.title = (await fetch("/river/api/jobs/cancel", {method: "POST", body: JSON.stringify({ids})})).status;
	}), []`)
	b.until(`document.title == "200"`)
	require.Equal(t, client.TurnStatusFinished, s.Ended("cancelled", 1).Status, "a thread outlives its jobs")
}

func TestTheReferenceHasEveryOperationAndNeedsNoSignIn(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	b := newTab(t, s)
	b.open("/docs")
	_, spec := s.Do(http.MethodGet, "/openapi.json", "")
	require.Len(t, b.texts(".route"), strings.Count(spec, `"operationId"`))
	require.Empty(t, b.eval(`[...document.querySelectorAll("a[href^='#']")].map(a => a.hash).filter(id => !document.querySelector(id))`))
	require.Empty(t, b.eval(`performance.getEntriesByType("resource").map(e => e.name).filter(url => !url.startsWith(location.origin))`))
	b.sees("#prompt pre", fmt.Sprintf("curl -X POST %s/api/threads/demo/prompt", s.URL))
	b.look("reference")
}
