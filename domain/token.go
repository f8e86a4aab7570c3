package domain

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"time"
)

// TokenLife is how long a thread token works. A box gets a fresh one at half of it.
const TokenLife = 12 * time.Hour

const (
	tokenPrefix = "sark_"
	claimsSize  = 3 * 8
	// tokenSkew allows for a replica whose clock is ahead of this one's.
	tokenSkew = 5 * time.Minute
)

var tokenEncoding = base64.RawURLEncoding.Strict()

// Errors for a token that does not work.
var (
	ErrTokenForged  = Errorf(Unauthorized, "This is not a token that sark issued.")
	ErrTokenExpired = Errorf(Unauthorized, "This token has expired.")
	ErrTokenRetired = Errorf(Unauthorized, "This token's sandbox no longer serves the thread.")
)

// Claims are what a thread token says: which thread, in which epoch, since when.
type Claims struct {
	Thread, Epoch int64
	IssuedAt      time.Time
}

// A Signer makes and checks thread tokens with its secret.
type Signer []byte

// Sign returns the token for c.
func (s Signer) Sign(c Claims) string {
	raw, _ := binary.Append(nil, binary.BigEndian, [3]int64{c.Thread, c.Epoch, c.IssuedAt.Unix()})
	return tokenPrefix + tokenEncoding.EncodeToString(append(raw, s.mac(raw)...))
}

// Verify returns the claims of a token that s signed and that has not expired. The caller checks the epoch.
func (s Signer) Verify(token string, now time.Time) (Claims, error) {
	encoded, prefixed := strings.CutPrefix(token, tokenPrefix)
	if !prefixed || len(encoded) != tokenEncoding.EncodedLen(claimsSize+sha256.Size) {
		return Claims{}, ErrTokenForged
	}
	raw, err := tokenEncoding.DecodeString(encoded)
	if err != nil || len(raw) < claimsSize || !hmac.Equal(raw[claimsSize:], s.mac(raw[:claimsSize])) {
		return Claims{}, ErrTokenForged
	}
	fields := make([]int64, 3)
	if _, err := binary.Decode(raw, binary.BigEndian, fields); err != nil {
		return Claims{}, ErrTokenForged
	}
	c := Claims{Thread: fields[0], Epoch: fields[1], IssuedAt: time.Unix(fields[2], 0)}
	if age := now.Sub(c.IssuedAt); age >= TokenLife || age < -tokenSkew {
		return Claims{}, ErrTokenExpired
	}
	return c, nil
}

// Registrar identifies the secret together with whatever else a registration depends on, and gives
// away neither.
func (s Signer) Registrar(settings string) string {
	return tokenEncoding.EncodeToString(s.mac([]byte("registrar of a sark box: " + settings))[:9])
}

func (s Signer) mac(data []byte) []byte {
	h := hmac.New(sha256.New, s)
	h.Write(data)
	return h.Sum(nil)
}

// Honours reports whether a verified token may still act for t.
func (t *Thread) Honours(c Claims) bool { return !t.Deleted && t.Epoch == c.Epoch }
