package domain_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
)

func TestDoubtIsRenewedOnlyIfAPostMayHaveGone(t *testing.T) {
	t.Parallel()
	thread, first := &domain.Thread{}, time.Now()
	thread.Doubt(domain.DeliverLane, first)
	thread.Doubt(domain.DeliverLane, first.Add(domain.PostLag/2))
	require.Equal(t, first, thread.Outbox.DoubtAt)
	thread.Doubt(domain.DeliverLane, first.Add(domain.PostLag))
	require.Equal(t, first.Add(domain.PostLag), thread.Outbox.DoubtAt)
	require.Zero(t, thread.Status.DoubtAt)
}
