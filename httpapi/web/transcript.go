package web

import (
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"time"

	"github.com/sark/sark/domain"
)

// These bound a page, however long its thread is.
const (
	messagesPerPage = 200
	shownChars      = domain.MaxPromptChars
)

// An entry is a message or a turn, as the transcript shows it.
type entry struct {
	// Order sorts entries as text, here and in the script.
	Order   string
	Message *domain.Message
	Turn    *domain.Turn
	// Whole leads to all of a text that was cut, and Download to a file.
	Whole, Download string
	// Choose takes the answer to a question, if this reader may give one.
	Choose string
}

func order(at time.Time, seq int64) string { return fmt.Sprintf("%017d-%012d", at.UnixMicro(), seq) }

// messageEntry places a message by its time, since a step is stored later than the posts that followed
// it. That time is by the sandbox's clock, so it is kept within the step's turn.
func (v view) messageEntry(m domain.Message, turn domain.Turn) entry {
	at := m.CreatedAt
	if m.Kind == domain.StepMessage && m.Turn == turn.Number && turn.Number > 0 {
		if at.Before(turn.OpenedAt) {
			at = turn.OpenedAt
		} else if turn.Status.Over() && at.After(turn.EndedAt) {
			at = turn.EndedAt
		}
	}
	e := entry{Order: order(at, m.Seq), Message: &m}
	if text, cut := domain.Cut(m.Text, shownChars); cut {
		m.Text, e.Whole = text, fmt.Sprintf("%s&seq=%d", v.URL("/text"), m.Seq)
	}
	if m.Question != nil && !v.Guest {
		e.Choose = fmt.Sprintf("%s&seq=%d", v.URL("/choose"), m.Seq)
	}
	if m.File != nil {
		e.Download = fmt.Sprintf("%s&seq=%d", v.URL("/file"), m.Seq)
	}
	return e
}

// turnEntry closes a turn. An unfinished one stays below everything else.
func turnEntry(turn domain.Turn) entry {
	if !turn.Status.Over() {
		return entry{Order: "9", Turn: &turn}
	}
	return entry{Order: order(turn.EndedAt, turn.Rev), Turn: &turn}
}

// Author names whoever wrote the entry's message.
func (e entry) Author() string {
	if e.Message.FromBot() {
		return "Agent"
	}
	return cmp.Or(e.Message.Sender.Name, e.Message.Sender.ID, "API")
}

// Initial stands for the author.
func (e entry) Initial() string {
	initial, _ := domain.Cut(e.Author(), 1)
	return initial
}

// Badge says how the entry's turn stands.
func (e entry) Badge() badge {
	switch e.Turn.Status {
	case domain.TurnFinished:
		return badge{"finished", "finished"}
	case domain.TurnFailed:
		return badge{"failed", "failed"}
	case domain.TurnInterrupted:
		return badge{"stopped", "stopped"}
	default:
		return badge{cmp.Or(phaseLabels[e.Turn.Phase], "Starting"), "busy"}
	}
}

type transcriptPage struct {
	Frame
	View    view
	Entries []entry
	Draft   draft
	// Earlier leads to the page before this one. Live is the stream of changes, on the newest page alone.
	Earlier, Live string
}

func (p *Pages) show(w http.ResponseWriter, r *http.Request, v view) error {
	return p.showThread(w, r, v, http.StatusOK, draft{})
}

func (p *Pages) showThread(w http.ResponseWriter, r *http.Request, v view, status int, d draft) error {
	upto, err := number(r, "upto")
	if err != nil {
		return err
	}
	excerpt, err := p.Service.Excerpt(r.Context(), v.Thread, cmp.Or(upto, v.Seq), messagesPerPage, shownChars+1)
	if err != nil {
		return err
	}
	openings, err := p.Service.Openings(r.Context(), v.Thread)
	if err != nil {
		return err
	}
	shown := transcriptPage{Frame: Frame{Title: title(v.Thread, openings)}, View: v, Draft: d}
	if !v.Guest {
		shown.Section = "threads"
	}
	if excerpt.After > 0 {
		shown.Earlier = fmt.Sprintf("%s&upto=%d", v.URL(""), excerpt.After)
	}
	if upto == 0 {
		shown.Live = fmt.Sprintf("%s&key=%d&after=%d", v.URL("/live"), v.Key, excerpt.After)
	}
	turns := map[int]domain.Turn{}
	for _, turn := range excerpt.Turns {
		turns[turn.Number] = turn
		shown.Entries = append(shown.Entries, turnEntry(turn))
	}
	for _, m := range excerpt.Messages {
		shown.Entries = append(shown.Entries, v.messageEntry(m, turns[m.Turn]))
	}
	slices.SortFunc(shown.Entries, func(a, b entry) int { return cmp.Compare(a.Order, b.Order) })
	return render(w, status, "thread", shown)
}

// file is always a download, so that nothing an agent made runs as one of our pages.
func (p *Pages) file(w http.ResponseWriter, r *http.Request, v view) error {
	seq, err := number(r, "seq")
	if err != nil {
		return err
	}
	file, err := p.Service.File(r.Context(), v.Thread, seq)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	_, _ = w.Write(file.Content)
	return nil
}

func (p *Pages) text(w http.ResponseWriter, r *http.Request, v view) error {
	seq, err := number(r, "seq")
	if err != nil {
		return err
	}
	m, err := p.Service.Message(r.Context(), v.Thread, seq)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, m.Text)
	return nil
}
