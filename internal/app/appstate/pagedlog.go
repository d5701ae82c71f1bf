package appstate

import (
	"slices"
	"sort"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// pageSize keeps a log of a million small chunks to a few hundred pages.
const pageSize = 64 << 10

// pagedLog holds a log that only grows. Bytes that it has handed out never change.
type pagedLog struct {
	pages []page
	size  int64
}

type page struct {
	offset   int64
	data     []byte
	revision uint64
}

// add appends the part of a chunk that the log lacks.
func (l *pagedLog) add(chunk *pb.Chunk, revision uint64) {
	data := chunk.GetData()
	data = data[min(max(l.size-chunk.GetOffset(), 0), int64(len(data))):]
	if len(data) == 0 {
		return
	}
	if last := len(l.pages) - 1; last >= 0 && len(l.pages[last].data)+len(data) <= pageSize {
		l.pages[last].data = append(l.pages[last].data, data...)
		l.pages[last].revision = revision
	} else {
		l.pages = append(l.pages, page{offset: l.size, data: slices.Clip(data), revision: revision})
	}
	l.size += int64(len(data))
}

func (l *pagedLog) since(revision uint64) (chunks []*pb.Chunk) {
	first := sort.Search(len(l.pages), func(n int) bool { return l.pages[n].revision > revision })
	for _, p := range l.pages[first:] {
		chunks = append(chunks, &pb.Chunk{Offset: p.offset, Data: slices.Clip(p.data)})
	}
	return chunks
}
