package selfhost_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

func TestLargeBinariesArriveIntact(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	content := make([]byte, 20<<20)
	_, _ = rand.Read(content)
	sum := fmt.Sprintf("%x", sha256.Sum256(content))
	path, err := l.WriteFile(l.ctx, id, "7/data.bin", content)
	require.NoError(t, err)
	require.Contains(t, l.sh(id, "sha256sum "+path+" && : >>"+path+" && mv "+path+" /tmp/out.bin"), sum)
	require.Equal(t, sum, fmt.Sprintf("%x", sha256.Sum256([]byte(l.read(id, "/tmp/out.bin")))))
}

func TestReadFileStaysInTheBox(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	outside := filepath.Join(t.TempDir(), "outside")
	require.NoError(t, os.WriteFile(outside, []byte("canary"), 0o644))
	l.sh(id, `echo inside >~/real; ln -s /home/agent/real absolute; ln -s ../home/agent/real relative
		ln -s `+outside+` host; ln -s ../../token up; ln -s / root; ln -s loop loop; mkfifo fifo; truncate -s 1T huge`)

	for _, path := range []string{"absolute", "relative", "~/real", "root/home/agent/real", "/../../home/agent/real"} {
		require.Equal(t, "inside\n", l.read(id, path), path)
	}
	for path, code := range map[string]domain.Code{
		"host": domain.NotFound, "up": domain.NotFound, "../../token": domain.NotFound, outside: domain.NotFound,
		"root" + outside: domain.NotFound, "/proc/self/environ": domain.NotFound, "absolute/x": domain.NotFound,
		"fifo": domain.Invalid, "loop": domain.Invalid, "": domain.Invalid, "a\x00b": domain.Invalid, "huge": domain.TooLarge,
	} {
		_, err := l.ReadFile(l.ctx, id, path, 1<<20)
		require.Equal(t, code, domain.CodeOf(err), path)
	}
	for _, id := range []string{"", "..", "../boxes/" + id} {
		_, err := l.ReadFile(l.ctx, id, "absolute", 100)
		require.ErrorIs(t, err, box.ErrGone)
	}
}

func TestWriteFileStaysInTheBox(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	outside := t.TempDir()
	l.sh(id, `mkdir ~/attachments; cd ~/attachments; mkfifo fifo pipe
		ln -s `+outside+` host; ln -s ../../../.. up; ln -s `+outside+`/file link`)

	for _, name := range []string{"host/file", "up/file", "pipe/file", "../file", "/file", "", "a\x00b"} {
		_, err := l.WriteFile(l.ctx, id, name, []byte("new"))
		require.Equal(t, domain.Invalid, domain.CodeOf(err), name)
	}
	for _, name := range []string{"fifo", "link"} {
		path, err := l.WriteFile(l.ctx, id, name, []byte("new"))
		require.NoError(t, err)
		require.Equal(t, "new", l.sh(id, "test -f "+path+" && cat "+path))
	}
	entries, err := os.ReadDir(outside)
	require.NoError(t, err)
	require.Empty(t, entries)
	require.NoFileExists(t, l.hostPath(id, "../file"))
}

func TestForkCopiesFaithfully(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	parent := l.newBox()
	l.sh(parent, `set -e; mkdir -p a/b/c locked/in readonly; echo text >a/b/c/file; echo secret >locked/in/file; echo x >readonly/file
		echo run >script; chmod 4751 script; echo hidden >closed; ln closed closed2; chmod 0 closed; ln a/b/c/file second; : >$'odd\n\xff'
		ln -s /etc host; ln -s nowhere dangling; mkfifo -m 640 fifo; echo home >~/.profile; echo scratch >/tmp/scratch
		truncate -s 10G sparse; echo middle >>sparse; truncate -s 20G sparse
		perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Local => "socket", Listen => 1) or die'
		(for i in $(seq 30); do d=$(printf %0200d $i); mkdir $d; cd -P $d; done; echo deep >file)
		touch -h -d '2001-02-03 04:05:06.789' a/b a/b/c/file dangling fifo; chmod 0 locked/in locked; chmod 555 readonly`)
	const describe = `find . ~ ! -type s -printf '%y %m %u %n %T@ %l %f' \( -type f -printf ' %s' -o -true \) -printf '\n' 2>&- | sort`
	want := l.sh(parent, describe)
	require.Contains(t, want, "d 0 agent")
	require.NoError(t, l.Archive(l.ctx, parent))

	child := l.fork(parent)
	require.Equal(t, want, l.sh(child, describe))
	require.Equal(t, "secret\nhidden\ntext\ndeep\nmiddle\nsmall", l.sh(child, `chmod -R u+rx locked closed; cat locked/in/file closed second
		find 0* -name file -execdir cat {} +; dd if=sparse bs=1 skip=10G count=7 status=none; test $(stat -c %b sparse) -lt 1000 && echo small; ls /tmp`))
	l.cycle(parent)
	require.Equal(t, want, l.sh(parent, describe), "the source is as it was")

	require.NoError(t, l.Delete(l.ctx, parent))
	l.requireNoScratch()
}

func (l *lab) requireNoScratch() {
	l.t.Helper()
	entries, err := os.ReadDir(filepath.Join(l.config.DataDir, "scratch"))
	require.NoError(l.t, err)
	require.Empty(l.t, entries)
}

func (l *lab) hasSpare() bool {
	entries, _ := os.ReadDir(filepath.Join(l.config.DataDir, "scratch"))
	return len(entries) > 0
}

func TestTemplate(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	template := l.newBox()
	l.sh(template, "echo prepared >file")
	l.config.Template = template
	create := func() error {
		_, err := l.restart().Create(l.ctx, box.Spec{Key: rand.Text()})
		return err
	}
	templateIsOK := func() bool {
		findings := l.Check(l.ctx)
		require.Equal(t, "template", findings[len(findings)-1].Subject)
		return findings[len(findings)-1].OK
	}
	require.Equal(t, domain.Unavailable, domain.CodeOf(create()), "it is not archived")
	require.False(t, templateIsOK())

	require.NoError(t, l.Archive(l.ctx, template))
	require.True(t, templateIsOK())
	require.Equal(t, "prepared", l.sh(l.newBox(), "cat file; echo changed >file"))
	require.Equal(t, "prepared", l.sh(l.newBox(), "cat file"))

	// No copy that was made ahead of need outlasts a change to the template.
	l.until(l.hasSpare)
	l.cycle(template)
	l.sh(template, "echo newer >file")
	require.NoError(t, l.Archive(l.ctx, template))
	require.Equal(t, "newer", l.sh(l.newBox(), "cat file"))

	require.NoError(t, l.Delete(l.ctx, template))
	l.requireNoScratch()
	require.False(t, templateIsOK())
	err := create()
	require.Equal(t, domain.Permanent, domain.CodeOf(err))
	require.ErrorContains(t, err, "TEMPLATE_BOX_ID")
	require.NotErrorIs(t, err, box.ErrGone)
	l.requireNoScratch()
}
