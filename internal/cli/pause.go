package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/drive"
)

type pauseCommand struct{ remote }

func (c pauseCommand) Run(ctx context.Context, g *globals) error {
	return c.report(ctx, g, func(api drive.API) (*http.Response, error) { return api.Pause(ctx) })
}

type resumeCommand struct{ remote }

func (c resumeCommand) Run(ctx context.Context, g *globals) error {
	return c.report(ctx, g, func(api drive.API) (*http.Response, error) { return api.Resume(ctx) })
}

func (r remote) report(ctx context.Context, g *globals, send func(drive.API) (*http.Response, error)) error {
	return r.with(g, func(s *drive.Session) error {
		status, err := drive.Call[client.Status](ctx, s, send)
		if err != nil {
			return err
		}
		verdict := "Resumed."
		if status.Paused {
			verdict = "Paused: no turn starts until `sark resume`."
		}
		_, err = fmt.Printf("%s %s running, %d waiting.\n", verdict, count(status.Running, "turn", "turns"), status.Waiting)
		return err
	})
}
