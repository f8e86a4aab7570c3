package httpapi

import (
	"fmt"
	"time"

	"github.com/sark/sark/domain"
)

// moreAfter describes a page that ends with this thread, and is not the last.
func moreAfter(t *domain.Thread) PageInfo {
	return PageInfo{HasMore: true, NextCursor: new(fmt.Sprintf("%d-%d", t.ActiveAt.UnixMicro(), t.Key))}
}

// readCursor returns the ActiveAt and Key of that thread, or zeros for no cursor.
func readCursor(cursor string) (activeAt time.Time, key int64, err error) {
	if cursor == "" {
		return time.Time{}, 0, nil
	}
	var micros int64
	_, err = fmt.Sscanf(cursor, "%d-%d", &micros, &key)
	if activeAt = time.UnixMicro(micros); err != nil || micros < 0 || activeAt.Year() > 9999 {
		return time.Time{}, 0, domain.Errorf(domain.Invalid, "The cursor is not one that this route returned.")
	}
	return activeAt, key, nil
}
