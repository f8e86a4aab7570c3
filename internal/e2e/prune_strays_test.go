package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/apptest"
)

func TestPruneDestroysOldBoxesOfNoThreadOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, nil)
	folders := map[string]string{}
	for _, name := range []string{"stray", "recent", "owned", "template"} {
		folders[name] = filepath.Join(s.Settings["SARK_DATA_DIR"], "boxes", askAndArchive(s, name, "echo kept >file"))
		if name != "recent" {
			require.NoError(t, os.Chtimes(folders[name], time.Time{}, time.Now().AddDate(-1, 0, 0)))
		}
	}
	execSQL(t, s, "DELETE FROM threads WHERE id <> 'owned'")
	s.Settings["TEMPLATE_BOX_ID"] = filepath.Base(folders["template"])
	s.Restart()
	sark := besideSark(t, s)

	require.Equal(t, "Destroyed 0 threads and 0 sandboxes. Kept 1 old sandbox that no thread has: see --strays.\n", sark("prune", "--older-than", "30d"))
	line := filepath.Base(folders["stray"]) + " (a sandbox of no thread)\n"
	require.Equal(t, line+"Would destroy 0 threads and 1 sandbox.\n", sark("prune", "--older-than", "30d", "--strays", "--dry-run"))
	require.DirExists(t, folders["stray"])
	require.Equal(t, line+"Destroyed 0 threads and 1 sandbox.\n", sark("prune", "--older-than", "30d", "--strays"))
	for name, folder := range folders {
		_, err := os.Stat(folder)
		require.Equal(t, name == "stray", os.IsNotExist(err), name)
	}
	require.Equal(t, fenced("kept"), s.Ask("owned", "cat file"))
}
