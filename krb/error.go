package krb

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"
)

// An Error is a Kerberos failure. Its text is one sentence, Cause and then Fix, and holds no secret.
type Error struct {
	Cause string // what went wrong
	Fix   string // what to do about it

	err  error
	code int32 // the error code of the KDC or server, if it sent one
}

func (e *Error) Error() string { return e.Cause + "; " + e.Fix }

// Unwrap returns the underlying error, such as [context.Canceled], or nil.
func (e *Error) Unwrap() error { return e.err }

// failf returns an error with the given fix and a formatted cause, which may wrap an error with %w.
func failf(fix, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	return &Error{Cause: cause.Error(), Fix: fix, err: errors.Unwrap(cause)}
}

func interrupted(doing string, err error) *Error {
	return failf("try again", "interrupted while %s (%w)", doing, err)
}

// withoutPath strips the operation and file name from an error, for sentences that have their own.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func hasCode(err error, code int32) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.code == code
}

func timeText(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// refusal explains a KRB-ERROR that peer sent when we asked for, or presented, a ticket for server.
func (c *Client) refusal(refused *messages.KRBError, peer string, server principal) *Error {
	e := c.explain(refused, peer, server)
	e.code = refused.ErrorCode
	return e
}

func (c *Client) explain(refused *messages.KRBError, peer string, server principal) *Error {
	const askAdmin = "ask your Kerberos administrator"
	skew := c.now().Sub(refused.STime)
	switch refused.ErrorCode {
	case errorcode.KRB_AP_ERR_SKEW, errorcode.KRB_AP_ERR_TKT_NYV:
		return clockSkew(skew, peer)
	case errorcode.KRB_AP_ERR_TKT_EXPIRED, errorcode.KDC_ERR_NEVER_VALID, errorcode.KDC_ERR_TGT_REVOKED:
		if skew.Abs() > c.config.clockSkew() {
			return clockSkew(skew, peer)
		}
		return failf(c.loginAgain(), "%s says that the Kerberos ticket of %s has expired", peer, c.self)
	case errorcode.KDC_ERR_C_PRINCIPAL_UNKNOWN:
		return failf("check the principal's spelling and realm, or "+askAdmin, "%s does not know the principal %s", peer, c.self)
	case errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN:
		if server.isTGS() {
			return failf(askAdmin+" about the trust between the realms, and check [capaths] and [domain_realm] in krb5.conf",
				"%s has no trust that leads to the realm %s", peer, server.parts[1])
		}
		return failf("name the server by the full host name in its principal, and check the service's principal setting and [domain_realm] in krb5.conf",
			"%s does not know the service principal %s", peer, server)
	case errorcode.KDC_ERR_PREAUTH_FAILED:
		return c.wrongKeytab()
	case errorcode.KDC_ERR_CLIENT_REVOKED, errorcode.KDC_ERR_NAME_EXP:
		return failf(askAdmin+" to enable it", "%s says that the account %s is locked, disabled or expired", peer, c.self)
	case errorcode.KDC_ERR_KEY_EXPIRED:
		return failf("change it with kpasswd and make a new keytab", "the password of %s has expired", c.self)
	case errorcode.KDC_ERR_ETYPE_NOSUPP:
		return failf("check the enctypes in krb5.conf and any keytab, or "+askAdmin+" for AES keys",
			"%s has no encryption type in common with %s and %s", peer, c.self, server)
	case errorcode.KRB_AP_ERR_BAD_INTEGRITY, errorcode.KRB_AP_ERR_MODIFIED, errorcode.KRB_AP_ERR_BADKEYVER,
		errorcode.KRB_AP_ERR_NOKEY, errorcode.KRB_AP_ERR_NOT_US:
		return failf(c.loginAgain()+", and if that does not help "+askAdmin+" whether its key has changed",
			"%s cannot decrypt the ticket presented for %s", peer, server)
	}
	reason := strings.TrimSpace(fmt.Sprintf("%s %.100q", errorcode.Lookup(refused.ErrorCode), refused.EText))
	return failf(askAdmin, "%s refused %s access to %s: %s", peer, c.self, server, strings.TrimSuffix(reason, ` ""`))
}

func clockSkew(ahead time.Duration, peer string) *Error {
	direction := "ahead of"
	if ahead < 0 {
		direction = "behind"
	}
	return failf("synchronize the clocks with NTP",
		"clock skew too great for Kerberos: this machine is %s %s %s", ahead.Abs().Round(time.Second), direction, peer)
}

func (c *Client) wrongKeytab() *Error {
	return failf("get a current keytab, since a password change or ktadd makes older ones useless",
		"the keytab %s holds a wrong or outdated key for %s", c.keytab, c.self)
}

func (c *Client) loginAgain() string {
	if c.keytab != "" {
		return "try again"
	}
	return "run kinit"
}
