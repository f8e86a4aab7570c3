package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sark/sark/httpapi"
)

type referencePage struct {
	Frame
	Description string
	Groups      []group
	Schemas     []schema
}

// A group is the operations that share a tag.
type group struct {
	Name, Description string
	Operations        []operation
}

type operation struct {
	*huma.Operation
	Fields   []field
	Body     *typeName
	Replies  []reply
	Refusals string
	Curl     string
}

type reply struct {
	Status, Media string
	Type          typeName
}

type schema struct {
	Name   string
	Fields []field
}

// A field is a parameter or a property.
type field struct {
	Name, In, Description, Values, Example string
	Type                                   typeName
	Required                               bool
}

// A typeName is a type in words, around the name of the schema that it refers to.
type typeName struct{ Before, Ref, After string }

// reference needs no sign-in, like the description that it is made from.
func (p *Pages) reference() page {
	described := sync.OnceValue(func() referencePage { return describe(httpapi.Spec(), p.PublicURL) })
	return func(w http.ResponseWriter, r *http.Request) error {
		shown := described()
		if p.Password != "" && p.checkSignIn(r) == nil {
			shown.Section = "docs"
		}
		return render(w, http.StatusOK, "reference", shown)
	}
}

func describe(spec *huma.OpenAPI, base string) referencePage {
	unwrap := strings.NewReplacer("\n\n", "\n\n", "\n", " ")
	page := referencePage{Frame: Frame{Title: "API reference"}, Description: unwrap.Replace(spec.Info.Description)}
	for _, tag := range spec.Tags {
		page.Groups = append(page.Groups, group{Name: tag.Name, Description: tag.Description})
	}
	for _, route := range slices.Sorted(maps.Keys(spec.Paths)) {
		item := spec.Paths[route]
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op == nil {
				continue
			}
			tag := strings.Join(op.Tags, ", ")
			i := slices.IndexFunc(page.Groups, func(g group) bool { return g.Name == tag })
			if i < 0 {
				i, page.Groups = len(page.Groups), append(page.Groups, group{Name: tag})
			}
			page.Groups[i].Operations = append(page.Groups[i].Operations, describeOperation(spec, op, base))
		}
	}
	schemas := spec.Components.Schemas.Map()
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		s := schema{Name: name}
		for _, property := range slices.Sorted(maps.Keys(schemas[name].Properties)) {
			s.Fields = append(s.Fields, describeField(property, schemas[name].Properties[property], slices.Contains(schemas[name].Required, property)))
		}
		page.Schemas = append(page.Schemas, s)
	}
	return page
}

func describeOperation(spec *huma.OpenAPI, op *huma.Operation, base string) operation {
	o, target := operation{Operation: op}, op.Path
	for _, param := range op.Parameters {
		f := describeField(param.Name, param.Schema, param.Required)
		f.In, f.Description = param.In, param.Description
		o.Fields = append(o.Fields, f)
		if len(param.Schema.Examples) > 0 {
			target = strings.ReplaceAll(target, "{"+param.Name+"}", url.PathEscape(fmt.Sprint(param.Schema.Examples[0])))
		}
	}
	o.Curl = "curl " + base + target
	if op.Method != http.MethodGet {
		o.Curl = "curl -X " + op.Method + " " + base + target
	}
	if len(op.Security) > 0 {
		o.Curl += " \\\n  -H \"Authorization: Bearer $API_TOKEN\""
	}
	if op.RequestBody != nil {
		body := op.RequestBody.Content["application/json"].Schema
		o.Body = new(nameType(body))
		if example := leastExample(spec.Components.Schemas.SchemaFromRef(body.Ref)); len(example) > 0 {
			o.Curl += " \\\n  -d '" + strings.ReplaceAll(asJSON(example), "'", `'\''`) + "'"
		}
	}
	var refusals []string
	for _, status := range slices.Sorted(maps.Keys(op.Responses)) {
		if !strings.HasPrefix(status, "2") {
			refusals = append(refusals, status)
			continue
		}
		for media, content := range op.Responses[status].Content {
			o.Replies = append(o.Replies, replies(status, media, content.Schema)...)
		}
	}
	o.Refusals = strings.Join(refusals, ", ")
	return o
}

// replies has one entry, or for a stream one for each of its events.
func replies(status, media string, s *huma.Schema) (all []reply) {
	if media != "text/event-stream" {
		return []reply{{status, media, nameType(s)}}
	}
	for _, event := range s.Items.OneOf {
		all = append(all, reply{status, media, nameType(event.Properties["data"])})
	}
	return all
}

// leastExample has the examples of the fields that a body needs.
func leastExample(s *huma.Schema) map[string]any {
	example := map[string]any{}
	for _, name := range s.Required {
		if examples := s.Properties[name].Examples; len(examples) > 0 {
			example[name] = examples[0]
		}
	}
	return example
}

func describeField(name string, s *huma.Schema, required bool) field {
	f := field{Name: name, Description: s.Description, Type: nameType(s), Required: required}
	var values []string
	for _, value := range cmp.Or(s.Items, s).Enum {
		values = append(values, fmt.Sprint(value))
	}
	f.Values = strings.Join(values, ", ")
	if len(s.Examples) > 0 {
		f.Example = asJSON(s.Examples[0])
	}
	return f
}

func nameType(s *huma.Schema) (name typeName) {
	switch {
	case s.Ref != "":
		name.Ref = path.Base(s.Ref)
	case s.Items != nil:
		name = nameType(s.Items)
		name.Before = "list of " + name.Before
	case len(s.OneOf) > 0:
		name = nameType(s.OneOf[0])
		for _, other := range s.OneOf[1:] {
			name.After += " or " + cmp.Or(other.Type, path.Base(other.Ref))
		}
	case s.Format == "binary":
		name.Before = "bytes"
	default:
		name.Before = cmp.Or(s.Type, "any")
	}
	if s.Nullable {
		name.After += " or null"
	}
	return name
}

func asJSON(value any) string {
	raw, _ := json.Marshal(value)
	return string(raw)
}
