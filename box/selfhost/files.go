package selfhost

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/domain"
)

// attachmentsDir is under the agent's home, so that attachments do not litter a repository.
const attachmentsDir = "attachments"

// ReadFile implements box.Backend. It reads from the folders that the agent can write to.
func (b *Backend) ReadFile(ctx context.Context, id, name string, limit int64) ([]byte, error) {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		name = agent.HomeDir + "/" + rest
	} else if !path.IsAbs(name) {
		name = agent.WorkDir + "/" + name
	}
	var file *os.File
	if err := b.with(ctx, id, func(s *sandbox) (err error) {
		file, err = openInRoot(s.path(diskDir), name)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
			return domain.Errorf(domain.NotFound, "There is no such file under %s.", strings.Join(writableDirs, ", "))
		case errors.Is(err, fs.ErrPermission):
			return domain.Errorf(domain.Invalid, "That file is not readable.")
		default:
			return errNotRegular.Because(err)
		}
	}); err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()

	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, classify(err)
	case !info.Mode().IsRegular():
		return nil, errNotRegular
	case info.Size() > limit:
		return nil, domain.Errorf(domain.TooLarge, "The file has %d bytes, and the limit is %d.", info.Size(), limit)
	}
	// A file that changes meanwhile is read no further than it went.
	content := make([]byte, info.Size())
	n, err := file.ReadAt(content, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, classify(err)
	}
	return content[:n], nil
}

var errNotRegular = domain.Errorf(domain.Invalid, "That path is not a regular file.")

// WriteFile implements box.Backend.
func (b *Backend) WriteFile(ctx context.Context, id, name string, content []byte) (string, error) {
	if !fs.ValidPath(name) || name == "." || strings.ContainsRune(name, 0) {
		return "", domain.Errorf(domain.Invalid, "That is not a name for a file.")
	}
	name = path.Join(attachmentsDir, name)
	err := b.with(ctx, id, func(s *sandbox) error {
		if _, err := s.connect(ctx); err != nil {
			return err
		}
		err := s.writeInHome(name, content)
		if err != nil && !diskIsFull(err) {
			return domain.Errorf(domain.Invalid, "The sandbox has no place for a file of that name.").Because(err)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return path.Join(agent.HomeDir, name), nil
}

// writeInHome renames a new file into place, so it never opens a link or a FIFO that the agent left there.
func (s *sandbox) writeInHome(name string, content []byte) error {
	home, err := os.OpenRoot(s.path(diskDir, agent.HomeDir))
	if err != nil {
		return err
	}
	defer func() { _ = home.Close() }()
	uid, gid := s.b.config.Engine.Owner()
	if err := home.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if err := home.Lchown(dir, uid, gid); err != nil {
			return err
		}
	}
	draft := path.Join(attachmentsDir, ".saving-"+rand.Text())
	file, err := home.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Chown(uid, gid), file.Close()); err == nil {
		err = home.Rename(draft, name)
	}
	if err != nil {
		_ = home.Remove(draft)
	}
	return err
}
