package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
)

var newRequest = regexp.MustCompile(`\n(job-\d+)\n</message>`)

// requestsIn returns the new messages in a prompt, and not those in its history.
func requestsIn(prompt string) (jobs []string) {
	for _, match := range newRequest.FindAllStringSubmatch(prompt, -1) {
		jobs = append(jobs, match[1])
	}
	return jobs
}

// TestRandomMessagesControlsAndFaults goes through the API, Postgres and River. The seed fixes what is
// done, but not how it interleaves; domain's own property test explores that.
func TestRandomMessagesControlsAndFaults(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			boat := boattest.New(t, boattest.Options{BootTime: 20 * time.Millisecond, Agent: func(run *boattest.Run) {
				answer := strings.Join(requestsIn(run.Prompt), " ")
				select {
				case <-time.After(time.Duration(len(run.Prompt)%80) * time.Millisecond):
				case <-run.Done():
				}
				if len(run.Prompt)%3 > 0 {
					_ = run.Post(answer)
				}
				run.Say(answer)
			}})
			s := apptest.Start(t, apptest.OnBoat(boat, apptest.Settings{"MAX_ACTIVE_BOXES": "3", "IDLE_STOP_SECONDS": "1", "BOX_REQUESTS_PER_MINUTE": "1000000"}))
			threads, accepted := shake(t, rand.New(rand.NewPCG(seed, 0)), s, boat)

			for _, id := range threads {
				s.AwaitThread(id, "at rest", func(th client.Thread) bool {
					return th.Phase == client.ThreadPhaseIdle && (th.BoxState == "archived" || th.BoxState == "")
				})
			}
			require.Zero(t, boat.Overlaps(), "two runs at once")
			for _, box := range boat.Boxes() {
				require.Contains(t, []string{"archived", "deleted"}, box.State())
			}
			runs := map[string]int{}
			for _, run := range boat.Runs() {
				for _, job := range requestsIn(run.Prompt) {
					runs[job]++
				}
			}
			finished := 0
			for _, id := range threads {
				finished += checkThread(t, s, id, accepted, runs)
			}
			require.Empty(t, accepted, "messages were lost")
			require.Positive(t, finished)
		})
	}
}

// shake returns the threads that it made, and the messages that were accepted.
func shake(t *testing.T, random *rand.Rand, s *apptest.Sark, boat *boattest.Server) ([]string, map[string]bool) {
	t.Helper()
	threads, accepted := []string{"a", "b", "c", "d"}, map[string]bool{}
	ops := []boattest.Op{boattest.Create, boattest.Resume, boattest.Stop, boattest.Prompt, boattest.Events, boattest.Interrupt, boattest.Command, boattest.Fork}
	faults := []boattest.Fault{{LoseReply: true}, {Drop: true}, {Status: 500}, {Status: 429, Code: "rate_limited", RetryAfter: time.Second}, {Hang: 200 * time.Millisecond}}
	// insist repeats a request that meets a broken database connection.
	insist := func(method, path, body string, headers ...string) (status int) {
		s.Await(path, func() bool {
			status, _ = s.Do(method, path, body, headers...)
			return status < http.StatusInternalServerError
		})
		return status
	}
	for i := range 150 {
		time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
		path := "/api/threads/" + threads[random.IntN(len(threads))]
		switch n := random.IntN(100); {
		case n < 60:
			job := fmt.Sprint("job-", i)
			if insist("POST", path+"/prompt", `{"text":"`+job+`"}`, "Idempotency-Key", job) == http.StatusAccepted {
				accepted[job] = true
			}
		case n < 75:
			insist("POST", path+[]string{"/interrupt", "/rerun", "/archive"}[n%3], "")
		case n < 77:
			if fork := fmt.Sprint("fork-", i); insist("POST", path+"/fork", `{"threadId":"`+fork+`"}`) == http.StatusAccepted {
				threads = append(threads, fork)
			}
		case n < 92:
			fault := faults[random.IntN(len(faults))]
			fault.Op, fault.Times = ops[random.IntN(len(ops))], 1
			boat.Inject(fault)
		case n < 96:
			if boxes := boat.Boxes(); len(boxes) > 0 {
				boxes[n%len(boxes)].Archive()
			}
		case n < 98:
			s.Restart()
		default:
			execSQL(t, s, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'sark%'")
		}
	}
	for range 20 {
		insist("GET", "/api/threads", "")
	}
	return threads, accepted
}

// checkThread strikes the thread's messages off accepted, and returns how many of its turns finished.
func checkThread(t *testing.T, s *apptest.Sark, id string, accepted map[string]bool, runs map[string]int) (finished int) {
	t.Helper()
	response, err := s.Client.ListTurnsWithResponse(t.Context(), id, nil)
	require.NoError(t, err)
	started := map[int64]int{}
	for _, turn := range response.JSON200.Turns {
		source := turn.Number
		if turn.RerunOf != 0 {
			source = turn.RerunOf
		}
		if turn.StartedAt != 0 {
			started[source]++
		}
		require.True(t, turn.Status != client.TurnStatusFailed || turn.Error != "")
		if turn.Status == client.TurnStatusFinished {
			finished++
			want := strings.Join(s.Said(id, client.MessageKindUser, source), " ")
			require.Equal(t, []string{want}, s.Said(id, client.MessageKindAgent, turn.Number), "the answers to turn %d of %s", turn.Number, id)
		}
	}
	for _, m := range s.Messages(id) {
		if m.Kind == client.MessageKindUser {
			require.True(t, accepted[m.Text], "%s is stored twice", m.Text)
			delete(accepted, m.Text)
			require.Equal(t, started[m.Turn], runs[m.Text], "runs of %s", m.Text)
			require.True(t, m.Dropped || runs[m.Text] > 0 || s.Ended(id, m.Turn).Status != client.TurnStatusFinished, "%s never ran", m.Text)
		}
	}
	return finished
}

func TestJobThatIsDeletedIsReplaced(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, apptest.Settings{"IDLE_STOP_SECONDS": "3"})
	s.Ask("t", "true")
	execSQL(t, s, "DELETE FROM river_job")
	require.Equal(t, client.ThreadPhaseIdle, s.Archived("t").Phase)
}
