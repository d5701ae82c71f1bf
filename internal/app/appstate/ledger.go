// Package appstate holds an application's state as the master, the journal and the client all see it: a
// ledger that changes are applied to, and the few questions that every side asks of it.
package appstate

import (
	"cmp"
	"maps"
	"slices"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Ledger is the state that a series of changes has built. It keeps their messages without copying, so nobody
// may modify them afterwards. It is not safe for concurrent use.
type Ledger struct {
	revision    uint64
	application *pb.Application
	services    map[string]*pb.Service
	instances   map[string]revised[*pb.Instance]
	slots       map[key]revised[*pb.Slot]
	templates   map[key]revised[*pb.Template]
	tries       pagedLog
}

// key names a slot by its rank, or a template by its version.
type key struct {
	service string
	number  int32
}

// revised is an entry with the revision that last changed it.
type revised[T any] struct {
	entry    T
	revision uint64
}

// NewLedger returns an empty ledger whose revisions are all above base.
func NewLedger(base uint64) *Ledger {
	return &Ledger{
		revision: base, services: map[string]*pb.Service{}, instances: map[string]revised[*pb.Instance]{},
		slots: map[key]revised[*pb.Slot]{}, templates: map[key]revised[*pb.Template]{},
	}
}

// Apply adds a change, or a whole state, as the next revision.
func (l *Ledger) Apply(change *pb.State) {
	l.revision++
	if app := change.GetApplication(); app != nil {
		l.application = app
	}
	for _, service := range change.GetServices() {
		l.services[service.GetName()] = service
	}
	for _, instance := range change.GetInstances() {
		l.instances[instance.GetId()] = revised[*pb.Instance]{instance, l.revision}
	}
	for _, slot := range change.GetSlots() {
		l.slots[key{slot.GetService(), slot.GetRank()}] = revised[*pb.Slot]{slot, l.revision}
	}
	for _, template := range change.GetTemplates() {
		l.templates[key{template.GetService(), template.GetVersion()}] = revised[*pb.Template]{template, l.revision}
	}
	for _, chunk := range change.GetTries() {
		l.tries.add(chunk, l.revision)
	}
	for _, id := range change.GetForgotten() {
		delete(l.instances, id)
	}
}

// Revision counts the changes applied.
func (l *Ledger) Revision() uint64 { return l.revision }

// Application returns the application's own entry, or nil.
func (l *Ledger) Application() *pb.Application { return l.application }

// Instance returns the instance with that id, or nil.
func (l *Ledger) Instance(id string) *pb.Instance { return l.instances[id].entry }

// Snapshot returns the whole state, with every list in the order of its services' names and then of its numbers.
func (l *Ledger) Snapshot() *pb.State { return l.Since(0) }

// Since is like Snapshot, but leaves out the instances, slots, templates and tries that have not changed after that revision.
func (l *Ledger) Since(revision uint64) *pb.State {
	byName := func(a, b *pb.Service) int { return cmp.Compare(a.GetName(), b.GetName()) }
	return &pb.State{
		Application: l.application,
		Services:    slices.SortedFunc(maps.Values(l.services), byName),
		Instances:   changedSince(l.instances, revision, (*pb.Instance).GetNumber),
		Slots:       changedSince(l.slots, revision, (*pb.Slot).GetRank),
		Templates:   changedSince(l.templates, revision, (*pb.Template).GetVersion),
		Tries:       l.tries.since(revision),
	}
}

func changedSince[K comparable, T interface{ GetService() string }, N cmp.Ordered](all map[K]revised[T], revision uint64, number func(T) N) []T {
	var changed []T
	for _, r := range all {
		if r.revision > revision {
			changed = append(changed, r.entry)
		}
	}
	slices.SortFunc(changed, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.GetService(), b.GetService()), cmp.Compare(number(a), number(b)))
	})
	return changed
}
