package yarn

import (
	"testing"

	"google.golang.org/protobuf/proto"
)

func testIDs[T proto.Message](t *testing.T, parse func(string) (T, error), format func(T) string, good, bad []string) {
	t.Helper()
	for _, text := range good {
		if id, err := parse(text); err != nil || format(id) != text {
			t.Errorf("%s comes back as %s, %v", text, format(id), err)
		}
	}
	for _, text := range append(bad, "") {
		if id, err := parse(text); err == nil {
			t.Errorf("%q is read as %v", text, id)
		}
	}
}

func TestIDs(t *testing.T) {
	testIDs(t, ParseApplicationID, FormatApplicationID,
		[]string{"application_1561122685021_0003", "application_1_123456"},
		[]string{"application_1", "application_1_2_3", "application_1_-2", "application_1_+2", "application_1_2147483648", "job_1_2"})
	testIDs(t, ParseContainerID, FormatContainerID,
		[]string{"container_1561122685021_0003_01_000004", "container_e02_1_0003_01_000004", "container_e123_1_0003_100_1099511627775"},
		[]string{"container_e_1_2_3_4", "container_e1_1_2_3", "container_1_2_3_1099511627776"})
	testIDs(t, ParseNodeID, FormatNodeID, []string{"node-1:8041", "[::1]:8041"}, []string{"node", "8041", ":8041", "node:65536"})

	if id, _ := ParseContainerID("container_e02_1_0003_01_000004"); id.GetId() != 2<<40|4 {
		t.Errorf("the epoch and number give %#x", id.GetId())
	}
}

func FuzzParseContainerID(f *testing.F) {
	f.Add("container_e02_1561122685021_0003_01_000004")
	f.Add("container_1_2_3_4")
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := ParseContainerID(text); err == nil {
			if again, err := ParseContainerID(FormatContainerID(id)); err != nil || !proto.Equal(id, again) {
				t.Errorf("%v comes back as %v, %v", id, again, err)
			}
		}
	})
}
