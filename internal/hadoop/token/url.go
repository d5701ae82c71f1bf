package token

import (
	"encoding/base64"
	"strings"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// URLString returns a token, password and all, in the form that Hadoop's web services take.
func URLString(t *hadooppb.Token) string {
	return base64.RawURLEncoding.EncodeToString(appendToken(nil, t))
}

// FromURLString is the reverse of URLString. It reports false for a damaged token.
func FromURLString(text string) (*hadooppb.Token, bool) {
	data, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "="))
	d := &decoder{rest: data}
	t := d.token()
	return t, err == nil && !d.failed
}
