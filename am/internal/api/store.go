package api

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/am/internal/kv"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// A message above bulky bytes takes its turn, so that a hundred workers that fetch one large value at the
	// same moment do not each have a copy in the master's memory.
	bulky = 128 << 10
	// inTransit is the room for such messages in each direction. One that is larger still goes alone.
	inTransit = 36 << 20
	// transferWithin is how long a peer that has stalled keeps its turn.
	transferWithin = 30 * time.Second
)

type storeService struct {
	store             *kv.Store
	requests, replies *semaphore.Weighted
}

func newStoreService(store *kv.Store) *storeService {
	return &storeService{store: store, requests: semaphore.NewWeighted(inTransit), replies: semaphore.NewWeighted(inTransit)}
}

func (s *storeService) Transact(ctx context.Context, request *pb.TransactRequest) (*pb.TransactResponse, error) {
	response, err := s.store.Transact(ctx, request)
	if err == nil {
		err = AwaitTurn(ctx, response)
	}
	return response, asCode(err)
}

func (s *storeService) GetChanges(ctx context.Context, request *pb.GetChangesRequest) (*pb.GetChangesResponse, error) {
	waiting, cancel := context.WithTimeout(ctx, patience(request.GetWaitMs()))
	defer cancel()
	response, err := s.store.Changes(waiting, request.GetRange(), request.GetAfterRevision())
	if err == nil {
		err = AwaitTurn(ctx, response)
	}
	return response, asCode(err)
}

// exchange is a request's claim on the room for replies, which it holds until its reply has been written.
type exchange struct {
	writer http.ResponseWriter
	room   *semaphore.Weighted
	held   int64
}

type exchangeKey struct{}

// admit has a bulky request wait for its turn before its body is read.
func (s *storeService) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Clients give it a connection of its own, since a body that waits uses up HTTP/2's shared window.
		if size := min(r.ContentLength, inTransit); size > bulky {
			if s.requests.Acquire(r.Context(), size) != nil {
				return
			}
			defer s.requests.Release(size)
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferWithin)) // it fails only on a closed connection
		}
		e := &exchange{writer: w, room: s.replies}
		defer func() { s.replies.Release(e.held) }()
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, e)))
	})
}

// AwaitTurn holds a bulky reply back until there is room for it. A call may use it once.
func AwaitTurn(ctx context.Context, reply proto.Message) error {
	e, _ := ctx.Value(exchangeKey{}).(*exchange)
	size := int64(min(proto.Size(reply), inTransit))
	if size <= bulky {
		return nil
	}
	if err := e.room.Acquire(ctx, size); err != nil {
		return err
	}
	e.held = size
	return http.NewResponseController(e.writer).SetWriteDeadline(time.Now().Add(transferWithin))
}
