package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
)

// inBox is the host's path for a file in a self-hosted box's work folder. Tests use such files to hold a
// command at a known point.
func inBox(s *apptest.Sark, box, name string) string {
	return filepath.Join(s.Settings["SARK_DATA_DIR"], "boxes", box, "disk", "work", name)
}

func touchInBox(t *testing.T, s *apptest.Sark, box, name string) {
	t.Helper()
	require.NoError(t, os.WriteFile(inBox(s, box, name), nil, 0o600))
}

func awaitInBox(t *testing.T, s *apptest.Sark, box, name string) {
	t.Helper()
	s.Await(name+" to be written", func() bool {
		_, err := os.Stat(inBox(s, box, name))
		return err == nil
	})
}
