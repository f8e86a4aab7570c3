package selfhost

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/sark/sark/box"
)

// ArchivedBefore lists the boxes that have lain archived since before the cutoff. Starting and archiving a
// box both change its folder, so the folder's time tells.
func (b *Backend) ArchivedBefore(ctx context.Context, cutoff time.Time) (listings []box.Listing, err error) {
	entries, err := os.ReadDir(b.path("boxes"))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		id := entry.Name()
		if _, err := os.Stat(b.path("boxes", id, bootFile)); !errors.Is(err, fs.ErrNotExist) || !validID.MatchString(id) {
			continue
		}
		if folder, err := entry.Info(); err != nil || !folder.ModTime().Before(cutoff) {
			continue
		}
		var spec savedSpec
		if content, err := os.ReadFile(b.path("boxes", id, specFile)); err == nil && json.Unmarshal(content, &spec) == nil {
			listings = append(listings, box.Listing{ID: id, Key: spec.Key})
		}
	}
	return listings, nil
}
