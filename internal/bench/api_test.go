package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
)

// lists come first, while the stored threads are still the newest.
var lists = []operation{
	{"newest", onBoat, listing("", 50)},
	{"idle", onBoat, listing("phase=idle", 50)},
	{"running", onBoat, listing("phase=running", 1)},
	{"slack", onBoat, listing("transport=slack", 50)},
	{"rare-transport", onBoat, listing("transport=memory", 13)},
	{"prefix-of-all", onBoat, listing("prefix=T0HOME:", 50)},
	{"prefix-of-a-channel", onBoat, listing("prefix=T0HOME:C0:&limit=40", 40)},
	{"prefix-of-the-oldest", onBoat, listing("prefix=T0HOME:CQUIET:", 50)},
	{"prefix-of-the-oldest-1k", onBoat, listing("prefix=T0HOME:CQUIET", 50)},
	{"prefix-of-none", onBoat, listing("prefix=none", 0)},
	{"next-page", onBoat, func(w *world) sampler {
		return listing("cursor="+w.list("").PageInfo.NextCursor, 50)(w)
	}},
}

func (w *world) list(query string) (page client.ThreadList) {
	require.NoError(w.b, json.Unmarshal([]byte(w.call(http.MethodGet, "/api/threads?"+query, "")), &page))
	return page
}

func listing(query string, want int) func(*world) sampler {
	return func(w *world) sampler {
		require.Len(w.b, w.list(query).Threads, want)
		return get("/api/threads?" + query)(w)
	}
}

var routes = []operation{
	{"health", onBoat, get("/health")},
	{"openapi", onBoat, get("/openapi.json")},
	{"metrics", onBoat, simply(func(w *world) { w.scrape() })},
	{"status", onBoat, get("/api/status")},
	{"usage", onBoat, get("/api/usage")},
	{"pause-and-resume", onBoat, simply(func(w *world) {
		w.call(http.MethodPost, "/api/pause", "")
		w.call(http.MethodPost, "/api/resume", "")
	})},
	{"prune-nothing", onBoat, simply(func(w *world) { w.call(http.MethodPost, "/api/prune", `{"olderThanSeconds":31536000}`) })},
	{"thread", onBoat, get("/api/threads/short")},
	{"messages", onBoat, get("/api/threads/short/messages")},
	{"messages-200-of-10k", onBoat, get("/api/threads/long/messages?after=5000")},
	{"messages-2-of-10k", onBoat, get("/api/threads/long/messages?kind=user,notice")},
	{"turns", onBoat, get("/api/threads/short/turns")},
	{"events", everywhere, get("/api/threads/short/events")},
	{"stream", onBoat, simply(func(w *world) { w.awaitAnswer(short, 0) })},
	{"file-1KB", onBoat, download(1 << 10)},
	{"file-4MB", onBoat, download(4 << 20)},
	{"watch", everywhere, simply(func(w *world) { w.call(http.MethodPost, "/api/threads/busy/watch", "") })},
	{"prompt", onBoat, whenIdle(short, func(w *world) { w.Say(short, quick) })},
	{"prompt-16k-characters", onBoat, whenIdle(short, func(w *world) { w.Say(short, strings.Repeat("word ", domain.MaxPromptChars/5)) })},
	{"prompt-to-answer", everywhere, whenIdle(short, func(w *world) { w.answered(short) })},
	{"prompt-to-answer-after-10k", everywhere, whenIdle(long, func(w *world) { w.answered(long) })},
	{"new-thread-to-answer", everywhere, simply(func(w *world) { w.answered(fresh("new-")) })},
	{"resume-to-answer", everywhere, onThread(func(w *world, id string) time.Duration {
		w.archive(id)
		return timed(func() { w.answered(id) })
	})},
	{"rerun-to-answer", everywhere, onThread(func(w *world, id string) time.Duration {
		last := w.lastSeq(id)
		return timed(func() {
			w.call(http.MethodPost, "/api/threads/"+id+"/rerun", "{}")
			w.awaitAnswer(id, last)
		})
	})},
	{"fork-to-answer", everywhere, onThread(func(w *world, id string) time.Duration {
		w.Ask(id, quick) // The last fork archived its box.
		fork := fresh("fork-")
		return timed(func() {
			w.call(http.MethodPost, "/api/threads/"+id+"/fork", fmt.Sprintf(`{"threadId":%q}`, fork))
			w.answered(fork)
		})
	})},
	{"interrupt-to-idle", everywhere, onThread(func(w *world, id string) time.Duration {
		w.Say(id, endless)
		w.Running(id)
		return timed(func() {
			w.call(http.MethodPost, "/api/threads/"+id+"/interrupt", "")
			w.awaitThread(id, func(t client.Thread) bool { return t.Phase == client.ThreadPhaseIdle })
		})
	})},
	{"archive-to-archived", everywhere, onThread(func(w *world, id string) time.Duration {
		w.Ask(id, quick)
		return timed(func() { w.archive(id) })
	})},
	{"choose", onBoat, onThread(func(w *world, id string) time.Duration {
		body := fmt.Sprintf(`{"seq":%d,"choice":1}`, w.question(id))
		return timed(func() { w.call(http.MethodPost, "/api/threads/"+id+"/choose", body) })
	})},
	{"delete", onBoat, onThread(func(w *world, id string) time.Duration {
		w.Ask(id, quick)
		return timed(func() { w.call(http.MethodDelete, "/api/threads/"+id, "") })
	})},
}

func get(path string) func(*world) sampler {
	return simply(func(w *world) { w.call(http.MethodGet, path, "") })
}

// onThread gives each sample the same new thread, once that is idle.
func onThread(sample func(w *world, id string) time.Duration) func(*world) sampler {
	return func(w *world) sampler {
		id := fresh("thread-")
		w.Ask(id, quick)
		return func() time.Duration {
			w.Idle(id)
			return sample(w, id)
		}
	}
}

func whenIdle(id string, do func(*world)) func(*world) sampler {
	return func(w *world) sampler {
		return func() time.Duration {
			w.Idle(id)
			return timed(func() { do(w) })
		}
	}
}

func download(size int) func(*world) sampler {
	return func(w *world) sampler { return get(fmt.Sprint("/api/threads/busy/files/", w.upload(size)))(w) }
}

func (w *world) lastSeq(id string) int64 {
	return w.number(`SELECT max(seq) FROM messages WHERE thread_key = $1`, w.claims(id).Thread)
}

// answered sends a message, and returns when the stream shows the answer.
func (w *world) answered(id string) { w.awaitAnswer(id, w.Say(id, quick).Seq) }

func (w *world) awaitAnswer(id string, after int64) {
	for update, err := range w.Client.Follow(w.b.Context(), id, after) {
		require.NoError(w.b, err)
		if update.Message != nil && update.Message.Kind == client.MessageKindAgent {
			return
		}
		if update.Turn != nil {
			require.NotEqual(w.b, client.TurnStatusFailed, update.Turn.Status, update.Turn.Error)
		}
	}
	w.b.Fatal("the stream ended with no answer")
}

// awaitThread is AwaitThread to the nearest millisecond.
func (w *world) awaitThread(id string, cond func(client.Thread) bool) {
	for began := time.Now(); !cond(w.Thread(id)); time.Sleep(time.Millisecond) {
		require.Less(w.b, time.Since(began), time.Minute, "waiting for %s", id)
	}
}

func (w *world) archive(id string) {
	w.call(http.MethodPost, "/api/threads/"+id+"/archive", "")
	w.awaitThread(id, func(t client.Thread) bool { return t.BoxState == "archived" })
}
