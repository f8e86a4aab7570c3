package boattest

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

type reply struct {
	status     int
	body       object
	retryAfter int
	raw        []byte
}

func succeed(status int, kind string, body object) reply {
	body["ok"], body["type"] = true, kind
	return reply{status: status, body: body}
}

// refuse with no code is the bare form that a 5xx can take, where "error" is a string.
func refuse(status int, code string) reply {
	if code == "" {
		return reply{status: status, body: object{"error": http.StatusText(status), "message": "upstream detail"}}
	}
	return reply{status: status, body: object{
		"ok": false, "type": "sandbox.error", "status": status, "code": code, "message": "upstream detail", "requestId": "req_0",
		"error": object{"code": code, "message": "upstream detail", "status": status, "details": object{"error": code}},
	}}
}

// wait puts the delay in the details, and for a 429 in Retry-After too.
func (r reply) wait(d time.Duration) reply {
	seconds := int(math.Ceil(d.Seconds()))
	if inner, ok := r.body["error"].(object); ok && seconds > 0 {
		inner["details"].(object)["retryAfterSeconds"] = seconds
	}
	if r.status == http.StatusTooManyRequests {
		r.retryAfter = seconds
	}
	return r
}

// encoded freezes the body, which may share memory with the server's state.
func (r reply) encoded() reply {
	if r.raw == nil {
		var err error
		if r.raw, err = json.Marshal(r.body); err != nil {
			panic(err)
		}
	}
	return r
}

func (r reply) write(w http.ResponseWriter) {
	if r.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(r.retryAfter))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_, _ = w.Write(r.raw)
}

// paginate takes items oldest first. It pages newest first unless told otherwise, and silently starts
// from the top when the cursor names nothing.
func paginate[T any](items []T, query url.Values, key func(T) string) ([]T, object) {
	if query.Get("sort") != "asc" {
		slices.Reverse(items)
	}
	if last, _ := base64.RawURLEncoding.DecodeString(query.Get("cursor")); len(last) > 0 {
		items = items[slices.IndexFunc(items, func(item T) bool { return key(item) == string(last) })+1:]
	}
	limit, _ := strconv.Atoi(query.Get("limit"))
	if limit = min(limit, 200); limit < 1 {
		limit = 100
	}
	if len(items) <= limit {
		return items, object{"limit": limit, "hasMore": false, "nextCursor": nil}
	}
	return items[:limit], object{"limit": limit, "hasMore": true, "nextCursor": base64.RawURLEncoding.EncodeToString([]byte(key(items[limit-1])))}
}
