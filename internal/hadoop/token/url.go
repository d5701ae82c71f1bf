package token

import (
	"encoding/base64"
	"strings"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// URLString returns a token, password and all, in the form that Hadoop's web services take.
func URLString(t *hadooppb.Token) string {
	return base64.RawURLEncoding.EncodeToString(appendFields(nil, t.GetIdentifier(), t.GetPassword(), []byte(t.GetKind()), []byte(t.GetService())))
}

// FromURLString is the reverse of URLString. It reports false for a damaged token.
func FromURLString(text string) (*hadooppb.Token, bool) {
	data, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "="))
	d := &decoder{rest: data}
	t := d.token()
	return t, err == nil && !d.failed
}

func (d *decoder) token() *hadooppb.Token {
	return &hadooppb.Token{Identifier: d.bytes(), Password: d.bytes(), Kind: new(d.text()), Service: new(d.text())}
}
