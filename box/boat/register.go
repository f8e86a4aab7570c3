package boat

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sark/sark/domain"
)

// A format reads and writes one kind of settings file.
type format struct {
	decode func([]byte, any) error
	encode func(any) ([]byte, error)
}

var (
	tomlFormat = format{toml.Unmarshal, toml.Marshal}
	jsonFormat = format{
		decode: func(text []byte, into any) error {
			if !json.Valid(text) {
				return errors.New("not valid JSON")
			}
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.UseNumber() // so that large integers come back unchanged
			return decoder.Decode(into)
		},
		encode: func(doc any) ([]byte, error) { return json.MarshalIndent(doc, "", "  ") },
	}
)

// Register edits the agent's own settings through Boat's file calls. That takes two round trips, of which
// Boat holds the first until the box is up. It starts no program, and puts the token in no command.
func (b *Backend) Register(ctx context.Context, id, token string) error {
	headers := object{"Authorization": "Bearer " + token}
	if b.config.Provider == codex {
		// The server is not marked as required: a box that cannot reach it must still do the work.
		return b.edit(ctx, id, home+"/.codex/config.toml", tomlFormat, func(doc object) bool {
			table(doc, "mcp_servers")[domain.MCPServer] = object{"url": b.config.MCPURL, "http_headers": headers, "default_tools_approval_mode": "approve"}
			return true
		})
	}
	var both errgroup.Group
	both.Go(func() error {
		return b.edit(ctx, id, home+"/.claude.json", jsonFormat, func(doc object) bool {
			table(doc, "mcpServers")[domain.MCPServer] = object{"type": "http", "url": b.config.MCPURL, "headers": headers, "alwaysLoad": true}
			// A project's server of the same name would take the place of ours.
			projects, _ := doc["projects"].(object)
			for _, project := range projects {
				project, _ := project.(object)
				servers, _ := project["mcpServers"].(object)
				delete(servers, domain.MCPServer)
			}
			return true
		})
	})
	both.Go(func() error {
		return b.edit(ctx, id, home+"/.claude/settings.json", jsonFormat, func(doc object) bool {
			const rule = "mcp__" + domain.MCPServer
			permissions := table(doc, "permissions")
			allowed, _ := permissions["allow"].([]any)
			permissions["allow"] = append(allowed, rule)
			return !slices.Contains(allowed, any(rule))
		})
	})
	return both.Wait()
}

// edit applies change to a settings file, which need not exist, and saves it if change returns true.
func (b *Backend) edit(ctx context.Context, id, name string, f format, change func(doc object) bool) error {
	text, err := b.download(ctx, id, name)
	// After a 404 it is the write that tells a missing file from a missing box.
	if err != nil && !refusalIn(err).notFound() {
		text, err = b.readAfter(ctx, id, name, domain.MaxFileBytes, err)
		if err != nil && domain.CodeOf(err) != domain.NotFound {
			return err
		}
	}
	var doc object
	if clean := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF"))); len(clean) > 0 && f.decode(clean, &doc) != nil {
		// The agent cannot read it either, and failing here would end every turn of the thread.
		b.config.Logger.WarnContext(ctx, "the agent's settings do not parse, and are set aside", "box", id, "path", name+".broken")
		if err := b.write(ctx, id, name+".broken", text); err != nil {
			return err
		}
		doc = nil
	}
	if doc == nil {
		doc = object{}
	}
	if !change(doc) {
		return nil
	}
	if text, err = f.encode(doc); err != nil {
		return domain.Errorf(domain.Permanent, "sark could not add itself to the agent's settings in %s.", name).Because(err)
	}
	return b.write(ctx, id, name, text)
}

// table returns the table under key, which it makes if there is none.
func table(doc object, key string) object {
	inner, ok := doc[key].(object)
	if !ok {
		inner = object{}
		doc[key] = inner
	}
	return inner
}
