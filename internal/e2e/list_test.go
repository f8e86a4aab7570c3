package e2e

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/jobs"
)

// A list is found in one of several ways, by how many threads match. Each must give what a plain filter would.
func TestListsAndPruningPageThroughEveryKindOfThread(t *testing.T) {
	t.Parallel()
	const copies = 1200
	s := apptest.Start(t, nil)
	seedOldThreads(t, s, copies)
	highest := "copy-7" + strings.Repeat(string(utf8.MaxRune), (domain.MaxThreadIDBytes-6)/utf8.UTFMax)
	// Times run against the keys, and three threads share each.
	execSQL(t, s, `UPDATE threads SET id = CASE WHEN id = 'copy-7' THEN $1 ELSE id END, slack = key % 3 = 0, deleted = key % 5 = 0,
		active_at = active_at - key / 3 * interval '1 s',
		state = (state::jsonb || jsonb_build_object('activeAt', active_at - key / 3 * interval '1 s'))::json`, highest)
	var all []*domain.Thread
	for group := int64(0); group <= copies/3; group++ {
		for key := min(group*3+2, copies+1); key >= max(group*3, 1); key-- {
			thread, err := s.App.Service.Store.Thread(t.Context(), key)
			require.NoError(t, err)
			all = append(all, thread)
		}
	}

	for _, prefix := range []string{"", "copy-", "copy-7", "copy-2", "none"} {
		for _, slack := range []*bool{nil, new(true), new(false)} {
			var want, got []string
			for _, thread := range all {
				if !thread.Deleted && strings.HasPrefix(thread.ID, prefix) && (slack == nil || *slack == (thread.Key%3 == 0)) {
					want = append(want, thread.ID)
				}
			}
			for filter := (jobs.ThreadFilter{Prefix: prefix, Slack: slack, Phase: domain.Idle, Limit: 70}); ; {
				page, err := s.App.Service.Threads(t.Context(), filter)
				require.NoError(t, err)
				if len(page) == 0 {
					break
				}
				for _, thread := range page {
					got, filter.BeforeAt, filter.BeforeKey = append(got, thread.ID), thread.ActiveAt, thread.Key
				}
			}
			require.Equal(t, want, got, "prefix %q", prefix)
		}
	}

	pruned, _, _ := pruneAll(t, s, true)
	require.Len(t, pruned, len(all))
	for i, id := range pruned {
		require.Equal(t, all[len(all)-1-i].ID, id)
	}
}

func TestAPlanMadeOnATinyTableUsesItsIndex(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	seedOldThreads(t, s, 9)
	execSQL(t, s, "ANALYZE threads")
	var plan string
	require.NoError(t, s.App.Service.Store.Pool().QueryRow(t.Context(), "EXPLAIN SELECT state FROM threads WHERE key = 1").Scan(&plan))
	require.Contains(t, plan, "threads_pkey")
}
