package slacktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// A File is an attachment or an upload.
type File struct {
	Name, Title string
	// Type is the media type. The default is application/octet-stream.
	Type    string
	Content []byte
	// Stub keeps the details out of events, as for a file in a shared channel.
	Stub bool
	// SignIn answers a download with 200 and a sign-in page. Redirect gets there by way of a redirect.
	SignIn, Redirect bool
	// External is the address of a file that Slack only links to.
	External string

	id        string
	length    int
	completed bool
	share     *Message
}

// store gives f its id. The caller holds the lock.
func (s *Server) store(f *File) {
	f.id = fmt.Sprintf("F%07d", len(s.files)+1)
	s.files[f.id] = f
}

func (s *Server) fileView(f *File, stub bool) Object {
	if stub {
		return Object{"id": f.id, "file_access": "check_file_info"}
	}
	link := cmp.Or(f.External, s.URL+"/files/"+f.id+"/"+url.PathEscape(strings.ReplaceAll(f.Name, "/", "_")))
	view := Object{
		"id": f.id, "name": f.Name, "title": cmp.Or(f.Title, f.Name), "mimetype": cmp.Or(f.Type, "application/octet-stream"),
		"size": len(f.Content), "url_private": link, "is_external": f.External != "", "shares": Object{},
	}
	if f.External == "" {
		view["url_private_download"] = link
	}
	if f.share != nil {
		view["shares"] = Object{"public": Object{f.share.Channel: []Object{{"ts": f.share.TS, "thread_ts": f.share.Thread}}}}
	}
	return view
}

func (s *Server) fileInfo(c Call) (Object, string) {
	if f := s.files[c.Args["file"]]; f != nil {
		return Object{"file": s.fileView(f, false)}, ""
	}
	return nil, "file_not_found"
}

func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	var f File
	if !s.carry(w, r, Call{Method: Download, Args: map[string]string{"file": r.PathValue("id")}}, func() string {
		f = *cmp.Or(s.files[r.PathValue("id")], &f)
		return ""
	}) {
		return
	}
	switch {
	case f.id == "":
		http.NotFound(w, r)
	case f.Redirect || r.Header.Get("Authorization") != "Bearer "+BotToken:
		http.Redirect(w, r, "/signin?redir="+url.QueryEscape(r.URL.Path), http.StatusFound)
	case f.SignIn:
		serveSignIn(w, r)
	default:
		w.Header().Set("Content-Type", cmp.Or(f.Type, "application/octet-stream"))
		_, _ = w.Write(f.Content)
	}
}

func serveSignIn(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, "<!DOCTYPE html><html><head><title>Slack</title></head><body>Sign in to Home</body></html>")
}

func (s *Server) uploadURL(c Call) (Object, string) {
	length, _ := strconv.Atoi(c.Args["length"])
	if length <= 0 || c.Args["filename"] == "" {
		return nil, "invalid_arguments"
	}
	f := &File{Name: c.Args["filename"], length: length}
	s.store(f)
	return Object{"file_id": f.id, "upload_url": s.URL + "/upload/" + f.id}, ""
}

func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request) {
	var body io.Reader = r.Body
	if parts, err := r.MultipartReader(); err == nil {
		if part, err := parts.NextPart(); err == nil {
			body = part
		}
	}
	content, _ := io.ReadAll(body)
	s.carry(w, r, Call{Method: Upload, Args: map[string]string{"file": r.PathValue("id")}}, func() string {
		f := s.files[r.PathValue("id")]
		if f == nil || f.completed {
			return "file_not_found"
		}
		f.Content = content
		return ""
	})
}

// completeUpload works once for each file, and does not say which message will show it.
func (s *Server) completeUpload(c Call) (Object, string) {
	var named []struct{ ID, Title string }
	if json.Unmarshal([]byte(c.Args["files"]), &named) != nil || len(named) == 0 {
		return nil, "invalid_arguments"
	}
	m := &Message{Channel: c.Channel(), Thread: c.Args["thread_ts"], User: BotUser, Bot: true, Text: c.Args["initial_comment"]}
	m.Unfurls = m.Text != ""
	var files []Object
	for _, n := range named {
		f := s.files[n.ID]
		if f == nil || f.completed || len(f.Content) != f.length {
			return nil, "file_not_found"
		}
		f.completed, f.Title = true, n.Title
		m.Files, files = append(m.Files, f), append(files, Object{"id": f.id, "title": f.Title})
	}
	share := func() {
		s.add(m)
		for _, f := range m.Files {
			f.share = m
		}
	}
	if lag := s.options.ShareLag; m.Channel != "" && lag == 0 {
		share()
	} else if m.Channel != "" {
		s.spawn(func() { s.sleep(lag); s.locked(share) })
	}
	return Object{"files": files}, ""
}
