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

// withQuestion adds a question's buttons to a message, or once it is answered, who chose what.
func (c content) withQuestion(q *domain.QuestionView) content {
	switch {
	case q == nil:
	case q.Chosen != 0:
		c.blocks = append(c.blocks, slackgo.NewContextBlock("", plain(inert(q.Chooser()+" chose: "+q.Choice()))))
	default:
		buttons := make([]slackgo.BlockElement, len(q.Choices))
		for i, choice := range q.Choices {
			id := control(fmt.Sprint(controlChoose, "-", i+1))
			buttons[i] = button(id, domain.Line(inert(choice), domain.MaxChoiceChars), target{Thread: q.Thread, Turn: int(q.Seq)})
		}
		c.blocks = append(c.blocks, slackgo.NewActionBlock("", buttons...))
	}
	return c
}

// choice is the number of the choice that a control stands for, or 0 if it is another control.
func (c control) choice() (n int) {
	if digits, ok := strings.CutPrefix(string(c), string(controlChoose)+"-"); ok {
		_, _ = fmt.Sscan(digits, &n)
	}
	return n
}
