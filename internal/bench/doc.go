// Package bench measures the built binary from outside, on a Postgres with fsync on and the doubles of Boat
// and Slack. Run it with `make bench`. docs/figures.md has the methods and the results.
//
// Each benchmark takes its own samples, so run it with -benchtime 1x.
package bench
