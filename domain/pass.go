package domain

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// PassLife is how long a pass works.
const PassLife = time.Hour

// ErrPassVoid does not say why, so that a link tells nothing of a thread that it no longer shows.
var ErrPassVoid = Errorf(NotFound, "This link has expired, or is not valid. Press Watch again for a new one.")

// A Pass lets whoever holds it read one thread's page, for a while.
type Pass struct {
	// Thread is the thread's Key. Born, its CreatedAt, tells it from one with that Key in a database made anew.
	Thread, Born int64
	// Expires is in seconds since 1970.
	Expires int64
}

// passPurpose keeps a pass's signature from ever being a thread token's.
const passPurpose = "pass to a sark thread's page: "

// SignPass returns a pass to t.
func (s Signer) SignPass(t *Thread, now time.Time) string {
	raw, _ := binary.Append(nil, binary.BigEndian, Pass{t.Key, t.CreatedAt.UnixMicro(), now.Add(PassLife).Unix()})
	return tokenEncoding.EncodeToString(append(raw, s.mac([]byte(passPurpose+string(raw)))...))
}

// VerifyPass reads a pass that s signed and that has not expired. The caller checks Admits.
func (s Signer) VerifyPass(signed string, now time.Time) (pass Pass, err error) {
	raw, err := tokenEncoding.DecodeString(signed)
	size := binary.Size(pass)
	if err != nil || len(raw) != size+sha256.Size || !hmac.Equal(raw[size:], s.mac([]byte(passPurpose+string(raw[:size])))) {
		return Pass{}, ErrPassVoid
	}
	if _, err := binary.Decode(raw, binary.BigEndian, &pass); err != nil || now.Unix() >= pass.Expires {
		return Pass{}, ErrPassVoid
	}
	return pass, nil
}

// Admits reports whether the pass is for t, and t is still there.
func (p Pass) Admits(t *Thread) bool {
	return !t.Deleted && t.Key == p.Thread && t.CreatedAt.UnixMicro() == p.Born
}
