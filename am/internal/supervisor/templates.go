package supervisor

import (
	"reflect"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/app/revision"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// template is one version of what a service's instances run.
type template struct {
	*pb.Template
	revision *revision.Revision
	// spec is the revision's, with the template's memory.
	spec  spec.Service
	shape *shape
}

// shape is a kind of container that a service asks for: a size and a placement.
type shape struct {
	number    int
	resources spec.Resources
	placement Placement
	// requested holds the instances that were waiting for a grant as of the last round, oldest first.
	requested []*instance
	asked     Ask
	// repeatAsk is set by a grant. The back end lowers its own count with each, so it must be told the count again
	// even if that equals the last ask.
	repeatAsk bool
	// shortage is why YARN grants nothing, as the back end last said, and rejection why it never will.
	shortage, rejection string
}

// addTemplate gives a service its next version.
func (s *Supervisor) addTemplate(svc *service, from *revision.Revision, updateNumber int32) *template {
	version := int32(len(svc.templates))
	return s.keepTemplate(svc, from, &pb.Template{
		Service: svc.GetName(), Version: version, Base: version, Update: from.Update, UpdateNumber: updateNumber,
		MemoryMb: int64(from.Services[svc.GetName()].Resources.Memory),
	})
}

func (s *Supervisor) keepTemplate(svc *service, from *revision.Revision, state *pb.Template) *template {
	t := &template{Template: state, revision: from, spec: from.Services[svc.GetName()]}
	t.spec.Resources.Memory = spec.MiB(state.GetMemoryMb())
	placement := PlacementOf(t.spec)
	at := slices.IndexFunc(svc.shapes, func(other *shape) bool {
		return other.resources == t.spec.Resources && reflect.DeepEqual(other.placement, placement)
	})
	if at < 0 {
		at = len(svc.shapes)
		svc.shapes = append(svc.shapes, &shape{number: at, resources: t.spec.Resources, placement: placement})
	}
	t.shape = svc.shapes[at]
	svc.templates = append(svc.templates, t)
	s.newTemplates = append(s.newTemplates, state)
	return t
}

// enlarged returns the template that differs from t only in having that much memory.
func (s *Supervisor) enlarged(svc *service, t *template, memory spec.MiB) *template {
	svc.GrownMemoryMb = max(svc.GetGrownMemoryMb(), int64(memory))
	for _, other := range svc.templates {
		if other.GetBase() == t.GetBase() && other.spec.Resources.Memory == memory {
			return other
		}
	}
	state := proto.CloneOf(t.Template)
	state.Version = int32(len(svc.templates))
	state.MemoryMb = int64(memory)
	return s.keepTemplate(svc, t.revision, state)
}

// largerMemory returns the size at which to retry a failure, or 0 if more memory is no answer to it or may not be had.
func (i *instance) largerMemory(failure *pb.Failure) spec.MiB {
	have := i.spec().Resources.Memory
	if larger := min(2*have, i.service.spec.Restart.MaxMemory); failure.GetCause() == verdict.Memory && larger > have {
		return larger
	}
	return 0
}

// makeCurrent has new ranks run a template. The service's restart policy is that template's too.
func (svc *service) makeCurrent(t *template) {
	svc.Template = t.GetVersion()
	svc.spec = t.spec
	svc.MaxRestarts = int32(t.spec.MaxRestarts)
	svc.MemoryMb = t.GetMemoryMb()
	svc.Vcores = int32(t.spec.Resources.VCores)
}

func (svc *service) current() *template { return svc.templates[svc.GetTemplate()] }

func (i *instance) template() *template { return i.service.templates[i.GetTemplate()] }

func (i *instance) spec() *spec.Service { return &i.template().spec }

func (i *instance) setTemplate(t *template) {
	i.Template = t.GetVersion()
	i.UpdateNumber = t.GetUpdateNumber()
	i.MemoryMb = t.GetMemoryMb()
}

func (slot *slot) template() *template { return slot.service.templates[slot.GetTemplate()] }

// fitsContainerOf reports whether an instance of t can take over the container of an instance of the other.
func (t *template) fitsContainerOf(other *template) bool {
	return t.shape == other.shape && revision.SameContainer(t.revision, other.revision, t.GetService())
}

// shape returns the shape with that number, or nil.
func (s *Supervisor) shape(service string, number int) *shape {
	if svc := s.service(service); svc != nil && number >= 0 && number < len(svc.shapes) {
		return svc.shapes[number]
	}
	return nil
}

func (svc *service) isAsking() bool {
	return slices.ContainsFunc(svc.shapes, func(shape *shape) bool { return shape.asked.Count > 0 })
}
