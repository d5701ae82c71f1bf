package ipc

import (
	"bytes"
	"testing"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// FuzzPlainFrames reads what a server sends before or without protection, when no checksum stands in the way.
func FuzzPlainFrames(f *testing.F) {
	f.Add(replyFrame(saslCallID, encode(&hadooppb.RpcSasl{State: hadooppb.RpcSasl_NEGOTIATE.Enum()}), nil))
	f.Add(replyFrame(1, nil, standby))
	f.Add([]byte("\x07\xff\xff\xff\x01"))
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		answer, err := readReply(bytes.NewReader(data))
		if err == nil && (!bytes.Contains(data, answer.body) || (answer.err != nil && answer.err.Error() == "")) {
			t.Errorf("got %+v", answer)
		}
		if message, saslErr := readSASL(bytes.NewReader(data)); saslErr == nil && (err != nil || message == nil) {
			t.Errorf("a SASL message %v in what is no reply: %v", message, err)
		}
	})
}
