package cli

import "testing"

func TestADurationIsNeverNegative(t *testing.T) {
	for text, valid := range map[string]bool{"5m": true, "0": true, "-5m": false, "-1": false} {
		if err := new(durationFlag).Set(text); (err == nil) != valid {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
