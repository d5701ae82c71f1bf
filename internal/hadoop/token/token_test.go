package token

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"testing"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

func newToken(kind, service string) *hadooppb.Token {
	return &hadooppb.Token{Identifier: []byte("id"), Password: []byte("hunter2"), Kind: &kind, Service: &service}
}

func sample() *Credentials {
	c := &Credentials{}
	c.Add(newToken(KindAMRM, ""))
	c.Add(newToken(KindRM, "10.0.0.1:8032,10.0.0.2:8032"))
	c.Add(newToken(KindHDFS, "127.0.0.1:8020"))
	c.SetSecret("yarn.application.am.keystore", []byte("hunter2"))
	c.SetSecret("ours", bytes.Repeat([]byte("k"), 300))
	return c
}

func TestVLong(t *testing.T) {
	for value, encoded := range map[int64]string{
		0: "00", 127: "7f", 128: "8f80", 256: "8e0100", -112: "90", -113: "8770", -257: "860100",
		math.MaxInt64: "887fffffffffffffff", math.MinInt64: "807fffffffffffffff",
	} {
		b := appendVLong(nil, value)
		if d := (&decoder{rest: b}); hex.EncodeToString(b) != encoded || d.vlong() != value || d.failed {
			t.Errorf("%d encodes as %x, want %s and back", value, b, encoded)
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	data := sample().Marshal()
	if c, err := Parse(data); err != nil || !bytes.Equal(c.Marshal(), data) {
		t.Fatalf("the whole file gives %v, %v", c, err)
	}
	for n := range data {
		if _, err := Parse(data[:n]); err == nil {
			t.Errorf("the first %d bytes were accepted", n)
		}
	}
}

func TestFind(t *testing.T) {
	c := sample()
	for name, test := range map[string]struct {
		got  *hadooppb.Token
		want string
	}{
		"by kind alone":      {c.Find(KindAMRM), KindAMRM},
		"one of a list":      {c.Find(KindRM, "10.0.0.2:8032"), KindRM},
		"another port":       {c.Find(KindRM, "10.0.0.2:803"), ""},
		"another kind":       {c.Find(KindRM, "127.0.0.1:8020"), ""},
		"a name, by its IP":  {c.FindByAddress(t.Context(), KindHDFS, "localhost:8020"), KindHDFS},
		"not for containers": {c.ForContainers().Find(KindAMRM), ""},
		"in nothing":         {(*Credentials)(nil).Find(KindRM), ""},
	} {
		if test.got.GetKind() != test.want {
			t.Errorf("%s: found %q, want %q", name, test.got.GetKind(), test.want)
		}
	}
	if got := c.ForContainers().String(); got != "2 tokens and 1 secrets" {
		t.Errorf("containers get %s", got)
	}
	if printed := fmt.Sprintf("%v %+v", c, c); strings.Contains(printed, "hunter2") || !strings.HasPrefix(printed, "3 tokens") {
		t.Errorf("credentials print as %s", printed)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample().Marshal())
	f.Add([]byte("HDTS\x00\x88\x7f\xff\xff\xff\xff\xff\xff\xff"))
	f.Add([]byte("HDTS\x01\x05\x0a\x03\x0a\x01a"))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := Parse(data)
		if err != nil {
			return
		}
		c.MaxDate()
		if again, err := Parse(c.Marshal()); err != nil || !bytes.Equal(again.Marshal(), c.Marshal()) {
			t.Errorf("what was read does not survive writing: %v", err)
		}
	})
}
