package supervisor

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

func newLarge(t *testing.T, instances int) *Supervisor {
	t.Helper()
	text := fmt.Sprintf("master: {resources: {memory: 128}}\nservices:\n  crowd: {..., instances: %d}\n  lone: {...}", instances)
	return New(Config{Spec: parseSpec(t, text), Attempt: 1, SubmittedAt: epoch, Rand: rand.New(noJitter{})}, nil, epoch)
}

func TestMasterTakesNoMoreContainersThanItsMemoryHolds(t *testing.T) {
	const holds = 1024
	s := newLarge(t, 1100)
	crowd := s.service("crowd")
	s.Reconcile(epoch)
	if crowd.shapes[0].asked.Count != holds || s.service("lone").shapes[0].asked.Count != 1 {
		t.Fatalf("it asks for %v and %v", crowd.shapes[0].asked, s.service("lone").shapes[0].asked)
	}
	s.Handle(epoch, Granted{Service: "lone", Container: &pb.Container{Id: "lone"}})
	s.Reconcile(epoch)
	for n := range 1100 {
		s.Handle(epoch, Granted{Service: "crowd", Container: &pb.Container{Id: fmt.Sprint(n)}})
	}
	s.Reconcile(epoch)
	if len(s.containers) != holds || crowd.shapes[0].asked.Count != 0 || !strings.Contains(crowd.GetObstacle(), "a master of 128 MiB looks after 1024 containers") {
		t.Errorf("it holds %d and asks for %d, because %q", len(s.containers), crowd.shapes[0].asked.Count, crowd.GetObstacle())
	}

	if err := s.Kill(epoch, "crowd_0"); err != nil {
		t.Fatal(err)
	}
	s.Reconcile(epoch)
	if crowd.shapes[0].asked.Count != 1 || crowd.GetObstacle() != "" {
		t.Errorf("with room for one it asks for %d, because %q", crowd.shapes[0].asked.Count, crowd.GetObstacle())
	}
}

func TestLimitOnInstancesIsOverAllServices(t *testing.T) {
	_, err := newLarge(t, 10).Scale(epoch, "lone", spec.MaxInstances-9, nil)
	if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), "the range is 0 to 99990") {
		t.Errorf("got %v", err)
	}
}

func TestLimitOnLinks(t *testing.T) {
	s := newLarge(t, 1)
	for n := range 100 {
		if err := s.SetLink(&pb.Link{Route: fmt.Sprint(n)}); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.SetLink(&pb.Link{Route: "more"}); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), "100 links") {
		t.Errorf("one more: %v", err)
	}
	if err := s.SetLink(&pb.Link{Route: "7", Target: "http://host"}); err != nil {
		t.Errorf("a replacement: %v", err)
	}
}
