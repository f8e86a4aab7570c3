package domain

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Bounds on a question. A choice fits on a Slack button.
const (
	MaxChoices     = 10
	MaxChoiceChars = 75
	// maxQuotedChars is how much of a question its answer repeats for the agent.
	maxQuotedChars = 300
)

// A Question is the choices that came with an agent's message. Its tags are a storage format.
type Question struct {
	Choices []string `json:"choices"`
	// Chosen counts from 1, and is 0 until somebody answers. The first answer stands.
	Chosen int    `json:"chosen,omitempty"`
	By     Person `json:"by,omitzero"`
	// Answer is the Seq of the message that the choice became.
	Answer int64 `json:"answer,omitempty"`
}

// NewQuestion checks an agent's choices. Without any, it returns nil.
func NewQuestion(choices []string) (*Question, error) {
	if len(choices) > MaxChoices {
		return nil, Errorf(Invalid, "Give at most %d choices.", MaxChoices)
	}
	var q *Question
	for i, choice := range choices {
		q, choice = cmp.Or(q, &Question{}), strings.Join(strings.Fields(Clean(choice)), " ")
		switch _, long := Cut(choice, MaxChoiceChars); {
		case !strings.ContainsFunc(choice, drawn):
			return nil, Errorf(Invalid, "Choice %d is blank.", i+1)
		case long:
			return nil, Errorf(Invalid, "Choice %d is over %d characters. Explain it in the text, and keep the choice short.", i+1, MaxChoiceChars)
		case strings.ContainsFunc(choice, unseen):
			return nil, Errorf(Invalid, "Choice %d has a control or invisible character.", i+1)
		case slices.Contains(q.Choices, choice):
			return nil, Errorf(Invalid, "Choice %d repeats an earlier one.", i+1)
		}
		q.Choices = append(q.Choices, choice)
	}
	return q, nil
}

// drawn reports whether a character puts a mark of its own on a button. U+2800 is the empty Braille cell.
func drawn(r rune) bool { return r != '\u2800' && !unicode.In(r, unicode.Z, unicode.M, unicode.Cf) }

// unseen finds what would let a choice say more in a person's name than its button showed them. The two
// joiners and the emoji selectors are part of ordinary writing.
func unseen(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) &&
		!strings.ContainsRune("\u200c\u200d\ufe0e\ufe0f", r)
}

// Choice is the one that was chosen, or "".
func (q *Question) Choice() string {
	if q.Chosen == 0 {
		return ""
	}
	return q.Choices[q.Chosen-1]
}

// Chooser names whoever answered.
func (q *Question) Chooser() string { return cmp.Or(q.By.Name, q.By.ID, "Someone") }

// Choose queues one of m's choices as a person's message, and returns that message's Seq. A repeat of the
// answer that stands changes nothing.
func (t *Thread) Choose(m Message, choice int, by Person, now time.Time) (seq int64, err error) {
	q := m.Question
	switch {
	case q == nil:
		return 0, Errorf(NotFound, "That message has no choices.")
	case choice < 1 || choice > len(q.Choices):
		return 0, Errorf(Invalid, "The choice must be from 1 to %d.", len(q.Choices))
	case q.Chosen == choice && q.By.ID == by.ID:
		return q.Answer, nil
	case q.Chosen != 0:
		return 0, Errorf(Conflict, "That question has been answered. To say something else, send a message.")
	}
	answer, err := t.Accept(Message{Text: q.Choices[choice-1], MessageDetail: MessageDetail{Sender: by, Answers: Line(m.Text, maxQuotedChars)}}, "", now)
	if err != nil {
		return 0, err
	}
	m.Question = &Question{Choices: q.Choices, Chosen: choice, By: by, Answer: answer.Seq}
	t.Revise(m)
	return answer.Seq, nil
}

// A QuestionView is a question as Slack is asked to show it, under the last part of its message.
type QuestionView struct {
	Thread, Seq int64
	*Question
}
