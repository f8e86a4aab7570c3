package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// markdown gives a row to each figure if there are goals, and otherwise a column to each unit.
func (t *table) markdown() string {
	if t.prose != "" {
		return t.prose
	}
	var units []string
	for _, r := range t.results {
		units = slices.AppendSeq(units, maps.Keys(r.figures))
	}
	slices.Sort(units)
	if units = slices.Compact(units); slices.ContainsFunc(units, isGoal) {
		return align(t.withGoals(slices.DeleteFunc(units, isGoal)))
	}
	rows := [][]string{append([]string{"Benchmark"}, units...)}
	for _, r := range t.results {
		row := []string{r.name}
		for _, unit := range units {
			if value, ok := r.figures[unit]; ok {
				row = append(row, round(value))
			} else {
				row = append(row, "")
			}
		}
		rows = append(rows, row)
	}
	return align(rows)
}

func isGoal(unit string) bool { return strings.Contains(unit, ":") }

func (t *table) withGoals(units []string) [][]string {
	rows := [][]string{{"Benchmark", "Figure", "Unit", "Goal", "Met"}}
	answer := map[bool]string{true: "yes", false: "**no**"}
	for _, r := range t.results {
		for _, unit := range units {
			value, measured := r.figures[unit]
			var goal, met string
			if most, ok := r.figures["max:"+unit]; ok {
				goal, met = "at most "+round(most), answer[value <= most]
			} else if least, ok := r.figures["min:"+unit]; ok {
				goal, met = "at least "+round(least), answer[value >= least]
			}
			if measured {
				rows = append(rows, []string{r.name, round(value), unit, goal, met})
			}
		}
	}
	return rows
}

// round keeps two digits of a small figure, and the whole part of a large one.
func round(value float64) string {
	digits := 2
	if value >= 10 || value == math.Trunc(value) {
		digits = 0
	} else if value >= 1 {
		digits = 1
	}
	return strconv.FormatFloat(value, 'f', digits, 64)
}

// align pads the cells, so that the table can also be read as it is.
func align(rows [][]string) string {
	widths, rule := make([]int, len(rows[0])), make([]string, len(rows[0]))
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], len(row[i]), 3)
		}
		rule[i] = strings.Repeat("-", widths[i])
	}
	var out strings.Builder
	for _, row := range slices.Insert(rows, 1, rule) {
		for i, cell := range row {
			fmt.Fprintf(&out, "| %-*s ", widths[i], cell)
		}
		out.WriteString("|\n")
	}
	return out.String()
}

// refresh replaces the page's copy of each table, and leaves the page's other tables alone.
func refresh(page string, tables []*table) (string, error) {
	const end = "<!-- end -->"
	for _, t := range tables {
		start := "<!-- figures: " + t.name + " -->"
		before, rest, _ := strings.Cut(page, start)
		_, after, found := strings.Cut(rest, end)
		if !found {
			return "", fmt.Errorf("the page has no %s followed by %s", start, end)
		}
		page = before + start + "\n\n" + t.markdown() + "\n" + end + after
	}
	return page, nil
}
