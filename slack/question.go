package slack

import (
	"fmt"
	"strings"

	slackgo "github.com/slack-go/slack"

	"github.com/sark/sark/domain"
)

// controlChoose answers a question. Its buttons carry the message's Seq, and have the choice's number in
// their action ids, which Slack wants to differ. No text of the agent's comes back with a click.
const controlChoose control = "choose"

// labelChars is about where Slack may cut a button's label short.
const labelChars = 30

// withQuestion adds a question's buttons to a message, or once it is answered, who chose what.
func (c content) withQuestion(q *domain.QuestionView) content {
	switch {
	case q == nil:
	case q.Chosen != 0:
		c.blocks = append(c.blocks, slackgo.NewContextBlock("", plain(inert(q.Chooser()+" chose: "+q.Choice()))))
	default:
		labels, list := spellOut(q.Choices)
		if list != "" {
			c.blocks = append(c.blocks, slackgo.NewSectionBlock(plain(list), nil, nil))
		}
		buttons := make([]slackgo.BlockElement, len(labels))
		for i, label := range labels {
			buttons[i] = button(control(fmt.Sprint(controlChoose, "-", i+1)), label, target{Thread: q.Thread, Turn: int(q.Seq)})
		}
		c.blocks = append(c.blocks, slackgo.NewActionBlock("", buttons...))
	}
	return c
}

// spellOut returns the buttons' labels. If one is too long to show whole, they are numbered and there is a
// list of them in full, so that nobody is made to say what they could not read.
func spellOut(choices []string) (labels []string, list string) {
	long := false
	for _, choice := range choices {
		_, cut := domain.Cut(choice, labelChars)
		labels, long = append(labels, inert(choice)), long || cut
	}
	if !long {
		return labels, ""
	}
	lines := make([]string, len(labels))
	for i, label := range labels {
		lines[i] = fmt.Sprint(i+1, ". ", label)
		labels[i] = domain.Line(lines[i], labelChars)
	}
	return labels, strings.Join(lines, "\n")
}

// choice is the number of the choice that a control stands for, or 0 if it is another control.
func (c control) choice() (n int) {
	if digits, ok := strings.CutPrefix(string(c), string(controlChoose)+"-"); ok {
		_, _ = fmt.Sscan(digits, &n)
	}
	return n
}
