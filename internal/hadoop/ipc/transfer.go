package ipc

import (
	"bufio"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protodelim"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// transferMagic opens a connection to a DataNode's transfer port that begins with a login.
const transferMagic = "\xde\xad\xbe\xef"

var errTransferCipher = errors.New("it chose a cipher other than AES; ask an administrator about dfs.encrypt.data.transfer.cipher.suites")

// TransferLogin is a login at a DataNode's transfer port, with a block's token or the NameNode's encryption key.
type TransferLogin struct {
	User   string
	Secret []byte
	// Protection is the least that the DataNode must offer. The most that it offers is used.
	Protection string
}

type duplex struct {
	io.Reader
	io.Writer
}

// Secure logs in over conn, and returns the stream to use from then on. One goroutine may read it while another writes.
func (l TransferLogin) Secure(conn io.ReadWriter) (io.ReadWriter, error) {
	r := bufio.NewReader(conn)
	challenge, err := exchange(r, conn, transferMagic, &hadooppb.DataTransferEncryptorMessage{Payload: []byte{}})
	if err != nil {
		return nil, err
	}
	levels := []string{privacy.name, integrity.name, authentication.name}
	d := &digest{username: l.User, password: base64.StdEncoding.EncodeToString(l.Secret), uri: "hdfs/0"}
	// Without AES this cipher carries the blocks, and 3DES is many times slower.
	response, err := d.answer(challenge.GetPayload(), levels[:slices.Index(levels, l.Protection)+1], []string{"rc4", "3des"})
	if err != nil && d.nonce != "" && d.level == (protection{}) {
		return nil, fmt.Errorf("it does not offer the protection %s; set the cluster's dfs.data.transfer.protection in hdfs-site.xml", l.Protection)
	} else if err != nil {
		return nil, err
	}
	request := &hadooppb.DataTransferEncryptorMessage{Payload: response}
	if d.level == privacy {
		request.CipherOption = []*hadooppb.CipherOption{{Suite: hadooppb.CipherSuite_AES_CTR_NOPADDING.Enum()}}
	}
	outcome, err := exchange(r, conn, "", request)
	if err != nil {
		return nil, err
	}
	_, layer, err := d.finish(outcome.GetPayload())
	switch {
	case err != nil:
		return nil, err
	case layer == nil:
		return duplex{r, conn}, nil
	case d.level == privacy && len(outcome.GetCipherOption()) > 0:
		return withAES(duplex{r, conn}, layer, outcome.GetCipherOption()[0])
	}
	return &tokenStream{conn: duplex{r, conn}, layer: layer, framing: afterLengths}, nil
}

// exchange takes one step of the login.
func exchange(r *bufio.Reader, w io.Writer, prefix string, request *hadooppb.DataTransferEncryptorMessage) (*hadooppb.DataTransferEncryptorMessage, error) {
	request.Status = hadooppb.DataTransferEncryptorMessage_SUCCESS.Enum()
	message := bytes.NewBufferString(prefix)
	if _, err := protodelim.MarshalTo(message, request); err != nil {
		return nil, err
	}
	if _, err := message.WriteTo(w); err != nil {
		return nil, err
	}
	response := &hadooppb.DataTransferEncryptorMessage{}
	if err := protodelim.UnmarshalFrom(r, response); err != nil {
		return nil, err
	}
	if response.GetStatus() != hadooppb.DataTransferEncryptorMessage_SUCCESS {
		return nil, fmt.Errorf("it refused the login: %w", NewRemoteError("IOException", response.GetMessage()))
	}
	return response, nil
}

// withAES encrypts conn with the keys that the DataNode has sent under the login's own cipher.
func withAES(conn duplex, layer securityLayer, option *hadooppb.CipherOption) (io.ReadWriter, error) {
	newStream := func(wrapped, iv []byte) (cipher.Stream, error) {
		if option.GetSuite() != hadooppb.CipherSuite_AES_CTR_NOPADDING || len(iv) != aes.BlockSize {
			return nil, errTransferCipher
		}
		key, err := layer.unwrap(wrapped)
		if err != nil {
			return nil, err
		}
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		return cipher.NewCTR(block, iv), nil
	}
	out, err := newStream(option.GetInKey(), option.GetInIv())
	if err != nil {
		return nil, err
	}
	in, err := newStream(option.GetOutKey(), option.GetOutIv())
	if err != nil {
		return nil, err
	}
	return duplex{cipher.StreamReader{S: in, R: conn}, cipher.StreamWriter{S: out, W: conn}}, nil
}

// afterLengths puts each token after its length, as DataNodes do.
var afterLengths = framing{
	frame: func(token []byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...)
	},
	read: func(r io.Reader) ([]byte, error) {
		var length uint32
		if err := binary.Read(r, binary.BigEndian, &length); err != nil {
			return nil, err
		}
		var token bytes.Buffer // grows with what arrives, not with what a length claims
		_, err := io.CopyN(&token, r, int64(length))
		return token.Bytes(), err
	},
}
