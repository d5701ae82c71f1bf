package krb

import (
	"encoding/binary"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// These tests forge what no real server sends. TestJavaAcceptor proves the formats themselves.

var loginTime = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

func pendingContext() *Context {
	client := &Client{config: &config{newProfile()}, logger: slog.New(slog.DiscardHandler), now: time.Now}
	return &Context{
		client: client, key: testKey,
		ticket:        &ticket{server: must(parsePrincipal("yarn/rm@A")), key: testKey},
		authenticator: types.Authenticator{CTime: loginTime, Cusec: 6},
	}
}

func apReply(k key, microseconds int, sequence int64) []byte {
	plain := must(asn1.Marshal(messages.EncAPRepPart{CTime: loginTime, Cusec: microseconds, SequenceNumber: sequence}))
	sealed := must(k.encrypt(asn1tools.AddASNAppTag(plain, asnAppTag.EncAPRepPart), keyusage.AP_REP_ENCPART))
	reply := must(asn1.Marshal(messages.APRep{PVNO: 5, MsgType: msgtype.KRB_AP_REP, EncPart: sealed}))
	return frameToken(tokenAPReply, asn1tools.AddASNAppTag(reply, asnAppTag.APREP))
}

func krbError(code int32, serverTime time.Time) []byte {
	e := messages.NewKRBError(tgsPrincipal("A", "A").wireName(), "A", code, "")
	e.STime = serverTime.UTC()
	return must(e.Marshal())
}

func serverToken(flags byte, sequence uint64, msg string) []byte {
	return must(wrap(testKey, keyusage.GSSAPI_ACCEPTOR_SEAL, wrapHeader(flags|flagFromAcceptor, sequence), []byte(msg)))
}

func establishedContext(t *testing.T, sequence int64) *Context {
	t.Helper()
	x := pendingContext()
	if err := x.Accept(apReply(testKey, 6, sequence)); err != nil {
		t.Fatal(err)
	}
	return x
}

func TestAcceptRefusesImpostors(t *testing.T) {
	x := pendingContext()
	good := apReply(testKey, 6, 1)
	for _, reply := range [][]byte{nil, good[:len(good)-1], apReply(key{18, make([]byte, 32)}, 6, 1), apReply(testKey, 7, 1)} {
		wantError(t, x.Accept(reply), "did not prove that it is yarn/rm@A")
	}
	wantError(t, x.Accept(frameToken(tokenError, krbError(errorcode.KRB_AP_ERR_SKEW, inHours(2)))), "clock skew", "behind the server")
	_, err := x.Wrap(nil, true)
	wantError(t, err, "not established")
	_, _, err = x.Unwrap(serverToken(0, 0, "early"))
	wantError(t, err, "not established")
	wantError(t, establishedContext(t, 1).Accept(good), "already established")
}

func TestUnwrapUndoesRotation(t *testing.T) {
	for _, flags := range []byte{0, flagSealed} {
		for _, rotation := range []int{0, 12, 28, 1000} {
			token := serverToken(flags, 0xffffffff, "message")
			body := token[headerSize:]
			cut := len(body) - rotation%len(body)
			token = slices.Concat(token[:headerSize], body[cut:], body[:cut])
			binary.BigEndian.PutUint16(token[rotationOffset:], uint16(rotation))
			msg, sealed, err := establishedContext(t, -1).Unwrap(token)
			if err != nil || string(msg) != "message" || sealed != (flags == flagSealed) {
				t.Errorf("flags %d, rotation %d: got %q, %v, %v", flags, rotation, msg, sealed, err)
			}
		}
	}
}

func TestUnwrapRefusesTampering(t *testing.T) {
	for _, flags := range []byte{0, flagSealed} {
		x := establishedContext(t, 5)
		refuse := func(token []byte, want string) {
			t.Helper()
			_, _, err := x.Unwrap(token)
			wantError(t, err, want)
		}
		token := serverToken(flags, 5, "message")
		for i := range token {
			altered := slices.Clone(token)
			altered[i] ^= 2
			refuse(altered, "integrity")
			refuse(token[:i], "integrity")
		}
		x.nextSend = 5
		refuse(must(x.Wrap([]byte("reflected"), flags == flagSealed)), "integrity")
		refuse(serverToken(flags, 6, "early"), "out of order")
		if _, _, err := x.Unwrap(token); err != nil {
			t.Fatal(err)
		}
		refuse(token, "repeated")
	}
}

func FuzzAccept(f *testing.F) {
	f.Add(apReply(key{18, make([]byte, 32)}, 6, 1))
	f.Add(frameToken(tokenError, krbError(errorcode.KRB_AP_ERR_MODIFIED, loginTime)))
	f.Fuzz(func(t *testing.T, reply []byte) { wantError(t, pendingContext().Accept(reply)) })
}

func FuzzUnwrap(f *testing.F) {
	f.Add(serverToken(0, 1, "message"))
	f.Add(serverToken(flagSealed, 1, "message"))
	f.Fuzz(func(t *testing.T, token []byte) {
		if msg, _, err := establishedContext(t, 1).Unwrap(token); err == nil && string(msg) != "message" {
			t.Errorf("accepted the forgery %q", msg)
		}
	})
}
