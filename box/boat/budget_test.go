package boat

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAReplicasDeathStopsNoPolls(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		replicas := 3
		b := newBudget(8000, func() int { return replicas })
		atOnce := func(l lane) (n int) {
			for b.take(l) == 0 {
				n++
			}
			return n
		}
		for range 100 {
			require.Zero(t, b.take(ordinary))
		}
		replicas = 2
		require.Equal(t, 33, atOnce(background), "what was left above half of a third's 266")

		time.Sleep(time.Minute)
		require.Equal(t, 200, atOnce(background), "half of a half's 400")
		require.Equal(t, 200, atOnce(urgent))
	})
}
