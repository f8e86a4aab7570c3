package store

import (
	"context"
	"time"

	"github.com/sark/sark/store/db"
)

// SignIn records a browser's sign-in, and forgets those that have expired.
func (s *Store) SignIn(ctx context.Context, digest []byte, until time.Time) error {
	return s.q.InsertSignIn(ctx, db.InsertSignInParams{Digest: digest, ExpiresAt: until})
}

// SignedIn reports whether a sign-in still holds.
func (s *Store) SignedIn(ctx context.Context, digest []byte) (bool, error) {
	return s.q.HasSignIn(ctx, digest)
}

// SignOut ends a sign-in on every replica.
func (s *Store) SignOut(ctx context.Context, digest []byte) error {
	return s.q.DeleteSignIn(ctx, digest)
}
