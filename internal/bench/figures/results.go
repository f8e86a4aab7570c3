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
	// runs has every value of each figure. Of a benchmark that ran several times, the figure is the median.
	runs map[string][]float64
}

func (r result) add(unit string, value float64) {
	r.runs[unit] = append(r.runs[unit], value)
	slices.Sort(r.runs[unit])
	r.figures[unit] = r.runs[unit][len(r.runs[unit])/2]
}

// A table has the benchmarks that share a parent, or else a package.
type table struct {
	name    string
	results []result
	// prose stands in place of results.
	prose string
}

var (
	resultLine = regexp.MustCompile(`^Benchmark(\S+?)(?:#\d+)?(?:-\d+)?\s+\d+\s+(\d.*)`)
	failure    = regexp.MustCompile(`(?m)^(--- )?FAIL\b`)
)

// result finds a benchmark's result, or adds it.
func (t *table) result(name string) result {
	if i := slices.IndexFunc(t.results, func(r result) bool { return r.name == name }); i >= 0 {
		return t.results[i]
	}
	r := result{name, map[string]float64{}, map[string][]float64{}}
	t.results = append(t.results, r)
	return r
}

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
		if len(tables) == 0 || tables[len(tables)-1].name != parent {
			tables = append(tables, &table{name: parent})
		}
		r := tables[len(tables)-1].result(path.Base(match[1]))
		for pair := range slices.Chunk(strings.Fields(match[2]), 2) {
			value, err := strconv.ParseFloat(pair[0], 64)
			if err != nil {
				return tables, err
			}
			if unit := pair[len(pair)-1]; unit == "ns/op" {
				r.add("ms", value/1e6)
			} else {
				r.add(unit, value)
			}
		}
	}
	switch {
	case failure.MatchString(output):
		return tables, errors.New("a benchmark failed")
	case len(tables) == 0:
		return nil, errors.New("no benchmark ran")
	}
	return tables, nil
}
