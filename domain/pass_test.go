package domain_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
)

func TestAPassAdmitsToOneThreadForAnHour(t *testing.T) {
	now, signer := time.Unix(1_800_000_000, 0), domain.Signer("one secret")
	signed := signer.SignPass(&domain.Thread{Key: 7, CreatedAt: now}, now)
	pass, err := signer.VerifyPass(signed, now.Add(time.Hour-time.Second))
	require.NoError(t, err)
	require.True(t, pass.Admits(&domain.Thread{Key: 7, CreatedAt: now}))
	for _, other := range []*domain.Thread{{Key: 8, CreatedAt: now}, {Key: 7, CreatedAt: now.Add(time.Microsecond)}, {Key: 7, CreatedAt: now, Deleted: true}} {
		require.False(t, pass.Admits(other))
	}

	_, err = signer.VerifyPass(signed, now.Add(time.Hour))
	require.ErrorIs(t, err, domain.ErrPassVoid)
	_, err = domain.Signer("another secret").VerifyPass(signed, now)
	require.ErrorIs(t, err, domain.ErrPassVoid)
	for i := range signed {
		changed := []byte(signed)
		changed[i] ^= 1
		_, err = signer.VerifyPass(string(changed), now)
		require.ErrorIs(t, err, domain.ErrPassVoid)
	}

	_, err = signer.Verify("sark_"+signed, now)
	require.ErrorIs(t, err, domain.ErrTokenForged, "a pass is no thread token")
	_, err = signer.VerifyPass(signer.Sign(domain.Claims{Thread: 7, IssuedAt: now.Add(time.Minute)})[len("sark_"):], now)
	require.ErrorIs(t, err, domain.ErrPassVoid, "nor the other way round")
}
