// Command sark gives each Slack or API thread its own sandbox, and runs a coding agent in it.
package main

import (
	"os"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/internal/cli"
)

func main() {
	agent.MainIfRunner()
	os.Exit(cli.Main(os.Args[1:]))
}
