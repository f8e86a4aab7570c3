package slack

import (
	"cmp"
	"fmt"
	"time"

	slackgo "github.com/slack-go/slack"

	"github.com/sark/sark/domain"
)

// A control is one of the six things that a button or a reaction does. Its value is the button's action id.
type control string

const (
	controlStop    control = "stop"
	controlWatch   control = "watch"
	controlRerun   control = "rerun"
	controlEffort  control = "effort"
	controlFork    control = "fork"
	controlArchive control = "archive"
)

var reactionControls = map[string]control{
	"octagonal_sign": controlStop, "stop_sign": controlStop, "desktop_computer": controlWatch, "recycle": controlRerun,
	"brain": controlEffort, "fork_and_knife": controlFork, "zzz": controlArchive,
}

// A target is what a control acts on. Buttons carry it, so that an old one cannot reach a newer turn.
type target struct {
	Thread int64 `json:"thread,omitempty"`
	// Turn is a turn's number, or for a choice, its message's Seq.
	Turn   int    `json:"turn,omitempty"`
	Effort string `json:"effort,omitempty"`
}

func (t target) String() string {
	return fmt.Sprintf("%d %d %s", t.Thread, t.Turn, t.Effort)
}

func parseTarget(value string) (t target, ok bool) {
	n, _ := fmt.Sscan(value, &t.Thread, &t.Turn, &t.Effort)
	return t, n >= 2
}

// renderStatus makes a turn's status message, with the buttons that suit its state.
func renderStatus(view *domain.StatusView) content {
	turn := view.Turn
	on := target{Thread: view.Thread, Turn: turn.Number}
	emoji, headline := headline(turn)
	details := []string{headline}
	if elapsed := cmp.Or(turn.EndedAt, view.Now).Sub(turn.OpenedAt).Truncate(time.Second); elapsed > 0 {
		details = append(details, elapsed.String())
	}
	if turn.Status.Over() && !turn.StartedAt.IsZero() {
		details = append(details, turn.Receipt.CostText())
	}
	if turn.Effort != "" {
		details = append(details, turn.Effort+" effort")
	}
	headline = join(" · ", details...)
	lines := []slackgo.MixedElement{slackgo.NewTextBlockObject(slackgo.PlainTextType, emoji+" "+headline, true, false)}
	if doing := cmp.Or(turn.Delay, turn.Activity); doing != "" {
		lines = append(lines, plain(inert(doing)))
	}

	controls := []slackgo.BlockElement{button(controlStop, "Stop", on).WithStyle(slackgo.StyleDanger), button(controlWatch, "Watch", on)}
	if turn.Status.Over() {
		controls = []slackgo.BlockElement{button(controlRerun, "Re-run", on)}
		if len(view.Efforts) > 0 {
			controls = append(controls, effortMenu(view.Efforts, on))
		}
		controls = append(controls,
			confirmed(controlFork, "Fork", on, "This starts a new thread with a copy of this sandbox, which runs and costs like any other."),
			confirmed(controlArchive, "Archive", on, "This stops the sandbox and all that runs in it. Its files are kept for the next message."))
	}
	return content{preview(headline), []slackgo.Block{slackgo.NewContextBlock("", lines...), slackgo.NewActionBlock("", controls...)}}
}

func headline(turn domain.Turn) (emoji, text string) {
	switch {
	case turn.Status == domain.TurnFinished:
		return ":white_check_mark:", "Done"
	case turn.Status == domain.TurnFailed:
		return ":x:", "Failed"
	case turn.Status == domain.TurnInterrupted:
		return ":black_square_for_stop:", "Stopped"
	case turn.Delay != "":
		return ":hourglass_flowing_sand:", "Waiting"
	case turn.Phase != domain.RunningTurn:
		return ":hourglass_flowing_sand:", "Starting the sandbox"
	}
	return ":gear:", "Working"
}

func plain(text string) *slackgo.TextBlockObject {
	return slackgo.NewTextBlockObject(slackgo.PlainTextType, text, false, false)
}

// inert breaks up pings in text that is not Markdown, such as a file's title.
func inert(text string) string {
	return barePing.ReplaceAllString(groupPing.ReplaceAllString(text, "<"+wordJoiner+"$1"), "@"+wordJoiner+"$1")
}

func button(action control, label string, on target) *slackgo.ButtonBlockElement {
	return slackgo.NewButtonBlockElement(string(action), on.String(), plain(label))
}

func confirmed(action control, label string, on target, warning string) *slackgo.ButtonBlockElement {
	return button(action, label, on).WithConfirm(
		slackgo.NewConfirmationBlockObject(plain(label+" this thread?"), plain(warning), plain(label), plain("Cancel")))
}

func effortMenu(efforts []string, on target) *slackgo.SelectBlockElement {
	options := make([]*slackgo.OptionBlockObject, len(efforts))
	for i, effort := range efforts {
		on.Effort = effort
		options[i] = slackgo.NewOptionBlockObject(on.String(), plain(effort), nil)
	}
	return slackgo.NewOptionsSelectBlockElement(slackgo.OptTypeStatic, plain("Effort"), string(controlEffort), options...)
}
