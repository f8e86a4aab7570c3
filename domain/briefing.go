package domain

import (
	"regexp"
	"strings"
)

// profilePrefix has no space after its colon, unlike a sentence that starts with the word.
var profilePrefix = regexp.MustCompile(`(?is)^\s*profile:([\w-]+)(?:\s+(\S.*))?\s*$`)

// CutProfile takes "profile:NAME" off the start of a chat message. Alone, it also stays as the text.
func CutProfile(text string) (name, rest string) {
	switch m := profilePrefix.FindStringSubmatch(text); {
	case m == nil:
		return "", text
	case m[2] == "":
		return m[1], text
	default:
		return m[1], m[2]
	}
}

// Briefing is what a profile adds to the instructions in each prompt.
func (p Profile) Briefing(t *Thread) string {
	var b strings.Builder
	if len(p.Repositories) > 0 {
		b.WriteString("\nThese repositories are checked out on this thread's branch, " + t.Branch + ":\n")
		for _, r := range p.Repositories {
			b.WriteString("- " + r.String() + " in /work/" + r.Name + "\n")
		}
		b.WriteString("git needs no credentials. You may push only that branch, and others whose names start with " + t.Branch + "-. " +
			"To propose a change, commit it, and run this in the repository: sark pr --title TITLE --body TEXT (or --body-file FILE). " +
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
