package selfhost

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

var (
	errNoTemplate   = domain.Errorf(domain.Permanent, "The template is missing. sark's operator must set TEMPLATE_BOX_ID, or the profile's template, to an archived box's id.")
	errSourceActive = domain.Errorf(domain.Unavailable, "The box to copy is running, and must be archived first.")
)

// draft returns a folder in scratch for a new box, with the files of the box from or of the template.
func (b *Backend) draft(ctx context.Context, from string, profile domain.Profile) (dir string, err error) {
	switch err = b.checkSpace(); {
	case err != nil:
	case from != "":
		err = b.withArchived(ctx, from, func(source *sandbox) (err error) {
			dir, err = source.copy(ctx)
			return err
		})
	case profile.Built():
		dir, err = b.templates[profile.Name].draft(ctx)
	case profile.Template != "":
		err = b.withTemplate(ctx, profile.Template, func(template *sandbox) (err error) {
			if dir, template.spare = template.spare, ""; dir == "" {
				dir, err = template.copy(ctx)
			}
			return err
		})
	default:
		dir = b.path("scratch", rand.Text())
		err = layOut(dir)
	}
	return dir, err
}

// withArchived holds a box that is archived, so that nothing can resume it meanwhile.
func (b *Backend) withArchived(ctx context.Context, id string, do func(*sandbox) error) error {
	return b.with(ctx, id, func(s *sandbox) error {
		if active, err := s.running(ctx); err != nil {
			return err
		} else if active {
			return errSourceActive
		}
		return do(s)
	})
}

func (b *Backend) withTemplate(ctx context.Context, id string, do func(*sandbox) error) error {
	err := b.withArchived(ctx, id, do)
	if errors.Is(err, box.ErrGone) {
		return errNoTemplate
	}
	return err
}

// copy returns a new box's folder, in scratch, that holds this box's files. They are on the disk by then:
// after a power cut, files that were only in memory would be there, and empty.
func (s *sandbox) copy(ctx context.Context) (string, error) {
	dir := s.b.path("scratch", rand.Text())
	uid, gid := s.b.config.Engine.Owner()
	err := layOut(dir)
	if err == nil && s.holdsCode() {
		err = markCode(dir)
	}
	for _, kept := range keptDirs {
		if err == nil {
			err = copyTree(ctx, s.path(diskDir, kept), filepath.Join(dir, diskDir, kept), uid, gid)
		}
	}
	if err == nil {
		err = syncDisk(dir)
	}
	if err != nil {
		s.b.discard(dir)
		return "", err
	}
	return dir, nil
}

// restock copies the template ahead of need, so that the next box starts at once whatever its size.
// If this fails, the next Create tries for itself and reports why.
func (b *Backend) restock(id string) {
	_ = b.withTemplate(b.ctx, id, func(template *sandbox) (err error) {
		if template.spare == "" && b.checkSpace() == nil {
			template.spare, err = template.copy(b.ctx)
		}
		return err
	})
}

// dropSpare is for a box whose files are about to change.
func (s *sandbox) dropSpare() {
	if s.spare != "" {
		s.b.discard(s.spare)
		s.spare = ""
	}
}
