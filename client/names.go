package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/errkind"
)

// named returns the user's applications that a name can mean, newest first: all that have not ended, or else the
// newest alone.
func named(ctx context.Context, p platform, name string) ([]*report, error) {
	user, err := p.user(ctx)
	if err != nil {
		return nil, err
	}
	reports, err := listNewestFirst(ctx, p, ListOptions{User: user, Name: name, WithoutHistory: true})
	if err == nil && len(reports) == 0 && name != Current {
		reports, err = listNewestFirst(ctx, p, ListOptions{User: user, Name: name})
	}
	if err != nil {
		return nil, err
	}
	active := slices.DeleteFunc(slices.Clone(reports), func(r *report) bool { return r.State.Ended() })
	switch {
	case len(active) > 0:
		return active, nil
	case len(reports) > 0:
		return reports[:1], nil
	case name == Current:
		return nil, errkind.Mark(ErrNotFound, errors.New(`"current" works only inside one of an application's containers; give its id or name`))
	}
	return nil, errkind.Errorf(ErrNotFound, "%s has no application named %q; yarnctl ls lists them", user, name)
}

// Ambiguity returns nil unless the application was found by a name that several active ones had. Then it returns the
// [ErrInvalid] that lists them, with which every method that would change the application fails.
func (a *Application) Ambiguity() error { return a.ambiguity }

func ambiguity(all []*report) error {
	const mostListed = 20
	if len(all) == 1 {
		return nil
	}
	var list strings.Builder
	for _, r := range all[:min(len(all), mostListed)] {
		fmt.Fprintf(&list, "\n  %s  %s, started %s", r.ID, r.State, r.StartedAt.Format(time.DateTime))
	}
	if len(all) > mostListed {
		fmt.Fprintf(&list, "\n  and %d more, which yarnctl ls lists", len(all)-mostListed)
	}
	return errkind.Errorf(ErrInvalid, "%d applications named %q are active, so nothing was changed; give the id of one:%s", len(all), all[0].Name, &list)
}
