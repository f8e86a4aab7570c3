package domain_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
)

var (
	signer = domain.Signer("0123456789abcdef0123456789abcdef")
	issued = domain.Claims{Thread: 7, Epoch: 1 << 60, IssuedAt: time.Unix(1_800_000_000, 0)}
)

func TestTokenWorksForTwelveHours(t *testing.T) {
	t.Parallel()
	token := signer.Sign(issued)
	for age, want := range map[time.Duration]error{
		0: nil, -time.Minute: nil, 12*time.Hour - time.Second: nil, 12 * time.Hour: domain.ErrTokenExpired, -time.Hour: domain.ErrTokenExpired,
	} {
		claims, err := signer.Verify(token, issued.IssuedAt.Add(age))
		require.ErrorIs(t, err, want, age)
		require.True(t, err != nil || claims == issued)
	}
	_, err := domain.Signer("another secret").Verify(token, issued.IssuedAt)
	require.ErrorIs(t, err, domain.ErrTokenForged)
	require.Equal(t, "key=[redacted].", domain.NewRedactor(nil).Text("key="+token+"."))
}

func FuzzVerifyToken(f *testing.F) {
	token := signer.Sign(issued)
	for i := range token {
		f.Add(token[:i] + string(token[i]^1) + token[i+1:])
	}
	f.Add(token + "\n")
	f.Add(token[:10] + "\n\r\n\r" + token[14:])
	f.Fuzz(func(t *testing.T, given string) {
		_, err := signer.Verify(given, issued.IssuedAt)
		require.Equal(t, given == token, err == nil)
	})
}

func TestBoxIsRegisteredAfreshAtHalfLifeOrWithANewSecret(t *testing.T) {
	t.Parallel()
	now := issued.IssuedAt
	thread := &domain.Thread{State: domain.NewState(now)}
	thread.BoxStarted("box")
	thread.BoxRegistered(domain.Registration{Epoch: thread.Epoch, Registrar: policy.Registrar, IssuedAt: now})
	_, err := thread.Accept(domain.Message{Text: "hi"}, "", now)
	require.NoError(t, err)
	thread.OpenTurn(now)

	next := func(p domain.Policy, age time.Duration) domain.Action {
		return domain.Next(thread, domain.StepLane, p, now.Add(age)).Action
	}
	require.Equal(t, domain.DoDrain, next(policy, 6*time.Hour-time.Second))
	require.Equal(t, domain.DoRegister, next(policy, 6*time.Hour))
	require.Equal(t, domain.DoRegister, next(domain.Policy{Registrar: "other"}, 0))
}
