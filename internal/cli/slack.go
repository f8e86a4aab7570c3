package cli

import (
	"errors"
	"net/url"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/sark/sark/slack"
)

// maxAppNameChars is Slack's limit.
const maxAppNameChars = 35

type slackCommand struct {
	Manifest manifestCommand `cmd:"" help:"Print the manifest to create the Slack app from."`
}

type manifestCommand struct {
	Name string `default:"sark" help:"The app's name, by which people mention it."`
	URL  string `placeholder:"URL" help:"sark's public HTTPS address. Without it, the app uses Socket Mode and needs none."`
}

func (c manifestCommand) Run() error {
	if strings.TrimSpace(c.Name) == "" || utf8.RuneCountInString(c.Name) > maxAppNameChars {
		return errors.New("--name must have 1 to 35 characters")
	}
	if u, err := url.Parse(c.URL); c.URL != "" && (err != nil || u.Scheme != "https" || u.Host == "" || strings.ContainsAny(c.URL, "?# ")) {
		return errors.New("--url must be an address such as https://sark.example.com: Slack calls only HTTPS")
	}
	_, err := os.Stdout.Write(slack.Manifest(c.Name, c.URL))
	return err
}
