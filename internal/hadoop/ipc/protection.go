package ipc

import (
	"fmt"
	"io"
	"slices"
	"strings"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// protection is a level of hadoop.rpc.protection, as each party spells it.
type protection struct {
	name string // in Hadoop's configuration
	qop  string // in DIGEST-MD5
	bit  byte   // in GSSAPI
}

var (
	authentication = protection{"authentication", "auth", 1}
	integrity      = protection{"integrity", "auth-int", 2}
	privacy        = protection{"privacy", "auth-conf", 4}
)

// chooseProtection picks the first wanted level that the server offers.
func chooseProtection(wanted []string, offered func(protection) bool) (protection, error) {
	theirs := slices.DeleteFunc([]protection{authentication, integrity, privacy}, func(p protection) bool { return !offered(p) })
	var names []string
	for _, p := range theirs {
		names = append(names, p.name)
	}
	for _, name := range wanted {
		if i := slices.Index(names, name); i >= 0 {
			return theirs[i], nil
		}
	}
	return protection{}, refusal(fmt.Sprintf("it requires hadoop.rpc.protection=%s but ours is %s; set the server's value in core-site.xml",
		strings.Join(names, ","), strings.Join(wanted, ",")))
}

// securityLayer signs or seals the traffic after a login. One goroutine may
// wrap while another unwraps.
type securityLayer interface {
	wrap(message []byte) ([]byte, error)
	unwrap(token []byte) ([]byte, error)
}

// saslBuffer is the largest token that either side announces. We keep to it, but Hadoop's servers send larger ones.
const saslBuffer = 65536

// tokenOverhead is more than any layer adds to a message.
const tokenOverhead = 256

// tokenStream carries a stream as SASL tokens. One goroutine may write while another reads.
type tokenStream struct {
	conn    io.ReadWriter
	layer   securityLayer
	framing framing
	rest    []byte
}

// framing is how a protocol sets its tokens apart.
type framing struct {
	frame func(token []byte) []byte
	read  func(io.Reader) (token []byte, err error)
}

// inRPCs puts each token in an RPC message.
var inRPCs = framing{
	frame: func(token []byte) []byte {
		return saslFrame(&hadooppb.RpcSasl{State: hadooppb.RpcSasl_WRAP.Enum(), Token: token})
	},
	read: func(r io.Reader) ([]byte, error) {
		message, err := readSASL(r)
		return message.GetToken(), err
	},
}

func (s *tokenStream) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, saslBuffer-tokenOverhead) {
		token, err := s.layer.wrap(chunk)
		if err != nil {
			return 0, err
		}
		if _, err := s.conn.Write(s.framing.frame(token)); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (s *tokenStream) Read(p []byte) (int, error) {
	for len(s.rest) == 0 {
		token, err := s.framing.read(s.conn)
		if err != nil {
			return 0, err
		}
		s.rest, err = s.layer.unwrap(token)
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}
