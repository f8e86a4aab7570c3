package slacktest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

type method struct {
	scope     string
	perMinute int
	// run returns a reply or an error code. The caller holds the lock.
	run func(*Server, Call) (Object, string)
}

var methods map[string]method

func init() {
	methods = map[string]method{
		"auth.test":                    {"", 0, (*Server).authTest},
		"apps.connections.open":        {"", 50, (*Server).openConnection},
		"users.info":                   {"users:read", 100, (*Server).userInfo},
		"conversations.info":           {"channels:read", 50, (*Server).channelInfo},
		"conversations.replies":        {"channels:history", 50, (*Server).replies},
		"conversations.history":        {"channels:history", 50, (*Server).history},
		"chat.postMessage":             {"chat:write", 60, (*Server).postMessage},
		"chat.postEphemeral":           {"chat:write", 100, (*Server).postEphemeral},
		"chat.update":                  {"chat:write", 50, (*Server).update},
		"chat.delete":                  {"chat:write", 50, (*Server).delete},
		"reactions.add":                {"reactions:write", 50, (*Server).addReaction},
		"reactions.remove":             {"reactions:write", 20, (*Server).removeReaction},
		"files.info":                   {"files:read", 100, (*Server).fileInfo},
		"files.getUploadURLExternal":   {"files:write", 100, (*Server).uploadURL},
		"files.completeUploadExternal": {"files:write", 100, (*Server).completeUpload},
	}
}

var scopes = []string{
	"app_mentions:read", "channels:history", "channels:read", "chat:write", "files:read", "files:write", "groups:history",
	"groups:read", "im:history", "mpim:history", "reactions:read", "reactions:write", "users:read",
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	c := Call{Method: r.PathValue("method"), Args: arguments(r)}
	token := cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), c.Args["token"])
	delete(c.Args, "token")
	var body []byte
	w.Header().Set("Content-Type", "application/json")
	if s.carry(w, r, c, func() string {
		m, known := methods[c.Method]
		granted := slices.DeleteFunc(slices.Clone(scopes), func(scope string) bool { return slices.Contains(s.options.MissingScopes, scope) })
		switch {
		case !known:
			return "unknown_method"
		case token == "":
			return "not_authed"
		case token != BotToken && token != AppToken:
			return "invalid_auth"
		case (token == AppToken) != (c.Method == "apps.connections.open"):
			return "not_allowed_token_type"
		case m.scope != "" && !slices.Contains(granted, m.scope):
			return "missing_scope"
		case strings.HasSuffix(m.scope, ":write") && s.closed[c.Channel()] != "":
			return s.closed[c.Channel()]
		}
		reply, code := m.run(s, c)
		if code == "" {
			w.Header().Set("X-OAuth-Scopes", strings.Join(granted, ","))
			reply["ok"] = true
			body = encode(reply)
		}
		return code
	}) {
		_, _ = w.Write(body)
	}
}

func arguments(r *http.Request) map[string]string {
	args := map[string]string{}
	if strings.Contains(r.Header.Get("Content-Type"), "json") {
		var fields Object
		_ = json.NewDecoder(r.Body).Decode(&fields)
		for name, value := range fields {
			if args[name] = str(value); args[name] == "" {
				args[name] = string(encode(value))
			}
		}
		return args
	}
	_ = r.ParseForm()
	for name := range r.Form {
		args[name] = r.Form.Get(name)
	}
	return args
}

func (c Call) flag(name string) bool { return c.Args[name] == "1" || c.Args[name] == "true" }

func (s *Server) authTest(Call) (Object, string) {
	return Object{"team_id": Team, "team": "Home", "user": "sark", "user_id": BotUser, "bot_id": BotID, "url": "https://home.invalid/"}, ""
}

func (s *Server) userInfo(c Call) (Object, string) {
	id := c.Args["user"]
	if !strings.HasPrefix(id, "U") && !strings.HasPrefix(id, "W") {
		return nil, "user_not_found"
	}
	u := s.users[id]
	name := cmp.Or(u.Name, id)
	return Object{"user": Object{
		"id": id, "team_id": cmp.Or(u.Team, Team), "name": strings.ToLower(name), "is_bot": u.Bot, "is_restricted": u.Guest,
		"profile": Object{"display_name": "", "real_name": name},
	}}, ""
}

func (s *Server) channelInfo(c Call) (Object, string) {
	return Object{"channel": Object{"id": c.Channel(), "name": strings.ToLower(c.Channel())}}, ""
}

// replies yields a reply alone when it is given a reply's ts.
func (s *Server) replies(c Call) (Object, string) {
	named := s.messages[address{c.Channel(), c.Args["ts"]}]
	if named == nil {
		return nil, "thread_not_found"
	}
	if named.Thread != named.TS {
		return s.page(c, []*Message{named}, ""), ""
	}
	found := s.readable(c, s.threads[address{named.Channel, named.TS}][1:])
	if !s.options.NewestFirst {
		page, next := window(c, append([]*Message{named}, found...), 1000)
		return s.page(c, page, next), ""
	}
	slices.Reverse(found)
	page, next := window(c, found, 1000)
	slices.Reverse(page)
	return s.page(c, append([]*Message{named}, page...), next), ""
}

func (s *Server) history(c Call) (Object, string) {
	var roots []*Message
	for _, ts := range slices.Backward(s.roots[c.Channel()]) {
		if m := s.messages[address{c.Channel(), ts}]; m != nil {
			roots = append(roots, m)
		}
	}
	page, next := window(c, s.readable(c, roots), 100)
	return s.page(c, page, next), ""
}

func (s *Server) readable(c Call, all []*Message) (found []*Message) {
	oldest, latest := c.Args["oldest"], cmp.Or(c.Args["latest"], "9")
	for _, m := range all {
		inRange := m.TS > oldest && m.TS < latest || c.flag("inclusive") && (m.TS == oldest || m.TS == latest)
		if inRange && (!m.Bot || time.Since(m.Posted) >= s.options.ReadLag) {
			found = append(found, m)
		}
	}
	return found
}

func window(c Call, all []*Message, defaultLimit int) (page []*Message, next string) {
	from, _ := strconv.Atoi(c.Args["cursor"])
	limit, _ := strconv.Atoi(c.Args["limit"])
	to := min(from+min(cmp.Or(limit, defaultLimit), 1000), len(all))
	if to < len(all) {
		next = strconv.Itoa(to)
	}
	return all[min(from, to):to], next
}

func (s *Server) page(c Call, messages []*Message, next string) Object {
	views := make([]Object, len(messages))
	for i, m := range messages {
		views[i] = s.view(m, false)
		if m.Thread == m.TS && len(s.threads[address{m.Channel, m.TS}]) > 1 {
			views[i]["thread_ts"] = m.TS
		}
		if m.Metadata != nil && c.flag("include_all_metadata") {
			views[i]["metadata"] = m.Metadata
		}
	}
	return Object{"messages": views, "has_more": next != "", "response_metadata": Object{"next_cursor": next}}
}
