package ipc

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protodelim"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// transferReplies is what a DataNode says in a login: a challenge, and a proof that knows no secret.
func transferReplies(qop string) []byte {
	var replies bytes.Buffer
	for _, payload := range []string{`realm="0",nonce="n",cipher="rc4",qop="` + qop + `"`, "rspauth=0"} {
		_, _ = protodelim.MarshalTo(&replies, &hadooppb.DataTransferEncryptorMessage{
			Status: hadooppb.DataTransferEncryptorMessage_SUCCESS.Enum(), Payload: []byte(payload),
		})
	}
	return replies.Bytes()
}

func TestTransferLoginRefuses(t *testing.T) {
	for qop, want := range map[string]string{"auth,auth-int": "does not offer the protection privacy", "auth-conf": "could not prove"} {
		_, err := TransferLogin{User: "u", Protection: "privacy"}.Secure(duplex{bytes.NewReader(transferReplies(qop)), io.Discard})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s got %v, want %q", qop, err, want)
		}
	}
}

func FuzzTransfer(f *testing.F) {
	f.Add(transferReplies("auth-conf"))
	f.Add([]byte("\x00\x00\x00\x110123456789abcdefg"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := (TransferLogin{Protection: "authentication"}).Secure(duplex{bytes.NewReader(data), io.Discard}); err == nil {
			t.Error("logged in to a DataNode that knows no secret")
		}
		layer, err := newDigestLayer([]byte("key"), "rc4", "out", "in")
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(&tokenStream{conn: bytes.NewBuffer(data), layer: layer, framing: afterLengths}); len(got) > 0 {
			t.Errorf("read %q, which nobody signed", got)
		}
	})
}
