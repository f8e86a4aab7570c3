package gateway

import "time"

// Patience sets how long a model's vendor may be silent.
func Patience(limit time.Duration) func(*Model) { return func(m *Model) { m.patience = limit } }
