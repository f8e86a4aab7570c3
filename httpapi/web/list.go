package web

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

const threadsPerPage = 50

type listPage struct {
	Frame
	Draft                    draft
	Phase, Transport, Prefix string
	Phases                   map[domain.Phase]string
	Profiles                 []string
	Rows                     []listRow
	// Newest and Older lead to other pages of the same list, if there are any.
	Newest, Older string
}

type listRow struct {
	view
	Title string
}

func (p *Pages) list(w http.ResponseWriter, r *http.Request) error {
	return p.showList(w, r, http.StatusOK, draft{})
}

func (p *Pages) showList(w http.ResponseWriter, r *http.Request, status int, d draft) error {
	query := r.URL.Query()
	list := listPage{
		Frame: Frame{Title: "Threads", Section: "threads"}, Draft: d, Phases: phaseLabels, Profiles: p.Service.Profiles.Allowed(nil),
		Phase: query.Get("phase"), Transport: query.Get("transport"), Prefix: strings.TrimSpace(query.Get("prefix")),
	}
	filter, err := list.filter(r)
	if err != nil {
		return err
	}
	threads, err := p.Service.Threads(r.Context(), filter)
	if err != nil {
		return err
	}
	same := url.Values{"phase": {list.Phase}, "transport": {list.Transport}, "prefix": {list.Prefix}}
	if !filter.BeforeAt.IsZero() {
		list.Newest = "/?" + same.Encode()
	}
	if len(threads) > threadsPerPage {
		threads = threads[:threadsPerPage]
		last := threads[threadsPerPage-1]
		same.Set("before", last.ActiveAt.UTC().Format(time.RFC3339Nano))
		same.Set("key", strconv.FormatInt(last.Key, 10))
		list.Older = "/?" + same.Encode()
	}
	openings, err := p.Service.Openings(r.Context(), threads...)
	if err != nil {
		return err
	}
	for _, t := range threads {
		list.Rows = append(list.Rows, listRow{view{Thread: t}, title(t, openings)})
	}
	return render(w, status, "list", list)
}

func (l listPage) filter(r *http.Request) (filter jobs.ThreadFilter, err error) {
	filter = jobs.ThreadFilter{Phase: domain.Phase(l.Phase), Prefix: l.Prefix, Limit: threadsPerPage + 1}
	if l.Phase != "" && filter.Phase != domain.Idle && phaseLabels[filter.Phase] == "" {
		return filter, domain.Errorf(domain.Invalid, "There is no such state to filter by.")
	}
	if l.Transport != "" {
		filter.Slack = new(l.Transport == "slack")
	}
	if before := r.URL.Query().Get("before"); before != "" {
		if filter.BeforeAt, err = time.Parse(time.RFC3339Nano, before); err != nil {
			return filter, domain.Errorf(domain.Invalid, "There is no such page of threads.")
		}
		filter.BeforeKey, err = number(r, "key")
	}
	return filter, err
}
