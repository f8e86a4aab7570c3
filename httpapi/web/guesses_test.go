package web

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestGuessesAreLimited(t *testing.T) {
	var g guesses
	now := time.Now()
	answered := func(right bool, from func(int) string) (n int) {
		for i := range 200 {
			if g.allow(from(i), right, now) {
				n++
			}
		}
		return n
	}
	one := func(port int) string { return fmt.Sprint("192.0.2.1:", port) }
	require.Equal(t, 200, answered(true, one), "a right password costs nothing")
	require.Equal(t, 10, answered(false, one))
	require.Zero(t, answered(true, one))
	require.Equal(t, 10, answered(false, func(i int) string { return fmt.Sprintf("[2001:db8::%x]:1", i) }))
	require.Equal(t, 80, answered(false, func(i int) string { return fmt.Sprintf("198.51.100.%d:1", i) }))
	now = now.Add(61 * time.Second)
	require.Equal(t, 200, answered(true, one))
	require.Empty(t, g.by)
}
