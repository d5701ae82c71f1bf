package kms

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

func TestParseProvider(t *testing.T) {
	for uri, want := range map[string][]string{
		"kms://https@a;b:9600/kms": {"a:9600", "b:9600"},
		"kms://http@a/kms/":        {"a:80"},
		"kms://a:9600/kms":         nil,
		"kms://https@a;:9600/kms":  nil,
		"kms://https@a:x/kms":      nil,
		"jceks://file@/keys.jceks": nil,
	} {
		if p, err := ParseProvider(uri); !slices.Equal(p.Addresses, want) || (err == nil) != (want != nil) {
			t.Errorf("%s gives %v, %v; want %v", uri, p.Addresses, err, want)
		}
	}
}

// servers answers by host, with no network.
type servers map[string]struct {
	status int
	body   string
}

func (s servers) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, up := s[request.URL.Hostname()]
	if !up {
		return nil, errors.New("down")
	}
	return &http.Response{StatusCode: reply.status, Body: io.NopCloser(strings.NewReader(reply.body))}, nil
}

func unwrap(t *testing.T, s servers) ([]byte, error) {
	t.Helper()
	provider, err := ParseProvider("kms://http@a;b:1/kms")
	if err != nil {
		t.Fatal(err)
	}
	return Client{Provider: provider, Transport: s}.UnwrapKey(t.Context(), &hadooppb.FileEncryptionInfo{KeyName: new("k")})
}

func TestTheNextServerIsTriedUnlessOneRefuses(t *testing.T) {
	const key, refusal = `{"material": "a2V5"}`, `{"RemoteException": {"javaClassName": "x.AuthorizationException", "message": "not yours\n\tat x"}}`
	for want, s := range map[string]servers{
		"key":                    {"b": {200, key}},
		"\xfb\xff":               {"a": {500, ""}, "b": {200, `{"material": "+/8="}`}},
		"refused us (not yours)": {"a": {403, refusal}, "b": {200, key}},
		"HTTP 404 Not Found":     {"a": {404, "<html>"}},
		"is not a key server":    {"a": {200, "{}"}},
		"a:1 (down) or b:1 (HTTP 503 Service Unavailable)": {"b": {503, ""}},
	} {
		if got, err := unwrap(t, s); string(got) != want && (err == nil || len(want) < 4 || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func FuzzReplies(f *testing.F) {
	f.Add("kms://https@a;b:9600/kms", 200, `{"material": "a2V5", "Token": {"urlString": "AAAAAA"}}`)
	f.Add("kms://http@a", 403, `{"RemoteException": {"javaClassName": "x"}}`)
	f.Fuzz(func(t *testing.T, uri string, status int, body string) {
		provider, err := ParseProvider(uri)
		if err != nil {
			return
		}
		c := Client{Provider: provider, Transport: servers{"a": {status, body}}}
		if key, err := c.UnwrapKey(t.Context(), nil); (err == nil) == (len(key) == 0) {
			t.Errorf("got the key %q with %v", key, err)
		}
		if token, err := c.DelegationToken(t.Context(), "yarn"); (err == nil) == (token == nil) {
			t.Errorf("got the token %v with %v", token, err)
		}
	})
}
