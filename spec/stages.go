package spec

import (
	"fmt"
	"iter"
	"maps"
	"slices"
)

// Ending is how a service must have ended for one that is after it to start.
type Ending string

// The endings. The default is AfterSucceeded.
const (
	AfterSucceeded Ending = "succeeded"
	// AfterEnded is any end, a failure too.
	AfterEnded Ending = "ended"
)

// waitsFor yields the services under depends and after, each with its path within the service.
func (s Service) waitsFor() iter.Seq2[string, path] {
	return func(yield func(string, path) bool) {
		for i, name := range s.Depends {
			if !yield(name, path{"depends", i}) {
				return
			}
		}
		for _, name := range slices.Sorted(maps.Keys(s.After)) {
			if !yield(name, path{"after", name}) {
				return
			}
		}
	}
}

// after fills in the default endings. An empty mapping becomes nil.
func (r *resolver) after(p path, after map[string]Ending) map[string]Ending {
	if len(after) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		ending := after[name]
		resolveWord(r, p.to(name), &ending, AfterSucceeded, AfterEnded)
		after[name] = ending
	}
	return after
}

// stages refuses what could never start.
func (r *resolver) stages(s *Spec) {
	gang := gangOf(s.Services)
	for _, name := range gang {
		if !maps.Equal(s.Services[name].After, s.Services[gang[0]].After) {
			r.add(path{"services", name, "after"}, fmt.Sprintf("%s starts together with %s, since an application has one gang, so both need the same after",
				showKey(name), showKey(gang[0])), "run gangs of different stages as applications of their own")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Services)) {
		if _, waits := s.Services[name].After[s.SucceedWith]; waits && s.SucceedWith != "" {
			r.add(path{"services", name, "after", s.SucceedWith}, "the application ends with "+showKey(s.SucceedWith)+", so this service would never start",
				"name the last stage in succeed_with")
		}
	}
}
