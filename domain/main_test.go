package domain_test

import (
	"flag"
	"testing"
)

// TestMain fixes the properties' seed, so that every run is the same. The flags still override it.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1500"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
