package selfhost

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/domain"
)

// Probe starts an empty sandbox and stops it again. If that fails, the error's message names the remedy.
func (b *Backend) Probe(ctx context.Context) error {
	id := "probe-" + rand.Text()
	s := b.newSandbox(id, b.path("scratch", id))
	if err := s.hold(ctx); err != nil {
		return classify(err)
	}
	defer s.release()
	defer b.discard(s.Dir)
	if err := layOut(s.Dir); err != nil {
		return classify(err)
	}
	if err := s.start(ctx); err != nil {
		return classify(err)
	}
	return classify(s.stop(b.ctx, box.Failed))
}

// Check implements box.Backend.
func (b *Backend) Check(ctx context.Context) []domain.Finding {
	findings := []domain.Finding{finding("sandbox", fmt.Sprintf("A sandbox starts with the %s agent.", b.config.Provider), b.Probe(ctx))}
	if checker, ok := b.config.Engine.(Checker); ok && findings[0].OK {
		findings = append(findings, checker.Check(ctx, agent.Providers[b.config.Provider])...)
	}
	if model := b.models[b.defaultProfile().Agent]; model != nil {
		findings = append(findings, finding("model key", "A key is set.", model.CheckKey()))
	}
	if b.config.MinFreeBytes > 0 {
		findings = append(findings, b.spaceFinding())
	}
	if b.config.Template != "" {
		err := b.withTemplate(ctx, b.config.Template, func(*sandbox) error { return nil })
		findings = append(findings, finding("template", b.config.Template+" is archived, and can be copied.", err))
	}
	return findings
}

func finding(subject, detail string, err error) domain.Finding {
	if err == nil {
		return domain.Finding{Subject: subject, OK: true, Detail: detail}
	}
	problem := domain.Classify(err)
	if detail = "It is not ready."; problem.Cause != nil {
		detail = problem.Cause.Error()
	}
	return domain.Finding{Subject: subject, Detail: detail, Remedy: problem.Message}
}
