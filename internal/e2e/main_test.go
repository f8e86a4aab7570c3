// Package e2e tests the whole of sark through its doors.
package e2e

import (
	"testing"

	"github.com/sark/sark/internal/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }
