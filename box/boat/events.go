package boat

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// An event is an entry in a list that Boat rewrites: entries change, and vanish in favour of others.
type event struct {
	ID, Type               string
	Timestamp              int64
	TaskID, ConversationID string
	Data                   json.RawMessage
}

// details are the data of prompt and response events.
type details struct {
	Prompt, Status, Error string

	Content   string
	Streaming bool `json:"is_streaming"`
	Reverted  bool `json:"is_reverted"`
	Tools     []struct {
		Use struct {
			ID, Name string
			Input    object
		}
		Result struct {
			// IsError is absent while the call is pending.
			IsError *bool `json:"is_error"`
		}
	}
}

func (e event) details() (d details) {
	_ = json.Unmarshal(e.Data, &d) // a field of an unexpected type is left empty, and the others are still read
	return d
}

func (b *Backend) events(ctx context.Context, id string, query url.Values, limit int, l lane) ([]event, pageInfo, error) {
	var reply struct {
		Events   []event
		PageInfo pageInfo
	}
	query.Set("limit", strconv.Itoa(limit))
	err := b.call(ctx, request{method: http.MethodGet, box: id, path: "/events", query: query, lane: l}, &reply)
	return reply.Events, reply.PageInfo, err
}

// Events returns a cursor on the last page too. When a cursor's event has vanished Boat starts again from
// the first, so what is older than the cursor is skipped here.
func (b *Backend) Events(ctx context.Context, id string, q box.EventQuery) (box.EventPage, error) {
	query := url.Values{"sort": {"asc"}}
	if len(q.Types) > 0 {
		query.Set("type", strings.Join(q.Types, ","))
	}
	var since int64
	if q.Cursor != "" {
		raw, err := base64.RawURLEncoding.DecodeString(q.Cursor)
		if err == nil {
			_, err = fmt.Sscanf(string(raw), "%d:", &since)
		}
		if err != nil {
			return box.EventPage{}, domain.Errorf(domain.Invalid, "That cursor did not come from a page of events.")
		}
		query.Set("cursor", q.Cursor)
	}
	page := box.EventPage{NextCursor: q.Cursor, HasMore: true}
	for page.HasMore && len(page.Events) == 0 {
		events, info, err := b.events(ctx, id, query, pageSize, ordinary)
		if err != nil {
			return box.EventPage{}, err
		}
		for _, e := range events {
			if e.Timestamp >= since {
				var data object
				_ = json.Unmarshal(e.Data, &data) // data that is no object is left out
				page.Events = append(page.Events, box.Event{ID: e.ID, Type: e.Type, At: time.UnixMilli(e.Timestamp), Run: e.TaskID, Data: data})
				page.NextCursor = base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d:%s", e.Timestamp, e.ID))
			}
		}
		page.HasMore = info.HasMore && info.NextCursor != query.Get("cursor")
		query.Set("cursor", info.NextCursor)
	}
	return page, nil
}
