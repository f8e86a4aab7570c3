package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
)

// awaitReply posts a command for the shell agent, and returns when the stream shows its answer.
func awaitReply(b *testing.B, s *apptest.Sark, thread string) {
	b.Helper()
	for update, err := range s.Client.Follow(b.Context(), thread, s.Say(thread, "echo hello").Seq) {
		require.NoError(b, err)
		if update.Message != nil && update.Message.Kind == client.MessageKindAgent {
			return
		}
	}
	b.Fatal("the stream ended with no answer")
}

// BenchmarkReply times a message from its POST to its answer, in bubblewrap with the shell agent.
func BenchmarkReply(b *testing.B) {
	for name, thread := range map[string]func(int) string{
		"follow-up":  func(int) string { return "warm" },
		"new thread": func(i int) string { return fmt.Sprint("new-", i) },
	} {
		b.Run(name, func(b *testing.B) {
			s := apptest.Start(b, nil)
			s.Ask("warm", "true")
			for i := 0; b.Loop(); i++ {
				awaitReply(b, s, thread(i))
				b.StopTimer()
				s.Idle(thread(i))
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/1000/float64(b.N), "ms/reply")
		})
	}
}
