package main

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A result is one benchmark's figures, by unit. A goal has the unit of its figure, after "max:" or "min:".
type result struct {
	name    string
	figures map[string]float64
}

// A table has the benchmarks that share a parent, or else a package.
type table struct {
	name    string
	results []result
	// prose stands in place of results.
	prose string
}

var (
	resultLine = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(\d.*)`)
	failure    = regexp.MustCompile(`(?m)^(--- )?FAIL\b`)
)

// parse also returns the tables of a run that failed.
func parse(output string) (tables []*table, err error) {
	var pkg string
	for line := range strings.Lines(output) {
		if name, ok := strings.CutPrefix(line, "pkg: "); ok {
			pkg = path.Base(strings.TrimSpace(name))
		}
		if machine, ok := strings.CutPrefix(line, "machine: "); ok {
			tables = append(tables, &table{name: "machine", prose: machine})
		}
		match := resultLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		parent := path.Dir(match[1])
		if parent == "." {
			parent = pkg
		}
		r := result{path.Base(match[1]), map[string]float64{}}
		for pair := range slices.Chunk(strings.Fields(match[2]), 2) {
			value, err := strconv.ParseFloat(pair[0], 64)
			if err != nil {
				return tables, err
			}
			if unit := pair[len(pair)-1]; unit == "ns/op" {
				r.figures["ms"] = value / 1e6
			} else {
				r.figures[unit] = value
			}
		}
		if len(tables) == 0 || tables[len(tables)-1].name != parent {
			tables = append(tables, &table{name: parent})
		}
		last := tables[len(tables)-1]
		last.results = append(last.results, r)
	}
	switch {
	case failure.MatchString(output):
		return tables, errors.New("a benchmark failed")
	case len(tables) == 0:
		return nil, errors.New("no benchmark ran")
	}
	return tables, nil
}
