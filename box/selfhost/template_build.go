package selfhost

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/domain"
)

// buildLimit bounds a template's clones and set-up script together.
const buildLimit = time.Hour

// buildTemplate clones and sets up inside a sandbox, which has the profile's egress, no model and no right
// to push. If all goes well, its folder becomes dir.
func (b *Backend) buildTemplate(profile domain.Profile, dir string) error {
	id := "build-" + rand.Text()
	s := b.newSandbox(id, b.path("scratch", id))
	s.building, s.spec.Profile = true, profile.Name
	defer b.discard(s.Dir)
	defer b.hints.seen(id)
	if err := errors.Join(b.checkSpace(), layOut(s.Dir)); err != nil {
		return err
	}
	err := s.runBuild(profile)

	// A build does not outlive the service, even one that is closing.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(b.ctx), runnerLimit)
	defer cancel()
	s.busy <- struct{}{}
	defer s.release()
	if err := errors.Join(err, s.stop(ctx, box.Interrupted)); err != nil {
		return err
	}
	if err := syncDisk(s.Dir); err != nil { // After a power cut, a template is whole or absent.
		return err
	}
	return os.Rename(s.Dir, dir)
}

func (s *sandbox) runBuild(profile domain.Profile) error {
	if err := s.startBuild(profile); err != nil {
		return err
	}
	// The runner enforces the limit. This is for one that a script has wedged.
	ctx, cancel := context.WithTimeout(s.b.ctx, buildLimit+runnerLimit)
	defer cancel()
	var end box.Progress
	if err := s.await(ctx, func() bool { end = s.journal.latest.progress; return end.Status != box.Running }); err != nil {
		return err
	}
	if end.Status == box.Finished {
		return nil
	}
	problem := end.Error
	if refused := end.Receipt.RefusedHosts; len(refused) > 0 {
		problem += " (egress does not allow " + strings.Join(refused, ", ") + ")"
	}
	if end.Answer != "" {
		return fmt.Errorf("%s: %s", problem, end.Answer)
	}
	return errors.New(problem)
}

func (s *sandbox) startBuild(profile domain.Profile) error {
	if err := s.hold(s.b.ctx); err != nil {
		return err
	}
	defer s.release()
	if err := s.start(s.b.ctx); err != nil {
		return err
	}
	l, err := s.openRun(box.Prompt{Marker: s.ID, Cap: buildLimit})
	if err != nil {
		return err
	}
	return l.send(agent.Command{Start: &agent.Task{Run: s.ID, Cap: buildLimit, Checkout: s.b.checkout(profile, ""), Setup: profile.Setup}})
}
