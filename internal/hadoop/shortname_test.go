package hadoop

import (
	"strings"
	"testing"
)

func TestShortName(t *testing.T) {
	const rules = `RULE:[2:$1/$2@$0](nn/.*@HOME)s/.*/hdfs/
		RULE:[1:$1@$0](.*@AD\.CORP)s/@.*///L
		RULE:[1:$1@$0](.*@DOTS)s/\.|@DOTS/_/g
		RULE:[1:$1@$0](.*@GROUP)s/(.)(.*)@.*/$2_$1/
		RULE:[1:$1@$0](.*@WHOLE)
		DEFAULT`
	for _, test := range []struct{ principal, rules, want string }{
		{"alice", rules, "alice"},
		{"alice@HOME", "", "alice"},
		{"yarn/host@HOME", rules, "yarn"},
		{"nn/host@HOME", rules, "hdfs"},
		{"Alice@AD.CORP", rules, "alice"},
		{"a.b.c@DOTS", rules, "a_b_c_"},
		{"xbob@GROUP", rules, "bob_x"},
		{"alice@WHOLE", rules, "error: which is no user name"},
		{"alice@ADxCORP", rules, "error: no rule of hadoop.security.auth_to_local"},
		{"alice@HOME", "RULE:oops", "error: has a bad rule"},
		{"alice@HOME", "RULE:[1:$1](*)", "error: cannot be used"},
	} {
		got, err := shortName(test.principal, test.rules, "HOME", false)
		if words, fails := strings.CutPrefix(test.want, "error: "); fails != (err != nil) || fails && !strings.Contains(err.Error(), words) || !fails && got != test.want {
			t.Errorf("%s gives %q, %v; want %s", test.principal, got, err, test.want)
		}
	}
	if got, err := shortName("alice@AWAY", rules, "HOME", true); got != "alice@AWAY" {
		t.Errorf("the MIT mechanism gives %q, %v", got, err)
	}
}

func FuzzShortName(f *testing.F) {
	f.Add("a/b@C", `RULE:[2:$1$9@$0](.*)s/(x)?a/\$1$1$/g/L DEFAULT`)
	f.Add("@", "RULE:[:]")
	f.Fuzz(func(t *testing.T, principal, rules string) {
		if name, err := shortName(principal, rules, "C", false); err == nil && name != principal && strings.ContainsAny(name, "/@") {
			t.Errorf("%q is no user name", name)
		}
	})
}
