package client

import (
	"regexp"
	"testing"
)

func FuzzIsID(f *testing.F) {
	for _, seed := range []string{"application_1_0001", "application_", "application__", "application_1_", "application_1_2_3", "application_1_2/.."} {
		f.Add(seed)
	}
	id := regexp.MustCompile(`^application_\d+_\d+$`)
	f.Fuzz(func(t *testing.T, ref string) {
		if got := isID(ref, yarnPrefix); got != id.MatchString(ref) {
			t.Errorf("got %v", got)
		}
	})
}
