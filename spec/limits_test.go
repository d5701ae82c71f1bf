package spec

import (
	"fmt"
	"strings"
	"testing"
)

func TestLimitsOfOneService(t *testing.T) {
	ports := func(count int) string {
		var text strings.Builder
		for n := range count {
			fmt.Fprintf(&text, "p%d: tcp, ", n)
		}
		return worker + "    ports: {" + text.String() + "}"
	}
	file := func(length int) string { return worker + "    files: {" + strings.Repeat("a", length) + ": source}" }
	for _, c := range []struct{ within, past, want string }{
		{ports(100), ports(101), "the limit is 100"},
		{file(255), file(256), "255 bytes"},
	} {
		mustParse(t, c.within)
		_, err := parse(c.past)
		checkProblem(t, err, c.want)
	}
}
