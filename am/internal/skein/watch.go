package skein

import (
	"context"
	"errors"
	"io"
	"slices"

	skeinpb "github.com/yarnctl/yarnctl/proto/skein"
	"github.com/yarnctl/yarnctl/proto/skein/skeinpbconnect"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// watchStream holds all the watches of one client, whose events must reach it in the order of the changes.
type watchStream struct {
	*appMaster
	stream  skeinpbconnect.AppMasterWatchServerStream
	watches []watch
	lastID  int32
	// revision is that of the last change that was offered to the watches.
	revision uint64
}

type watch struct {
	*skeinpb.WatchCreateRequest
	id    int32
	after uint64
}

func (m *appMaster) Watch(ctx context.Context, stream skeinpbconnect.AppMasterWatchServerStream) error {
	w := &watchStream{appMaster: m, stream: stream}
	for {
		request, err := w.forwardUntilRequest(ctx)
		if err == nil {
			err = w.answer(ctx, request)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return asCode(err)
		}
	}
}

// forwardUntilRequest sends events until the client's next request has come.
func (w *watchStream) forwardUntilRequest(ctx context.Context) (*skeinpb.WatchRequest, error) {
	type received struct {
		request *skeinpb.WatchRequest
		err     error
	}
	next := make(chan received, 1)
	quiet, interrupt := context.WithCancel(ctx)
	defer interrupt()
	// If the call ends first, the server closes the request, and that ends this goroutine.
	go func() {
		defer interrupt()
		request, err := w.stream.Receive()
		next <- received{request, err}
	}()
	for len(w.watches) > 0 && quiet.Err() == nil {
		if err := w.forward(quiet); err != nil {
			return nil, err
		}
	}
	select {
	case r := <-next:
		return r.request, r.err
	case <-ctx.Done():
		return nil, context.Canceled
	}
}

func (w *watchStream) answer(ctx context.Context, request *skeinpb.WatchRequest) error {
	if cancel := request.GetCancel(); cancel != nil {
		w.watches = slices.DeleteFunc(w.watches, func(each watch) bool { return each.id == cancel.GetWatchId() })
		return w.stream.Send(&skeinpb.WatchResponse{Type: skeinpb.WatchResponse_CANCEL, WatchId: cancel.GetWatchId()})
	}
	if request.GetCreate() == nil {
		return invalid("a request must create a watch or cancel one")
	}
	now, err := w.Store.Transact(ctx, &pb.TransactRequest{})
	if err != nil {
		return err
	}
	if len(w.watches) == 0 {
		w.revision = now.GetRevision()
	}
	w.lastID++
	w.watches = append(w.watches, watch{WatchCreateRequest: request.GetCreate(), id: w.lastID, after: now.GetRevision()})
	return w.stream.Send(&skeinpb.WatchResponse{Type: skeinpb.WatchResponse_CREATE, WatchId: w.lastID})
}

// forward waits for changes until ctx ends, and sends each event to the watches that want it.
func (w *watchStream) forward(ctx context.Context) error {
	response, err := w.Store.Changes(ctx, nil, w.revision)
	if err != nil {
		return err
	}
	w.revision = response.GetRevision()
	for _, change := range response.GetChanges() {
		for _, event := range change.GetEvents() {
			kind := skeinpb.WatchResponse_PUT
			if event.GetDeleted() {
				kind = skeinpb.WatchResponse_DELETE
			}
			for _, each := range w.watches {
				if change.GetRevision() <= each.after || !each.wants(event) {
					continue
				}
				if err := w.stream.Send(&skeinpb.WatchResponse{Type: kind, WatchId: each.id, Event: []*skeinpb.KeyValue{toKeyValue(event.GetItem())}}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (w watch) wants(event *pb.KeyEvent) bool {
	key, kind := event.GetItem().GetKey(), w.GetEventType()
	return key >= w.GetStart() && (w.GetEnd() == "" || key < w.GetEnd()) &&
		(kind == skeinpb.WatchCreateRequest_ALL || (kind == skeinpb.WatchCreateRequest_DELETE) == event.GetDeleted())
}
