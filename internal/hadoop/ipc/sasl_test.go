package ipc

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

func TestDigestExampleOfRFC2831(t *testing.T) {
	d := &digest{
		username: "chris", password: "secret", uri: "imap/elwood.innosoft.com", realm: "elwood.innosoft.com",
		nonce: "OA6MG9tEQGm2hh", cnonce: "OA6MHXh6VqTrRk", level: authentication,
	}
	if got := parseDirectives(string(d.response()))["response"]; got != "d388dad90d4bbd760a152321f2143af7" {
		t.Errorf("the response is %s", got)
	}
	if _, _, err := d.finish([]byte("rspauth=ea40f60335c427b5527b84dbabcdfffd")); err != nil {
		t.Error(err)
	}
	for _, outcome := range []string{"", "rspauth=ea40f60335c427b5527b84dbabcdfffe"} {
		if _, _, err := d.finish([]byte(outcome)); err == nil {
			t.Errorf("a server that says %q is trusted", outcome)
		}
	}
}

func TestDigestOffers(t *testing.T) {
	for _, test := range []struct{ mechanism, challenge, want string }{
		{"DIGEST-MD5", `nonce="n",qop="auth,auth-conf",cipher="des,rc4,3des"`, `qop=auth-conf,cipher="3des"`},
		{"DIGEST-MD5", `nonce="n",qop="auth-conf",cipher="rc4-40, rc4"`, `cipher="rc4"`},
		{"DIGEST-MD5", `nonce="a\"b,c"`, `nonce="a\"b,c"`},
		{"DIGEST-MD5", `nonce="n",qop="auth-conf",cipher="des"`, "weak ciphers"},
		{"DIGEST-MD5", `nonce="n",qop="auth-int"`, "requires hadoop.rpc.protection=integrity but ours is privacy,authentication"},
		{"SCRAM-SHA-256", "", "hadoop.security.sasl.mechanism"},
	} {
		auth := &hadooppb.RpcSasl_SaslAuth{Mechanism: &test.mechanism, Challenge: []byte(test.challenge)}
		_, got, err := startDigest(auth, &hadooppb.Token{}, []string{"privacy", "authentication"})
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), test.want) {
			t.Errorf("%s gives %s, want %s", test.challenge, got, test.want)
		}
	}
}

func layerPair(t testing.TB, cipher string) (client, server *digestLayer) {
	t.Helper()
	client, err1 := newDigestLayer([]byte("key"), cipher, "up", "down")
	server, err2 := newDigestLayer([]byte("key"), cipher, "down", "up")
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	return client, server
}

func TestDigestLayerRefusesChangedAndRepeatedTokens(t *testing.T) {
	message := []byte("a message of some length")
	for _, cipher := range []string{"", "rc4", "3des"} {
		client, server := layerPair(t, cipher)
		token, _ := server.wrap(message)
		if got, err := client.unwrap(slices.Clone(token)); err != nil || !bytes.Equal(got, message) || bytes.Contains(token, message) != (cipher == "") {
			t.Errorf("%q: got %q, %v from %q", cipher, got, err, token)
		}
		if _, err := client.unwrap(slices.Clone(token)); err == nil {
			t.Errorf("%q: a repeat was accepted", cipher)
		}
		for i := range token {
			client, _ := layerPair(t, cipher)
			changed := slices.Clone(token)
			changed[i] ^= 1
			if _, err := client.unwrap(changed); err == nil {
				t.Errorf("%q: a change at byte %d was accepted", cipher, i)
			}
		}
	}
}

func TestGSSAPIServerCannotSkipItsProof(t *testing.T) {
	if _, _, err := new(gssapi).finish(nil); err == nil {
		t.Error("a bare SUCCESS was accepted")
	}
}

func TestServerPrincipal(t *testing.T) {
	hosts := slices.Values([]string{"alias", "RM1.example.com"})
	for _, test := range []struct {
		p    Principal
		want string // empty for a refusal
	}{
		{Principal{Name: "yarn/_HOST@R"}, "yarn/rm1.example.com@R"},
		{Principal{Name: "yarn/rm1.example.com"}, "yarn/rm1.example.com"},
		{Principal{Name: "yarn/rm2.example.com@R"}, ""},
		{Principal{Name: "yarn/_HOST.example.com@R"}, ""},
		{Principal{Name: "hdfs/_HOST@R"}, ""},
		{Principal{}, ""},
		{Principal{Name: "hdfs/x@R", Pattern: "*"}, "yarn/rm1.example.com@R"},
		{Principal{Pattern: "{rm,yarn}/rm[0-9].*@OWN"}, "yarn/rm1.example.com"},
		{Principal{Name: "yarn/_HOST@R", Pattern: "yarn/rm[!1].*"}, ""},
		{Principal{Name: "yarn/_HOST@R", Pattern: "*@OWN"}, ""},
		{Principal{Pattern: "{yarn"}, ""},
	} {
		if got, err := test.p.verify("yarn/rm1.example.com", "OWN", hosts); got != test.want || (err != nil) != (got == "") {
			t.Errorf("%+v gives %q, %v; want %q", test.p, got, err, test.want)
		}
	}
}

// FuzzServerInput feeds the same bytes to everything that reads what a server sends.
func FuzzServerInput(f *testing.F) {
	f.Add(replyFrame(saslCallID, encode(&hadooppb.RpcSasl{State: hadooppb.RpcSasl_WRAP.Enum(), Token: make([]byte, 22)}), nil))
	f.Add(replyFrame(1, nil, standby))
	f.Add([]byte("\x07\xff\xff\xff"))
	f.Add([]byte(`nonce="n\`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _, _ = startDigest(&hadooppb.RpcSasl_SaslAuth{Mechanism: new("DIGEST-MD5"), Challenge: data}, nil, []string{"privacy"})
		_, _ = compileGlob(string(data))
		for _, cipher := range []string{"", "rc4", "3des"} {
			layer, _ := layerPair(t, cipher)
			if _, err := readReply(&tokenStream{conn: bytes.NewBuffer(data), layer: layer, framing: inRPCs}); err == nil {
				t.Error("a reply passed without the key")
			}
		}
	})
}
