package krb

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeFile(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// useConfig cuts the test off from this machine's Kerberos, and returns the path of its empty cache.
func useConfig(t *testing.T, text string) (cachePath string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("KRB5_CONFIG", writeFile(t, filepath.Join(dir, "krb5.conf"), text+"\n[libdefaults]\ndns_lookup_kdc = false\ndns_canonicalize_hostname = false\n"))
	t.Setenv("KRB5CCNAME", filepath.Join(dir, "cache"))
	t.Setenv("KRB5_TRACE", "")
	return filepath.Join(dir, "cache")
}

func parseConfig(t *testing.T, text string) *config {
	t.Helper()
	p := newProfile()
	if err := p.parse(text, "krb5.conf"); err != nil {
		t.Fatal(err)
	}
	return &config{p}
}

// wantError checks that err is one sentence, with a fix, that holds each phrase.
func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Fix == "" || strings.Contains(e.Error(), "\n") {
		t.Fatalf("got %v (%[1]T), want a one-line *Error with %q", err, phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(e.Error(), phrase) {
			t.Errorf("%q lacks %q", e, phrase)
		}
	}
}

const oddConfig = "\ufeffModule or other text before any section\r\n" + `
; a comment
[kdcdefaults]
 kdc_tcp_ports = ""
[libdefaults]
	default_realm = A.TEST  # a remark
	default_realm = IGNORED.TEST
	dns_canonicalize_hostname = fallback
	udp_preference_limit = 1000000
	rdns = off
	include = not a directive
	default_ccache_name = "DIR:/run/a \"b\"/%{uid}"
	vendor_key =
[realms]
	A.TEST = {
		kdc = one.a.test:750 ` + "\r" + `
		auth_to_local = RULE:[2:$1@$0](.*@A.TEST)s/@.*//
		auth_to_local_names = {
			deeper = {
				kdc = not.this.one
			}
		}
		kdc = two.a.test three.a.test # spares
	}
[domain_realm]
	pam = { # in the wrong section
		debug = true
	}
	.a.test = A.TEST
	.b.a.test = B.TEST
	c.a.test = C.TEST
[realms]
	B.TEST =
	{
		kdc = b.test
	}
	A.TEST = {
		kdc = four.a.test
	}
[capaths]
	A.TEST = {
		C.TEST = B.TEST
		C.TEST = X.TEST
		B.TEST = .
	}`

func TestOddConfig(t *testing.T) {
	t.Setenv("KRB5CCNAME", "")
	c := parseConfig(t, oddConfig)
	uid := fmt.Sprint(os.Getuid())
	for name, tc := range map[string]struct{ got, want any }{
		"first value wins":      {c.defaultRealm(), "A.TEST"},
		"sections merge":        {c.kdcs("A.TEST"), []string{"one.a.test:750", "two.a.test", "three.a.test", "four.a.test"}},
		"brace on its own line": {c.kdcs("B.TEST"), []string{"b.test"}},
		"off":                   {c.flag("rdns", true), false},
		"fallback":              {c.flag("dns_canonicalize_hostname", true), true},
		"large UDP limit":       {c.prefersUDP(50000), true},
		"caches":                {c.cacheNames(), []string{`DIR:/run/a "b"/` + uid, "FILE:/tmp/krb5cc_" + uid}},
		"bare default cache":    {parseConfig(t, "[libdefaults]\ndefault_ccache_name=/tmp//krb5cc_%{uid}").cacheNames(), []string{"/tmp//krb5cc_" + uid}},
		"domain":                {c.realmOfHost("H.a.test."), "A.TEST"},
		"longest domain":        {c.realmOfHost("h.b.a.test"), "B.TEST"},
		"host covers below":     {c.realmOfHost("h.c.a.test"), "C.TEST"},
		"dot needs a host":      {c.realmOfHost("a.test"), ""},
		"listed path":           {c.trustPath("A.TEST", "C.TEST"), []string{"B.TEST", "X.TEST", "C.TEST"}},
		"direct path":           {c.trustPath("A.TEST", "B.TEST"), []string{"B.TEST"}},
		"path by names":         {c.trustPath("X.Y.CORP", "P.Q.CORP"), []string{"Y.CORP", "CORP", "Q.CORP", "P.Q.CORP"}},
		"path to a parent":      {c.trustPath("X.CORP", "CORP"), []string{"CORP"}},
		"unrelated names":       {c.trustPath("X.CORP", "EC2.INTERNAL"), []string{"EC2.INTERNAL"}},
	} {
		if !cmp.Equal(tc.got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, tc.got, tc.want)
		}
	}
}

