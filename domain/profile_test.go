package domain_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
)

func TestAMessageNamesAProfile(t *testing.T) {
	t.Parallel()
	profiles := domain.Profiles{ByName: map[string]domain.Profile{"shop": {}}}
	for text, want := range map[string][2]string{
		"profile:shop fix it\nplease":  {"shop", "fix it\nplease"},
		"\u00a0Profile:Shop,\u00a0fix": {"Shop", "fix"},
		"profile: shop fix it":         {"shop", "fix it"},
		"profile:shpo fix it":          {"shpo", "fix it"},
		"profile:shop ":                {"shop", "profile:shop "},
		"Profile: why is it slow?":     {"", "Profile: why is it slow?"},
		"profile:shop.go is broken":    {"", "profile:shop.go is broken"},
		"use profile:shop":             {"", "use profile:shop"},
	} {
		name, rest := profiles.Cut(text)
		require.Equal(t, want, [2]string{name, rest}, text)
	}
}
