package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const output = `machine: 2 cores.
pkg: example.com/internal/bench
BenchmarkGauges/cold-2     	       1	       200.0 max:ms	       143.6 ms
BenchmarkGauges/turns-2    	       1	       500.0 min:turns/s	       900.0 turns/s
BenchmarkGauges/turns#01-2 	       1	       500.0 min:turns/s	       499.0 turns/s
BenchmarkGauges/turns#02-2 	       1	       500.0 min:turns/s	       300.0 turns/s
BenchmarkOperations/api/page-200-2	       1	         0.4321 ms/boat	         1.26 ratio
BenchmarkOperations/api/fork-2	       1	        31.00 ms/bubblewrap
PASS
pkg: example.com/box/selfhost
BenchmarkLargeFork-2   	       1	 450000000 ns/op
PASS
`

func TestRefreshReplacesOnlyTheTables(t *testing.T) {
	tables, err := parse(output)
	require.NoError(t, err)
	page, err := refresh("<!-- figures: machine --><!-- end -->\nBefore\n<!-- figures: Gauges -->\nold\n<!-- end -->\n<!-- figures: Operations/api --><!-- end -->\n"+
		"<!-- figures: selfhost --><!-- end -->\n<!-- figures: Load -->kept<!-- end -->", tables)
	require.NoError(t, err)
	require.Equal(t, `<!-- figures: machine -->

2 cores.

<!-- end -->
Before
<!-- figures: Gauges -->

| Benchmark | Figure | Unit    | Goal         | Met    |
| --------- | ------ | ------- | ------------ | ------ |
| cold      | 144    | ms      | at most 200  | yes    |
| turns     | 499    | turns/s | at least 500 | **no** |

<!-- end -->
<!-- figures: Operations/api -->

| Benchmark | ms/boat | ms/bubblewrap | ratio |
| --------- | ------- | ------------- | ----- |
| page-200  | 0.43    |               | 1.3   |
| fork      |         | 31            |       |

<!-- end -->
<!-- figures: selfhost -->

| Benchmark | ms  |
| --------- | --- |
| LargeFork | 450 |

<!-- end -->
<!-- figures: Load -->kept<!-- end -->`, page)
}

func TestFailedRunsAndHomelessTablesAreRefused(t *testing.T) {
	tables, err := parse(output + "--- FAIL: BenchmarkLoad/crowd\nFAIL\n")
	require.ErrorContains(t, err, "failed")
	_, err = refresh("<!-- figures: Load --><!-- end -->", tables)
	require.ErrorContains(t, err, "has no <!-- figures: machine -->")
	_, err = parse("PASS\n")
	require.ErrorContains(t, err, "no benchmark ran")
}
