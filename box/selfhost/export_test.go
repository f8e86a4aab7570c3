package selfhost

import "github.com/sark/sark/domain"

// TemplateIsStocked reports whether a copy of the default profile's built template is ready.
func (b *Backend) TemplateIsStocked() bool {
	t := b.templates[domain.DefaultProfile]
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.spare != ""
}
