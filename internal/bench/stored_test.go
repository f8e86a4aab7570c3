package bench

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// The threads that furnish makes.
const (
	// short has one turn, and long has 10,000 messages besides.
	short, long = "short", "long"
	// busy has a run going.
	busy = "busy"
)

// fill stores n archived Slack threads, each a copy of a real one with five turns and ten messages. They
// are a minute apart, and end an hour ago. Their ids put some where a search by recency finds them last:
//
//	the oldest 10           are outside Slack, as old-N
//	the next 50             are in the channel CQUIET
//	the next 1%             are in CQUIETED, if n is 1,000 or more
//	the rest                take turns among n/1,000 channels from C0 on, or are all in C0
func (w *world) fill(n int) {
	thread := w.slack.Thread("CSOURCE")
	for turn := range 5 {
		w.turn(thread, turn+1)
	}
	w.call(http.MethodPost, "/api/threads/"+thread.ID()+"/archive", "")
	w.Archived(thread.ID())
	// The foreign keys hold by construction, and checking them would take most of the time.
	w.exec(fmt.Sprintf(`SET LOCAL session_replication_role = replica;
		CREATE TEMP TABLE source ON COMMIT DROP AS SELECT * FROM threads WHERE id = '%[1]s';
		INSERT INTO threads (id, created_at, active_at, slack, box_id, box_state, epoch, state)
		SELECT CASE WHEN i <= 10 THEN 'old-' || i ELSE 'T0HOME:' || channel || ':' || i END, at, at, i > 10, 'box-' || i, box_state, epoch,
			(jsonb_set(state::jsonb, '{box,id}', to_jsonb('box-' || i)) - CASE WHEN i <= 10 THEN 'slack' ELSE '' END
				|| jsonb_build_object('activeAt', at))::json
		FROM source, generate_series(1, %[2]d) i, LATERAL (SELECT now() - make_interval(mins => 60 + %[2]d - i) AS at,
			CASE WHEN i <= 60 THEN 'CQUIET' WHEN i <= 60 + %[2]d / 1000 * 10 THEN 'CQUIETED' ELSE 'C' || i %% greatest(%[2]d / 1000, 1) END AS channel) place ORDER BY i;
		CREATE TEMP TABLE copies ON COMMIT DROP AS SELECT key AS copy, active_at FROM threads WHERE key > (SELECT key FROM source);
		INSERT INTO turns SELECT copy, number, rev, ended_at, turn
		FROM copies, turns WHERE thread_key = (SELECT key FROM source) ORDER BY copy, number;
		INSERT INTO messages SELECT copy, seq, rev, kind, turn, text, key, dropped, detail, created_at
		FROM copies, messages WHERE thread_key = (SELECT key FROM source) ORDER BY copy, seq;
		INSERT INTO slack_posts SELECT copy, seq, part, copy || '.' || seq, digest, refused
		FROM copies, slack_posts WHERE thread_key = (SELECT key FROM source) ORDER BY copy, seq;
		INSERT INTO slack_events (key, queue, ts, urgent, due_at, received_at)
		SELECT 'event-' || copy, 'C0:' || copy, copy, false, now(), now() - interval '1 hour' FROM copies`, thread.ID(), n))
	require.GreaterOrEqual(w.b, w.number(`SELECT count(*) FROM messages`), int64(10*n))
	// In the other order, sark could plan a query between the two, for a large table with no statistics.
	w.exec(`ANALYZE`)
	w.exec(`VACUUM`)
	w.exec(`CHECKPOINT`)
}

// furnish makes the threads that operations share.
func (w *world) furnish() {
	w.Ask(short, quick)
	w.Ask(long, quick)
	w.Say(busy, endless)
	w.Running(busy)
	text := "## Result\n\n" + strings.Repeat("The **build** passes, and `go vet` has nothing to say. ", 5)
	require.NoError(w.b, w.store().InTx(w.b.Context(), func(ctx context.Context, tx *store.Tx) error {
		t, err := tx.LockByID(ctx, long)
		if err != nil {
			return err
		}
		for range 10_000 {
			t.Add(domain.Message{Kind: domain.AgentMessage, Text: text}, time.Now())
		}
		return tx.Save(ctx, t)
	}))
}

// store connects as sark does.
func (w *world) store() *store.Store {
	s, err := store.Open(w.b.Context(), w.Settings["DATABASE_URL"])
	require.NoError(w.b, err)
	w.b.Cleanup(s.Close)
	return s
}
