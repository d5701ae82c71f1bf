// Package revision holds one version of an application's spec together with its files, and says how two differ. The
// client shows that difference, and the master rolls it out.
package revision

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Revision is the submitted application, or one update of it. Nobody may change it.
type Revision struct {
	// Update is the update's id, or "" for the submission.
	Update   string
	Manifest *pb.Manifest
	Spec     *spec.Spec
	// Services are those of [appstate.Services].
	Services map[string]spec.Service
}

// New returns the revision of a resolved spec.
func New(update string, s *spec.Spec, manifest *pb.Manifest) *Revision {
	return &Revision{Update: update, Manifest: manifest, Spec: s, Services: appstate.Services(s)}
}

// Of returns the revision that a manifest describes.
func Of(update string, manifest *pb.Manifest) (*Revision, error) {
	s := &spec.Spec{}
	if err := json.Unmarshal(manifest.GetSpecJson(), s); err != nil {
		return nil, fmt.Errorf("reading the submitted spec: %w", err)
	}
	return New(update, s, manifest), nil
}

// TaskCount returns the number of a service's tasks.
func (r *Revision) TaskCount(service string) int {
	if tasks := r.Services[service].Tasks; tasks != nil {
		return cmp.Or(tasks.Count, int(r.Manifest.GetTaskCounts()[service]))
	}
	return 0
}

// Secrets returns the values of a service's secrets.
func (r *Revision) Secrets(service string) map[string]string {
	secrets := map[string]string{}
	for _, name := range r.Services[service].Secrets {
		secrets[name] = r.Manifest.GetSecrets()[name]
	}
	return secrets
}

// SameContainer reports whether a container that was launched for a service of one revision will do for the other's.
func SameContainer(a, b *Revision, service string) bool {
	return a == b || (maps.Equal(a.contents(service), b.contents(service)) && a.Services[service].Image == b.Services[service].Image)
}

// contents identifies what a service is shipped, under the field that names it.
func (r *Revision) contents(service string) map[string]string {
	contents := map[string]string{}
	for _, file := range r.Manifest.GetFiles()[service].GetFiles() {
		field := "python"
		switch file.GetRole() {
		case pb.FileRole_FILE_ROLE_UNSPECIFIED:
			field = "files." + cmp.Or(file.GetTarget(), file.GetName())
		case pb.FileRole_FILE_ROLE_WORKDIR:
			field = "workdir"
		case pb.FileRole_FILE_ROLE_PYTHON, pb.FileRole_FILE_ROLE_PYTHON_IN_PLACE:
		}
		contents[field] += fmt.Sprintln(file.GetTarget(), file.GetArchive(), cmp.Or(file.GetDigest(), fmt.Sprint(file.GetPath(), file.GetModifiedAt())))
	}
	return contents
}
