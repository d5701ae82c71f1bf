package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// defaultGangTimeout bounds every gang's wait, since half a gang holds containers that do nothing.
const defaultGangTimeout = Duration(15 * time.Minute)

func gangOf(services map[string]Service) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(services)), func(name string) bool { return !services[name].Gang })
}

func (r *resolver) gang(s *Spec) {
	for _, name := range gangOf(s.Services) {
		s.StartTimeout = cmp.Or(s.StartTimeout, defaultGangTimeout)
		p := path{"services", name}
		service := s.Services[name]
		if service.AllowFailures {
			r.add(p.to("allow_failures"), "a gang cannot go on without one of its members", "remove it, and raise max_restarts")
		}
		seen := map[string]bool{name: true}
		for needed, within := range service.waitsFor() {
			if member := awaitedMember(s.Services, needed, seen); member != "" {
				r.add(p.to(within...), fmt.Sprintf("%s starts together with %s, so it cannot wait for it", showKey(name), showKey(member)),
					"remove this dependency: each member of a gang is told where the others are")
			}
		}
	}
}

// awaitedMember returns the named service if it is in the gang, or else a member that it waits for, however
// indirectly. It returns "" if there is none.
func awaitedMember(services map[string]Service, name string, seen map[string]bool) string {
	if seen[name] {
		return ""
	}
	seen[name] = true
	if services[name].Gang {
		return name
	}
	for needed := range services[name].waitsFor() {
		if member := awaitedMember(services, needed, seen); member != "" {
			return member
		}
	}
	return ""
}
