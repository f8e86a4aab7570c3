package domain_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
)

func TestAnswerIsOwed(t *testing.T) {
	t.Parallel()
	post := func(text string, failed bool) domain.ToolCall {
		call := domain.NewToolCall("mcp__slack__"+domain.ToolPost, map[string]any{"text": text}, time.Time{})
		call.Failed = failed
		return call
	}
	bash, react := domain.ToolCall{Tool: "Bash"}, domain.ToolCall{Tool: domain.ToolReact}
	for name, c := range map[string]struct {
		calls  []domain.ToolCall
		stored string
		owed   bool
	}{
		"said nothing":                    {[]domain.ToolCall{bash}, "", true},
		"worked after its post":           {[]domain.ToolCall{post("On it", false), bash}, "On it", true},
		"posted last":                     {[]domain.ToolCall{bash, post("Fixed", false)}, "Fixed", false},
		"posted, then reacted":            {[]domain.ToolCall{post("Fixed", false), react}, "Fixed", false},
		"its last post really failed":     {[]domain.ToolCall{post("On it", false), post("Fixed", true)}, "On it", true},
		"its last post only seemed to":    {[]domain.ToolCall{bash, post("Fixed", true)}, "Fixed", false},
		"posted this very text, and more": {[]domain.ToolCall{post("42 ", false), bash}, "42 ", false},
		"posted, and the log lags":        {nil, "Fixed", false},
	} {
		lastSaid := ""
		if c.stored != "" {
			lastSaid = domain.Digest(c.stored)
		}
		require.Equal(t, c.owed, domain.AnswerIsOwed("42", c.calls, lastSaid), name)
	}
}

func TestPlanSlots(t *testing.T) {
	t.Parallel()
	busy := func(key int64, owner string) domain.Holder { return domain.Holder{Key: key, Owner: owner} }
	idle := func(key int64, owner string) domain.Holder {
		return domain.Holder{Key: key, Owner: owner, IdleSince: time.Unix(key, 0)}
	}
	for name, c := range map[string]struct {
		holders []domain.Holder
		owners  []string
		want    domain.SlotPlan
	}{
		"oldest first":            {[]domain.Holder{busy(1, ""), busy(2, "")}, []string{"", ""}, domain.SlotPlan{Admit: []int64{10}, Blocked: []int64{11}}},
		"longest idle goes":       {[]domain.Holder{idle(3, ""), busy(1, ""), idle(2, "")}, []string{""}, domain.SlotPlan{Evict: []int64{2}}},
		"one is leaving anyway":   {[]domain.Holder{idle(1, ""), {Key: 2, Leaving: true}, busy(3, "")}, []string{""}, domain.SlotPlan{}},
		"own box goes at own cap": {[]domain.Holder{idle(1, "b"), busy(2, "a"), idle(3, "a")}, []string{"a"}, domain.SlotPlan{Evict: []int64{3}}},
		"own cap holds up nobody": {[]domain.Holder{busy(1, "a"), busy(2, "a")}, []string{"a", "b"}, domain.SlotPlan{Admit: []int64{11}, Blocked: []int64{10}}},
		"admissions count":        {nil, []string{"a", "a", "a", ""}, domain.SlotPlan{Admit: []int64{10, 11, 13}, Blocked: []int64{12}}},
	} {
		var waiters []domain.Waiter
		for i, owner := range c.owners {
			waiters = append(waiters, domain.Waiter{Key: int64(10 + i), Owner: owner})
		}
		require.Equal(t, c.want, domain.PlanSlots(c.holders, waiters, domain.Caps{Total: 3, PerUser: 2}), name)
	}
}

func TestToolCallsAreLimitedForEachMinute(t *testing.T) {
	t.Parallel()
	thread, now := &domain.Thread{}, time.Unix(1e9, 0)
	for range policy.ToolCallsPerMinute {
		require.NoError(t, thread.SpendToolCall(policy, now))
	}
	require.Equal(t, domain.TooMany, domain.CodeOf(thread.SpendToolCall(policy, now)))
	now = now.Add(time.Minute / 120)
	require.NoError(t, thread.SpendToolCall(policy, now))
	require.Error(t, thread.SpendToolCall(policy, now))
}

func TestUploadsHaveAQuota(t *testing.T) {
	t.Parallel()
	thread := &domain.Thread{}
	upload := func(size int64) error {
		_, err := thread.Say("", domain.MessageDetail{File: &domain.File{Name: "f", Size: size}}, time.Time{})
		return err
	}
	require.NoError(t, upload(domain.MaxThreadUploadBytes-1))
	require.Equal(t, domain.TooLarge, domain.CodeOf(upload(2)))
	require.NoError(t, upload(1))
}

func TestFileName(t *testing.T) {
	t.Parallel()
	for given, want := range map[string]string{
		"report (1).pdf": "report (1).pdf", "../../etc/passwd": "passwd", `C:\Users\x\a.txt`: "a.txt", "..": "file", "/": "file", "": "file",
		"a\r\nb\u202e.txt": "ab.txt", strings.Repeat("é", 200) + "x.png": strings.Repeat("é", 97) + "x.png",
	} {
		require.Equal(t, want, domain.FileName(given), given)
	}
}

func TestAnOutageUsesUpNoneOfAFaultsTries(t *testing.T) {
	t.Parallel()
	outage := domain.Errorf(domain.Unavailable, "Down.")
	for fault, tries := range map[*domain.Error]int{
		domain.Errorf(domain.Permanent, "No."): 1, outage.AtMost(3, "Broken."): 3, domain.Classify(io.EOF): 7,
	} {
		var thread domain.Thread
		for try := 1; try <= tries; try++ {
			for range 20 {
				require.True(t, thread.Backoff(domain.StepLane, outage, time.Now()))
			}
			require.Equal(t, try < tries, thread.Backoff(domain.StepLane, fault, time.Now()), "%v, try %d", fault, try)
		}
		require.Zero(t, thread.Lanes[domain.StepLane].Retry)
	}
}
