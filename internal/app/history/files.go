package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/base/vfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Save adds a state's rows to the files of both tables, and saves its tries, which must be final. It skips instances
// that are there already, so it may be repeated, and several processes may call it at once.
// The state's instances must have ended.
func Save(ctx context.Context, dir appdir.Dir, state *pb.State) error {
	var events, usage, tries error
	var all sync.WaitGroup
	all.Go(func() { events = Events().save(ctx, dir, state) })
	all.Go(func() { usage = Usage().save(ctx, dir, state) })
	all.Go(func() { tries = dir.SaveTries(ctx, state.GetTries()) })
	all.Wait()
	return errors.Join(events, usage, tries)
}

func (t Table[R]) folder(dir appdir.Dir) string { return path.Join(dir.History(), t.name) }

func (t Table[R]) file(dir appdir.Dir, number int) string {
	return path.Join(t.folder(dir), fmt.Sprintf("%06d.arrow", number))
}

// numbers lists the table's files, oldest first.
func (t Table[R]) numbers(ctx context.Context, dir appdir.Dir) ([]int, error) {
	names, err := vfs.Names(ctx, dir.FS, t.folder(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var numbers []int
	for _, name := range names {
		if number, err := strconv.Atoi(strings.TrimSuffix(name, ".arrow")); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func (t Table[R]) load(ctx context.Context, dir appdir.Dir, number int) ([]R, error) {
	name := t.file(dir, number)
	data, err := dir.ReadFile(ctx, name)
	if err != nil {
		return nil, err
	}
	rows, err := t.decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	return rows, nil
}

func (t Table[R]) save(ctx context.Context, dir appdir.Dir, state *pb.State) error {
	const maxTries = 5
	rows := t.Of(state)
	for try := 1; len(rows) > 0; try++ {
		numbers, err := t.numbers(ctx, dir)
		if err != nil {
			return err
		}
		rows = t.unsaved(ctx, dir, numbers, rows)
		if len(rows) == 0 {
			break
		}
		// If the number is taken, someone else has just saved, and may have saved these rows.
		if err := t.create(ctx, dir, slices.Max(append(numbers, 0))+1, rows); !errors.Is(err, fs.ErrExist) || try == maxTries {
			return err
		}
	}
	return nil
}

// unsaved removes the rows of instances that are in the files. Instances are forgotten oldest first, so those
// that are still listed can only be in the newest files.
func (t Table[R]) unsaved(ctx context.Context, dir appdir.Dir, numbers []int, rows []R) []R {
	for _, number := range slices.Backward(numbers) {
		// A file that cannot be read is no reason to save nothing more. Read passes over repeated rows.
		saved, _ := t.load(ctx, dir, number)
		before := len(rows)
		seen := map[string]bool{}
		t.markSeen(seen, saved)
		rows = t.unseen(seen, rows)
		if len(rows) == before || len(rows) == 0 {
			break
		}
	}
	return rows
}

func (t Table[R]) markSeen(seen map[string]bool, rows []R) {
	for n := range rows {
		instance, _ := t.key(&rows[n])
		seen[instance] = true
	}
}

func (t Table[R]) unseen(seen map[string]bool, rows []R) []R {
	kept := rows[:0]
	for n := range rows {
		if instance, _ := t.key(&rows[n]); !seen[instance] {
			kept = append(kept, rows[n])
		}
	}
	return kept
}

func (t Table[R]) create(ctx context.Context, dir appdir.Dir, number int, rows []R) error {
	data, err := t.encode(rows)
	if err != nil {
		return err
	}
	if err := dir.FS.MkdirAll(ctx, t.folder(dir), vfs.Private); err != nil {
		return err
	}
	// The draft is outside the folder, so that a tool that reads the whole folder never sees it.
	return dir.Publish(ctx, appdir.Draft(t.folder(dir)), t.file(dir, number), data)
}

// Read returns the whole table in order of time: the rows in the files, and those of the state that are not there yet.
// Read the state before calling it, so that every instance that the state has forgotten is in the files.
func (t Table[R]) Read(ctx context.Context, dir appdir.Dir, state *pb.State) ([]R, error) {
	numbers, err := t.numbers(ctx, dir)
	if err != nil {
		return nil, err
	}
	var all []R
	seen := map[string]bool{}
	for _, number := range numbers {
		rows, err := t.load(ctx, dir, number)
		if err != nil {
			return nil, err
		}
		rows = t.unseen(seen, rows)
		t.markSeen(seen, rows)
		all = append(all, rows...)
	}
	return t.sorted(append(all, t.unseen(seen, t.of(state))...)), nil
}
