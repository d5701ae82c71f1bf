package tags

import (
	"slices"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/spec"
)

func TestStagingRootSurvivesYARNsTags(t *testing.T) {
	root := "hdfs://NS1/Data, 100%/naïve/" + strings.Repeat("deep/", 40)
	joined, err := Join([]string{"Nightly"}, root)
	if err != nil {
		t.Fatal(err)
	}
	for _, tag := range joined {
		if len(tag) > maxLength || tag != strings.ToLower(tag) || strings.ContainsAny(tag, ", ï") {
			t.Errorf("YARN would refuse or change %q", tag)
		}
	}
	slices.Reverse(joined)
	if tags, got := Split(joined); got != root || !slices.Equal(tags, []string{"nightly"}) {
		t.Errorf("got %q and the root %q", tags, got)
	}
	if _, err := Join(make([]string, maxTags), root); err == nil {
		t.Error("too many tags were accepted")
	}
}

func TestSpecRefusesTagsThatWouldPassForARoot(t *testing.T) {
	pieces, err := Join(nil, "/elsewhere")
	if err != nil {
		t.Fatal(err)
	}
	for tag, refused := range map[string]bool{pieces[0]: true, "Yarnctl-Root-0:/elsewhere": true, "yarnctl-rooted": false} {
		s := spec.Spec{Tags: []string{tag}, Master: spec.Master{Script: "true"}}
		if _, err := s.Resolve(""); (err != nil) != refused {
			t.Errorf("%s: got %v", tag, err)
		}
	}
}

func FuzzRootSurvivesTags(f *testing.F) {
	f.Add("")
	f.Add("hdfs://NS1/Data, 100%/naïve/" + strings.Repeat("É", 40))
	f.Fuzz(func(t *testing.T, root string) {
		joined, err := Join(nil, root)
		if err != nil {
			return
		}
		slices.Reverse(joined)
		for i, tag := range joined {
			joined[i] = strings.ToLower(tag)
		}
		if tags, got := Split(joined); got != root || len(tags) > 0 {
			t.Errorf("got %q and the root %q", tags, got)
		}
	})
}