func TestReadSettings(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) string {
		return writeFile(t, filepath.Join(dir, name), strings.ReplaceAll(text, "@", dir))
	}
	first := write("first", "includedir @/d/\nincludedir @/missing\n[libdefaults]\ninclude @/extra\ndefault_realm = A\n[realms]\nA = {\nkdc = 2\n}*")
	want := Settings{DefaultRealm: "A", KDCs: []string{"1", "2"}, Cache: "KCM:", Files: []string{
		first,
		write("d/a.conf", "[libdefaults]\ndefault_ccache_name = KCM:"),
		write("d/no_suffix-2", "[libdefaults]\ndefault_ccache_name = later"),
		write("extra", "[realms]\nA = {\nkdc = 1\n}"),
		write("second", "[libdefaults]\ndefault_realm = B\n[realms]\nA = {\nkdc = after-final\n}"),
	}}
	for _, ignored := range []string{"d/.hidden.conf", "d/a.conf.rpmsave", "d/a~"} {
		write(ignored, "[broken")
	}
	t.Setenv("KRB5CCNAME", "")
	t.Setenv("KRB5_CONFIG", first+":"+dir+"/missing:"+dir+"/second")
	if diff := cmp.Diff(want, must(ReadSettings())); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	t.Setenv("KRB5CCNAME", "FILE:/x")
	if got := must(ReadSettings()).Cache; got != "FILE:/x" {
		t.Errorf("the cache is %q despite KRB5CCNAME", got)
	}
	t.Setenv("KRB5_CONFIG", "")
	t.Setenv("HADOOP_CLIENT_OPTS", "-Xmx1g -Djava.security.krb5.conf="+first)
	if got := configPaths()[0]; got != first {
		t.Errorf("read %s first, want the file that Hadoop's commands use", got)
	}
	t.Setenv("KRB5_CONFIG", write("loop", "include @/loop"))
	_, err := ReadSettings()
	wantError(t, err, "included in a loop")
}

func TestMalformedConfig(t *testing.T) {
	for text, want := range map[string]string{
		"[libdefaults":                        "f:1: a ] or",
		"[a]\nb = {\n[c]":                     "f:3: a ] or an earlier }",
		"[a]\n}":                              "f:2: this } closes nothing",
		"[a]\n\ndefault_realm A":              "f:3: expected name = value",
		"[a]" + strings.Repeat("\nb = {", 99): "nested too deeply",
	} {
		wantError(t, newProfile().parse(text, "f"), want)
	}
}

func TestEnctypes(t *testing.T) {
	for setting, want := range map[string][]int32{
		"": {18, 17, 20, 19, 16, 23},
		"permitted_enctypes = DEFAULT -des3 -rc4 -aes128-cts":                   {18, 20, 19},
		"default_tgs_enctypes = aes128-sha2,AES256-CTS":                         {19, 18},
		"default_tgs_enctypes = arcfour-hmac-md5 aes256-cts des-cbc-crc future": {18, 23},
		"default_tgs_enctypes = rc4-hmac":                                       {18, 17, 20, 19, 23},
	} {
		if got := parseConfig(t, "[libdefaults]\n"+setting).enctypes("default_tgs_enctypes"); !cmp.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", setting, got, want)
		}
	}
}

func TestDurations(t *testing.T) {
	const fallback = 7 * time.Minute
	for text, want := range map[string]time.Duration{
		"600": 10 * time.Minute, "25h": 25 * time.Hour, "7d": 7 * 24 * time.Hour, "1d 2h 3m": 26*time.Hour + 3*time.Minute,
		"1:30": 90 * time.Minute, "0:01:05": 65 * time.Second, "0m": fallback, "soon": fallback, "ad": fallback,
	} {
		if got := parseConfig(t, "[libdefaults]\nk = "+text).duration("k", fallback); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestParsePrincipal(t *testing.T) {
	for text, want := range map[string]principal{
		"alice":              {parts: []string{"alice"}},
		"yarn/h.test@A.TEST": {parts: []string{"yarn", "h.test"}, realm: "A.TEST"},
		`al\@corp.test@A`:    {parts: []string{"al@corp.test"}, realm: "A"},
	} {
		if got := must(parsePrincipal(text)); !got.equal(want) || got.String() != text {
			t.Errorf("%q: got %#v, printed as %s", text, got, got)
		}
	}
	for _, text := range []string{"", "@A", "yarn/@A", "a@B@C", `a\`} {
		_, err := parsePrincipal(text)
		wantError(t, err, "is not a Kerberos principal")
	}
}

func FuzzPrincipal(f *testing.F) {
	f.Add(`a\/b/c@D\@E`)
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := parsePrincipal(text); err == nil && !must(parsePrincipal(p.String())).equal(p) {
			t.Errorf("%q does not survive being printed as %q", text, p)
		}
	})
}

func FuzzConfig(f *testing.F) {
	f.Add(oddConfig)
	f.Add("[a]*\nb* = \"\\n\nc = {\n}*")
	f.Fuzz(func(t *testing.T, text string) {
		c := &config{newProfile()}
		if strings.Contains(text, "includedir") { // includes must not read this machine's files
			return
		}
		c.files = make([]string, maxProfileFiles)
		if err := c.parse(text, "f"); err != nil {
			wantError(t, err)
			return
		}
		path := c.trustPath(c.defaultRealm(), "TO")
		if c.clockSkew() <= 0 || !isAES(c.enctypes("default_tgs_enctypes")[0]) || c.defaultRealm() != "TO" && path[len(path)-1] != "TO" {
			t.Errorf("skew %v, enctypes %v, path %q", c.clockSkew(), c.enctypes("default_tgs_enctypes"), path)
		}
	})
}
