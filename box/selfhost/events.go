package selfhost

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/domain"
)

// A page ends at whichever of these it reaches first.
const (
	pageEvents    = 200
	pageTextBytes = 1 << 20
)

// Events implements box.Backend. A cursor is an offset in the log, so the last one also finds later events.
func (b *Backend) Events(_ context.Context, id string, query box.EventQuery) (box.EventPage, error) {
	if _, err := os.Stat(b.path("boxes", id)); err != nil || !validID.MatchString(id) {
		return box.EventPage{}, box.ErrGone
	}
	offset, err := strconv.ParseUint(query.Cursor, 10, 40)
	if err != nil && query.Cursor != "" {
		return box.EventPage{}, domain.Errorf(domain.Invalid, "The cursor is not one that this box gave.")
	}
	page, size := box.EventPage{NextCursor: query.Cursor}, 0
	err = scanEvents(b.path("boxes", id, eventsFile), int64(offset), func(event agent.Event, end int64) bool {
		if event.Type != agent.EventReceipt && (len(query.Types) == 0 || slices.Contains(query.Types, event.Type)) {
			if page.HasMore = len(page.Events) == pageEvents || size > pageTextBytes; page.HasMore {
				return false
			}
			page.Events, size = append(page.Events, publish(event)), size+len(event.Text)
		}
		page.NextCursor = strconv.FormatInt(end, 10)
		return true
	})
	return page, classify(err)
}

func publish(event agent.Event) box.Event {
	var data map[string]any
	content, _ := json.Marshal(event)
	_ = json.Unmarshal(content, &data)
	for _, field := range []string{"run", "seq", "type", "at", "account"} {
		delete(data, field)
	}
	return box.Event{ID: fmt.Sprint(event.Run, "-", event.Seq), Type: event.Type, At: event.At, Run: event.Run, Data: data}
}
