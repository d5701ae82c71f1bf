package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	"github.com/yarnctl/yarnctl/spec"
)

func TestMasterGrowsWithWhatCanRun(t *testing.T) {
	node := &hadooppb.NodeReport{Capability: capacity.ToResource(spec.Resources{Memory: 100 << 10, VCores: 100})}
	for name, test := range map[string]struct {
		instances, nodes int
		given, want      spec.MiB
		warning          string
	}{
		"ten thousand fit the default":         {10_000, 500, 512, 512, ""},
		"forty thousand need more":             {40_000, 500, 512, 2048, ""},
		"those that must wait do not count":    {100_000, 2, 512, 512, ""},
		"no larger than the cluster's maximum": {100_000, 1000, 512, 3072, "must be 4 GiB"},
		"a size of the user's own stands":      {40_000, 500, 1024, 1024, "looks after 29696 containers"},
	} {
		text := fmt.Sprintf("{master: {resources: {memory: %d}}, services: {w: {instances: %d, script: x, resources: {memory: 1024, vcores: 1}}}}", test.given, test.instances)
		s, err := spec.Parse([]byte(text), spec.ParseOptions{})
		if err != nil {
			t.Fatal(err)
		}
		p, found := Check(s, Facts{
			Settings: conf.FromMap(nil), MaxContainer: spec.Resources{Memory: 3072, VCores: 1},
			Nodes: slices.Repeat([]*hadooppb.NodeReport{node}, test.nodes),
		})
		// The others are about the queue, and about instances that must wait for room.
		ofMaster := slices.DeleteFunc(found.Warnings, func(warning string) bool { return !strings.Contains(warning, "master") })
		got, warnings := p.Master.Memory, strings.Join(ofMaster, "\n")
		if p.Spec.Master.Resources.Memory != test.want || got < test.want || !strings.Contains(warnings, test.warning) || (warnings == "") != (test.warning == "") {
			t.Errorf("%s: %s, planned as %s, with the warnings %q", name, p.Spec.Master.Resources.Memory, got, warnings)
		}
	}
}
