package kv

import (
	"iter"
	"strings"

	"github.com/tidwall/btree"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// itemOverhead is about what an item costs in memory beyond its text, so that tiny ones count too.
const itemOverhead = 200

// table is the store at one revision. A fork costs nothing until it is written to, so readers keep the table
// that they have, and a transaction that fails is simply dropped. Items are never modified.
type table struct {
	items *btree.Map[string, *pb.Item]
	// owned counts each owner's keys.
	owned    *btree.Map[string, int]
	size     int
	revision uint64
}

func newTable() *table {
	return &table{items: new(btree.Map[string, *pb.Item]), owned: new(btree.Map[string, int])}
}

func (t *table) fork() *table {
	return &table{items: t.items.Copy(), owned: t.owned.Copy(), size: t.size, revision: t.revision}
}

func sizeOf(item *pb.Item) int {
	return len(item.GetKey()) + len(item.GetValue()) + len(item.GetOwner()) + itemOverhead
}

func (t *table) get(key string) *pb.Item {
	item, _ := t.items.Get(key)
	return item
}

func contains(r *pb.KeyRange, key string) bool {
	return r == nil || ((r.Key == nil || key == r.GetKey()) && strings.HasPrefix(key, r.GetPrefix()) &&
		key >= r.GetStart() && (r.GetEnd() == "" || key < r.GetEnd()))
}

// within yields the items of a range in the order of their keys.
func (t *table) within(r *pb.KeyRange) iter.Seq[*pb.Item] {
	return func(yield func(*pb.Item) bool) {
		t.items.Ascend(max(r.GetKey(), r.GetPrefix(), r.GetStart()), func(key string, item *pb.Item) bool {
			return contains(r, key) && yield(item)
		})
	}
}

func (t *table) apply(event *pb.KeyEvent) {
	item := event.GetItem()
	var old *pb.Item
	if event.GetDeleted() {
		old, _ = t.items.Delete(item.GetKey())
	} else {
		old, _ = t.items.Set(item.GetKey(), item)
		t.account(item, 1)
	}
	if old != nil {
		t.account(old, -1)
	}
}

func (t *table) account(item *pb.Item, sign int) {
	t.size += sign * sizeOf(item)
	if owner := item.GetOwner(); owner != "" {
		if count, _ := t.owned.Get(owner); count+sign == 0 {
			t.owned.Delete(owner)
		} else {
			t.owned.Set(owner, count+sign)
		}
	}
}

func (t *table) replay(change *pb.StoreChange) {
	for _, event := range change.GetEvents() {
		t.apply(event)
	}
	t.revision = change.GetRevision()
}

func deletion(item *pb.Item) *pb.KeyEvent {
	return &pb.KeyEvent{Item: &pb.Item{Key: item.GetKey()}, Deleted: true}
}
