package domain

import (
	"cmp"
	"regexp"
	"strings"
)

var profilePrefix = regexp.MustCompile(`(?is)^[\s\pZ]*profile:(\pZ*)([\w-]+)[,:.]?(?:[\s\pZ]+(.*))?$`)

// Cut takes "profile:NAME" off the start of a chat message. Alone, it also stays as the text. With a space
// after the colon it could be a sentence, so then NAME must be a profile's.
func (ps Profiles) Cut(text string) (name, rest string) {
	m := profilePrefix.FindStringSubmatch(text)
	if m == nil {
		return "", text
	}
	if _, known := ps.ByName[strings.ToLower(m[2])]; m[1] != "" && !known {
		return "", text
	}
	return m[2], cmp.Or(m[3], text)
}

// Briefing is what a profile adds to the instructions in each prompt.
func (p Profile) Briefing(t *Thread) string {
	var b strings.Builder
	if len(p.Repositories) > 0 {
		b.WriteString("\nThese repositories are checked out on this thread's branch, " + t.Branch + ":\n")
		for _, r := range p.Repositories {
			b.WriteString("- " + r.String() + " in /work/" + r.Name + "\n")
		}
		b.WriteString("Before you work in one, read its AGENTS.md or CLAUDE.md if it has one. " +
			"git needs no credentials. You may push only that branch, and others whose names start with " + t.Branch + "-. " +
			"A reviewer may add commits to it, so if a push is rejected, pull before you think of forcing it. " +
			// A login shell may reset PATH.
			"To propose a change, commit it, and run this in the repository: /opt/sark/bin/sark pr --title TITLE --body TEXT (or --body-file FILE). " +
			"It pushes the branch, opens a draft pull request or updates the open one, and gives the thread the link. GitHub's API and gh are not available.\n")
	}
	switch {
	case p.Egress == nil:
	case len(p.Egress) == 0:
		b.WriteString("\nThe sandbox can reach no host on the network.\n")
	default:
		b.WriteString("\nThe sandbox can reach only these hosts: " + strings.Join(p.Egress, ", ") + "\n")
	}
	if p.Instructions != "" {
		b.WriteString("\nFrom sark's operator:\n" + p.Instructions + "\n")
	}
	return b.String()
}
