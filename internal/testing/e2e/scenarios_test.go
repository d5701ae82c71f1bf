package e2e

import (
	"maps"
	"os"
	"slices"
	"testing"
)

// scenarios are tests that must hold on this machine and on a cluster alike.
type scenarios map[string]func(t *testing.T, u *user)

func (s scenarios) run(t *testing.T, newUser func(*testing.T) *user) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s[name](t, newUser(t))
		})
	}
}

// inExample returns the user in a copy of one of the examples.
func (u *user) inExample(name string) *user {
	u.t.Helper()
	other := *u
	other.dir += "/" + name
	must(u.t, os.CopyFS(other.dir, os.DirFS(inCheckout(u.t, "examples/"+name))))
	return &other
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
