package hotkeys

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"time"
)

const (
	longestIDsQueryPause = time.Minute
	idsQueryRetry        = 5 * time.Second
)

// ShardOf returns the shard that an id belongs to.
func ShardOf(id []byte, shards int) int {
	if shards <= 1 {
		return 0
	}
	return int(crc32.ChecksumIEEE(id) % uint32(shards))
}

// IDSource reads one list's ids for all of its subscribers in a process: those
// of ids_query, then the rest of hot_keys. It reads only when they may have changed.
type IDSource struct {
	sources *IDSources
	name    string
	parts   []*part // guarded by sources.mu

	// turn is held by the one subscriber that may read, and guards the rest. The others wait for its result.
	turn      chan struct{}
	list      List // as of the last read
	reads     int
	queriedAt time.Time
	queryErr  error
}

// part is one shard of so many, which its subscribers share.
type part struct {
	shard, shards int
	subscribers   int // guarded by sources.mu

	registered *IDSet // from hot_keys; nil until a read has included the part
	revision   string
	queried    *IDSet // the last result of ids_query
	query      string // the one that gave it
	all        *IDSet // nil if it is yet to be joined from those two
}

// outdated reports whether there is anything to read for a subscriber that knows the list so.
func (s *IDSource) outdated(list List, p *part) bool {
	return p.registered == nil || p.revision != list.IDsRevision || s.queryDue(list)
}

func (s *IDSource) queryDue(list List) bool {
	pause := min(max(list.TTL/2, time.Second), longestIDsQueryPause)
	if s.queryErr != nil {
		pause = idsQueryRetry
	}
	return s.list.IDsQuery != list.IDsQuery || list.IDsQuery != "" && time.Since(s.queriedAt) > pause
}

// read brings every part up to date. If it fails, it changes nothing.
func (s *IDSource) read(ctx context.Context, list List) error {
	// Subscribers learn of an edit at different times, and revisions have no order.
	// So the registry decides, or one that lags would undo the others' reads.
	if s.reads > 0 && (list.IDsRevision != s.list.IDsRevision || list.IDsQuery != s.list.IDsQuery) {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		if now, err := s.sources.registry.List(ctx, s.name); err == nil {
			list = now
		} else if !errors.Is(err, ErrNoSuchList) {
			return err
		}
	}
	s.sources.mu.Lock()
	parts := slices.Clone(s.parts)
	s.sources.mu.Unlock()

	behind := slices.DeleteFunc(slices.Clone(parts), func(p *part) bool { return p.registered != nil && p.revision == list.IDsRevision })
	registered, visit := split(behind, list.IDCount, (*IDSet).AddNew)
	if len(behind) > 0 {
		if err := s.sources.registry.readIDs(ctx, list, visit); err != nil {
			return err
		}
	}
	if s.queryDue(list) || slices.ContainsFunc(parts, func(p *part) bool { return p.registered == nil }) {
		if err := s.runQuery(ctx, list.IDsQuery, parts); err != nil {
			return err
		}
	}
	for i, p := range behind {
		p.revision = list.IDsRevision
		p.replace(&p.registered, registered[i])
	}
	s.list = list
	s.reads++
	return nil
}

// runQuery keeps the query's error for all subscribers. It fails only if its caller has left, which is no news for the others.
func (s *IDSource) runQuery(ctx context.Context, query string, parts []*part) error {
	var err error
	queried, visit := split(parts, 0, (*IDSet).Add)
	if query != "" {
		err = s.sources.db.EachID(ctx, query, visit)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if s.queriedAt, s.queryErr = time.Now(), err; err == nil {
		for i, p := range parts {
			p.query = query
			p.replace(&p.queried, queried[i])
		}
	}
	return nil
}

// replace keeps a set that has not changed, so that its subscribers have nothing to do.
func (p *part) replace(set **IDSet, next *IDSet) {
	if *set == nil || !(*set).Equal(next) {
		*set, p.all = next, nil
	}
}

// split returns an empty set for each part, and a visitor that deals ids out to them and drops the others.
func split(parts []*part, ids int, insert func(*IDSet, []byte) error) (sets []*IDSet, visit func([]byte) error) {
	var splits [][]*IDSet // for each number of shards, by shard
	for _, p := range parts {
		i := slices.IndexFunc(splits, func(shards []*IDSet) bool { return len(shards) == p.shards })
		if i < 0 {
			i, splits = len(splits), append(splits, make([]*IDSet, p.shards))
		}
		splits[i][p.shard] = NewIDSet(ids / p.shards)
		sets = append(sets, splits[i][p.shard])
	}
	return sets, func(id []byte) (err error) {
		for _, shards := range splits {
			if set := shards[ShardOf(id, len(shards))]; set != nil && err == nil {
				err = insert(set, id)
			}
		}
		return err
	}
}
