package bench

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/proctest"
	"github.com/sark/sark/internal/slacktest"
)

const (
	ann = "U0ANN"
	// Every backend's agent answers quick with hello, and works on endless until it is stopped.
	quick, hello, endless = "echo hello", "hello", "sleep 600"
)

// unmetered is for benchmarks that go faster than the default limits on Boat requests and tool calls allow.
var unmetered = apptest.Settings{"BOX_REQUESTS_PER_MINUTE": "10000000", "MCP_CALLS_PER_MINUTE": "10000000"}

// A world is one `sark serve`, with a Postgres and doubles of its own.
type world struct {
	*apptest.Sark
	b       *testing.B
	process *proctest.Process
	boat    *boattest.Server
	slack   *slacktest.Server
	db      *pgxpool.Pool
	// dbDir is the Postgres server's folder.
	dbDir string
	tasks *sync.Map
}

// newWorld runs on Boat unless the settings name another backend.
func newWorld(b *testing.B, binary string, more ...apptest.Settings) *world {
	b.Helper()
	w := &world{b: b, slack: slacktest.New(b), tasks: new(sync.Map)}
	w.slack.AddUser(slacktest.User{ID: ann, Name: "Ann"})
	w.boat = boattest.New(b, boattest.Options{Agent: w.play})
	url, dir := proctest.Postgres(b)
	settings := apptest.Settings{
		"DATABASE_URL": url, "MAX_ACTIVE_BOXES": "5000", "MAX_ACTIVE_BOXES_PER_USER": "5000", "ALLOWED_USERS": ann,
		"DOCKER_HOST":   "unix://" + os.DevNull,
		"SLACK_API_URL": w.slack.APIURL(), "SLACK_BOT_TOKEN": slacktest.BotToken, "SLACK_SIGNING_SECRET": slacktest.SigningSecret,
	}
	for _, m := range more {
		maps.Copy(settings, m)
	}
	if settings["BOX_BACKEND"] == "" {
		settings = apptest.OnBoat(w.boat, settings)
	}
	w.process = proctest.Start(b, binary, settings)
	w.Sark, w.dbDir = w.process.Sark, dir
	w.slack.DeliverTo(w.URL)
	var err error
	w.db, err = pgxpool.New(b.Context(), url)
	require.NoError(b, err)
	b.Cleanup(w.db.Close)
	described.Do(w.describeMachine)
	return w
}

// within returns the same world for a sub-benchmark, which its failures then end.
func (w *world) within(b *testing.B) *world {
	inner := *w
	inner.b, inner.Sark = b, apptest.Attach(b, w.URL, w.Settings)
	return &inner
}

func (w *world) exec(sql string, args ...any) {
	w.b.Helper()
	_, err := w.db.Exec(w.b.Context(), sql, args...)
	require.NoError(w.b, err)
}

func (w *world) number(sql string, args ...any) (n int64) {
	w.b.Helper()
	require.NoError(w.b, w.db.QueryRow(w.b.Context(), sql, args...).Scan(&n))
	return n
}

// settle waits until every Slack event has been worked, and no thread has a turn.
func (w *world) settle() {
	w.b.Helper()
	w.Await("sark to have nothing to do", func() bool {
		return w.number(`SELECT (SELECT count(*) FROM slack_events WHERE payload IS NOT NULL) + (SELECT count(*) FROM threads WHERE phase <> 'idle')`) == 0
	})
}

// expect returns a function that waits until Slack has taken a call with these words, and says when it did.
func (w *world) expect(method, words string) func() time.Time {
	taken := newMoment()
	w.slack.Inject(slacktest.Fault{
		Method: method, Times: 1, Only: func(c slacktest.Call) bool { return c.Has(words) }, After: func(slacktest.Call) { taken.mark() },
	})
	return func() time.Time { return w.when(taken) }
}

var names atomic.Int64

// fresh returns a name that has not been used, and that is no other's prefix.
func fresh(prefix string) string { return fmt.Sprintf("%s%07d", prefix, names.Add(1)) }

// A moment is something that happens once.
type moment struct {
	at   time.Time
	past chan struct{}
	once sync.Once
}

func newMoment() *moment { return &moment{past: make(chan struct{})} }

func (m *moment) mark() {
	m.once.Do(func() {
		m.at = time.Now()
		close(m.past)
	})
}

func (w *world) when(m *moment) time.Time {
	w.b.Helper()
	select {
	case <-m.past:
	case <-time.After(3 * apptest.Patience):
		w.b.Fatal("what was awaited never happened")
	}
	return m.at
}

// A script says how Boat's agent deals with a message. By default it posts its answer at once.
type script struct {
	// work comes before the answer, and linger after it.
	work, linger time.Duration
	// silent leaves the answer in the run's log, for sark to recover.
	silent bool
	// until holds the answer back until it is closed.
	until chan struct{}
}

// A task is a message with a script, and what came of it.
type task struct {
	script
	text, answer             string
	started, answered, ended *moment
	// run is set once the task has started.
	run *boattest.Run
}

func (w *world) task(s script) *task {
	t := &task{script: s, text: fresh("task-"), answer: fresh("answer-"), started: newMoment(), answered: newMoment(), ended: newMoment()}
	w.tasks.Store(t.text, t)
	return t
}

var taskPattern = regexp.MustCompile(`task-\d+`)

// play is Boat's agent.
func (w *world) play(run *boattest.Run) {
	_, messages, _ := strings.Cut(run.Prompt, "\n<message ")
	stored, scripted := w.tasks.Load(taskPattern.FindString(messages))
	switch {
	case scripted:
		stored.(*task).play(run)
	case strings.Contains(messages, endless):
		<-run.Done()
	default:
		_ = run.Post(hello) // Whoever waits for it notices a failure.
	}
}

func (t *task) play(run *boattest.Run) {
	t.run = run
	t.started.mark()
	defer t.ended.mark()
	if t.until != nil {
		select {
		case <-t.until:
		case <-run.Done():
			return
		}
	}
	time.Sleep(t.work)
	if t.silent {
		run.Say(t.answer)
	} else if run.Post(t.answer) == nil {
		t.answered.mark()
	}
	time.Sleep(t.linger)
}

// each runs do(0) to do(n-1) at once, and ends the benchmark if any of them failed it.
func (w *world) each(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	if all.Wait(); w.b.Failed() {
		w.b.FailNow()
	}
}

// crowd starts n runs in new threads. Their agents hold their answers until end is closed.
func (w *world) crowd(n int) (tasks []*task, end chan struct{}) {
	const clients = 100
	tasks, end = make([]*task, n), make(chan struct{})
	w.each(clients, func(client int) {
		for i := client; i < n; i += clients {
			tasks[i] = w.task(script{until: end})
			w.Say(fresh("crowd-"), tasks[i].text)
			w.when(tasks[i].started)
		}
	})
	return tasks, end
}
