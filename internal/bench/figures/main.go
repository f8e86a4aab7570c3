// Figures reads the output of `go test -bench` and prints it as Markdown tables. Given a page, it puts each
// table between that page's "<!-- figures: NAME -->" and "<!-- end -->" too.
package main

import (
	"fmt"
	"io"
	"os"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "figures:", err)
		os.Exit(1)
	}
}

func run(pages []string) error {
	output, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	tables, err := parse(string(output))
	for _, t := range tables {
		fmt.Printf("\n%s\n\n%s", t.name, t.markdown())
	}
	if err != nil || len(pages) == 0 {
		return err
	}
	page, err := os.ReadFile(pages[0])
	if err != nil {
		return err
	}
	refreshed, err := refresh(string(page), tables)
	if err != nil {
		return err
	}
	return os.WriteFile(pages[0], []byte(refreshed), 0o644)
}
