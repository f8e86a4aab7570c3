package httpapi_test

import (
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi"
)

func TestTheSpecDescribesEverything(t *testing.T) {
	spec := httpapi.Spec()
	var checked int
	var lacking []string
	need := func(has bool, what string) {
		if checked++; !has {
			lacking = append(lacking, what)
		}
	}
	tags := map[string]string{}
	for _, tag := range spec.Tags {
		tags[tag.Name] = tag.Description
	}
	for _, item := range spec.Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op == nil {
				continue
			}
			need(op.Summary != "" && op.Description != "", op.OperationID+" needs a summary and a description")
			need(len(op.Tags) == 1 && tags[op.Tags[0]] != "", op.OperationID+" needs one tag that is described")
			for _, param := range op.Parameters {
				need(param.Description != "", op.OperationID+" needs a description of "+param.Name)
				need(param.In != "path" || len(param.Schema.Examples) > 0, op.OperationID+" needs an example of "+param.Name)
			}
		}
	}
	for name, schema := range spec.Components.Schemas.Map() {
		for field, property := range schema.Properties {
			need(property.Description != "", name+"."+field+" needs a description")
			// Free text says least about its form. A cursor is opaque, and the error types are Huma's.
			free := property.Type == huma.TypeString && len(property.Enum) == 0 && field != "cursor" && !strings.HasPrefix(name, "Error")
			need(!free || len(property.Examples) > 0, name+"."+field+" needs an example")
		}
	}
	require.Empty(t, lacking)
	require.Greater(t, checked, 200)
}
