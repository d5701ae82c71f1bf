//go:build slow

package am

import (
	"strings"
	"testing"

	"connectrpc.com/connect/v2"

	"github.com/yarnctl/yarnctl/internal/app/appkey"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Under the race detector, a busy machine does not move 64 MiB in the time that the master allows.
func TestMessageOverTheLimitIsRefused(t *testing.T) {
	s := simulate(t, 1, 0)
	s.await(1, 0)
	_, err := s.api.KillInstance(s.ctx, &pb.KillInstanceRequest{Instance: strings.Repeat("x", appkey.MaxMessage)})
	if connect.CodeOf(err) != connect.CodeResourceExhausted {
		t.Errorf("got %.200v", err)
	}
	s.finish()
}
