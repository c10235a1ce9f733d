package idfile

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/rebuild"
)

const (
	sampleSize = 500
	idsNamed   = 10
	patience   = 3 * time.Second

	skipHint = "If the ids are right, give --skip-checks"
)

// Check tries a file's ids on a list's query. An id without a row passes for that
// of a deleted row, unless it looks like a header, or unlike the ids that have rows.
type Check struct {
	Engine *rebuild.Engine
	List   hotkeys.List
	// Adding is for ids that are to be registered, some of which must have rows.
	Adding bool
	// Skip runs no query, and trusts the ids under a header.
	Skip bool
}

// Run refuses a file that seems misread, and otherwise may return a warning.
func (c Check) Run(ctx context.Context, file File) (warning string, err error) {
	if c.Skip {
		if file.header != "" {
			return "", nil
		}
		return "", c.untried(ctx, file)
	}
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	query := c.Engine.Query(c.List)
	found, err := try(bounded, query, file.IDs)
	if _, ofAnID := errors.AsType[*load.IDError](err); ofAnID && c.Adding {
		return "", fmt.Errorf("the ids cannot be loaded: %w. %s", err, skipHint)
	}
	if err != nil {
		return "the ids could not be tried: " + err.Error(), c.untried(ctx, file)
	}
	if len(found.rowless) == 0 {
		return "", nil
	}
	warning = fmt.Sprintf("the query finds no row for %d of the %d ids tried", len(found.rowless), found.tried)
	warning += fmt.Sprintf(", such as %.60q", found.rowless[:min(idsNamed, len(found.rowless))])
	if found.usual == 0 && c.Adding {
		return "", fmt.Errorf("%s; check the file and --column. %s", warning, skipHint)
	}
	suspects, err := c.refuseJunk(ctx, file, found.rowless, found.usual)
	if count, example := query.Malformed(bounded, slices.Values(suspects)); err == nil && count > 0 {
		err = fmt.Errorf("%w; correct or delete its line", example)
	}
	return warning, err
}

// trial is what the query said of some ids.
type trial struct {
	tried   int
	rowless []string
	usual   spelling // of the ids that have rows
}

// try loads a sample, and then the ids that are spelled unlike it, so that a stray line in a large file is tried too.
func try(ctx context.Context, query load.Loader, ids *hotkeys.IDSet) (t trial, err error) {
	add := func(batch []string) error {
		_, records, err := load.Records(ctx, query, batch...)
		for i, record := range records {
			if t.tried++; record == nil {
				t.rowless = append(t.rowless, batch[i])
			} else {
				t.usual |= spellingOf(batch[i])
			}
		}
		return err
	}
	if err := add(ids.Sample(sampleSize)); err != nil || t.tried == ids.Len() || t.usual == 0 {
		return t, err
	}
	if rest := slices.DeleteFunc(t.usual.misfits(ids), func(id string) bool { return slices.Contains(t.rowless, id) }); len(rest) > 0 {
		err = add(rest)
	}
	return t, err
}

// untried judges a file without the query. Only plain ids are then registered on trust.
func (c Check) untried(ctx context.Context, file File) error {
	ids, usual := []string{file.IDs.At(0)}, spelling(0)
	if c.Adding {
		usual = plainSpelling | spellingOf(ids[0])&noDigits // a word below codes is likely a total
		ids = append(ids, usual.misfits(file.IDs)...)
	}
	if _, repeated := file.IDs.Index(file.header); repeated {
		ids = append(ids, file.header)
	}
	_, err := c.refuseJunk(ctx, file, ids, usual)
	return err
}

// A column's name has no digit, or a few at its end, as in md5.
var likeAHeader = regexp.MustCompile(`^(\D+|[\pL_]+\d{1,3})$`)

// refuseJunk judges ids that are not known to have rows. It passes over registered
// ones, so that any of those can be removed, and returns the others.
func (c Check) refuseJunk(ctx context.Context, file File, doubtful []string, usual spelling) (unregistered []string, err error) {
	ids, err := hotkeys.IDSetOf(doubtful...)
	if err != nil {
		return nil, err
	}
	list := c.List
	list.IDsQuery = "" // it may be slow, or fail as the query did
	registered, err := c.Engine.IDs.Members(ctx, list, ids)
	if err != nil {
		return nil, err
	}
	for i, id := range ids.Range(0, ids.Len()) {
		misfit := usual != 0 && !usual.fits(id)
		switch {
		case registered.Has[i]:
			continue
		case file.header == "" && id == file.IDs.At(0) && likeAHeader.MatchString(id):
			return nil, fmt.Errorf(`the first line, %s, may be an id, a header or a title; if it is a header, name it with --column; `+
				`otherwise put the line "id" above the first id`, excerpt(id))
		case misfit && c.Skip:
			return nil, fmt.Errorf(`%s may not be an id; if it is, put the line "id" above the first id`, excerpt(id))
		case misfit || id == file.header:
			return nil, fmt.Errorf("%s is not known to have a row, and is spelled unusually, as a title, a total, a comment "+
				"or a formatted number would be; correct or delete its line. %s", excerpt(id), skipHint)
		}
		unregistered = append(unregistered, id)
	}
	return unregistered, nil
}
