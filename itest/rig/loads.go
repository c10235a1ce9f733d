package rig

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// Load is one run of a list's query, as Postgres saw it.
type Load struct {
	At  time.Time
	By  string // the name given to [Rig.As]
	IDs []int
}

// LoggedShops is [Rig.Shops] with a query whose runs [Rig.Loads] returns. The
// database must be a [Database].
func (r *Rig) LoggedShops(rows int, ttl time.Duration, set ...string) {
	r.T.Helper()
	r.Exec(`CREATE FUNCTION logged(ids bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$ BEGIN
		RAISE LOG 'load in % at % by % of %', current_database(), floor(extract(epoch FROM clock_timestamp()) * 1000),
			current_setting('application_name'), ids;
		RETURN ids;
	END $$`)
	r.Shops(rows, ttl, append(set, "query = 'SELECT id, name FROM shop WHERE id = ANY((SELECT logged($1))::bigint[])'")...)
}

// Loads returns the runs of the query of [Rig.LoggedShops] since a moment, oldest first.
func (r *Rig) Loads(since time.Time) (loads []Load) {
	r.T.Helper()
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		require.NoError(r.T, err)
		return n
	}
	prefix, log := "load in "+r.DB.Config().ConnConfig.Database+" at ", DatabaseLog(r.T)
	for _, rest := range strings.Split(log, prefix)[1:] {
		line, _, _ := strings.Cut(rest, "\n")
		match := loadLine.FindStringSubmatch(line)
		if match == nil { // no ids, or still being written
			continue
		}
		if load := (Load{At: time.UnixMilli(int64(number(match[1]))), By: match[2]}); !load.At.Before(since.Truncate(time.Millisecond)) {
			for id := range strings.SplitSeq(match[3], ",") {
				load.IDs = append(load.IDs, number(id))
			}
			loads = append(loads, load)
		}
	}
	return loads
}

var loadLine = regexp.MustCompile(`^(\d+) by (\S+) of \{(.+)\}$`)

// Loaded is how many ids the loads asked for.
func Loaded(loads []Load) (ids int) {
	for _, load := range loads {
		ids += len(load.IDs)
	}
	return ids
}
