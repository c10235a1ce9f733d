package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/preheatd/preheatd/hotkeys"
)

// catalog is what the followed database has, of all that some lists follow.
type catalog struct {
	server
	trees map[string][]table // by follow entry
}

// readCatalog fails if the server cannot be followed at all.
func readCatalog(ctx context.Context, tx pgx.Tx, lists []hotkeys.List) (s catalog, err error) {
	// The planner overrates the catalog query, and would spend far longer compiling than running it.
	if _, err = tx.Exec(ctx, "SET LOCAL jit = off"); err != nil {
		return s, err
	}
	if s.server, err = readServer(ctx, tx); err != nil {
		return s, err
	}
	if err = s.check(); err != nil {
		return s, err
	}
	s.trees, err = readTables(ctx, tx, lists)
	return s, err
}

func (s server) check() error {
	switch {
	case s.Standby:
		return errors.New("the followed server is a standby: set --follow-url to its primary")
	case s.WALLevel != "logical":
		return fmt.Errorf("wal_level is %s: run ALTER SYSTEM SET wal_level = logical, and restart Postgres", s.WALLevel)
	case !s.Senders:
		return errors.New("max_wal_senders or max_replication_slots is 0: raise both, and restart Postgres")
	case strings.Contains(s.SynchronousNames, "*"):
		return fmt.Errorf("synchronous_standby_names is '%s', so the application's commits would wait for preheatd: "+
			"name the standbys in place of the *", s.SynchronousNames)
	}
	return nil
}

// plan is where one list's hints come from. Any difference between two plans
// means that rows may have come or gone without a hint.
type plan struct {
	list        hotkeys.List
	publication string
	columns     []column // one for each entry
	origins     []column // of the tables that hold rows
	publish     []string // the tables that the publication must name
}

func (p plan) equal(other plan) bool {
	return p.list.RunsLike(other.list) && p.publication == other.publication && slices.Equal(p.origins, other.origins)
}

// plan refuses a list whose tables it would be harmful or pointless to publish.
func (s catalog) plan(list hotkeys.List) (plan, error) {
	p := plan{list: list, publication: s.Version}
	for _, text := range list.Follow {
		e, err := parseEntry(text)
		if err != nil {
			return p, err
		}
		tree := s.trees[text]
		if len(tree) == 0 {
			return p, fmt.Errorf("follow entry %q: there is no table %s; correct the entry, with double quotes around a name that has capitals",
				text, pgx.Identifier{e.schema, e.table}.Sanitize())
		}
		root := tree[0]
		p.columns = append(p.columns, root.column)
		// Publishing the root publishes future partitions too. Only its primary key
		// makes sure that they will have a replica identity.
		byRoot := root.Kind == partitionedTable && root.HasPrimaryKey
		if byRoot {
			p.publish = append(p.publish, root.Table)
		}
		for _, t := range tree {
			if err := t.check(e.column, !list.KeyPattern.Single()); err != nil {
				return p, err
			}
			if t.Kind == partitionedTable {
				continue
			}
			p.origins = append(p.origins, t.column)
			if !byRoot {
				p.publish = append(p.publish, t.Table)
			}
		}
	}
	return p, nil
}

func (t table) check(column string, needsID bool) error {
	switch {
	case t.Kind != ordinaryTable && t.Kind != partitionedTable:
		return fmt.Errorf("%s is not an ordinary table, so Postgres logs no changes for it: follow the tables that hold its rows", t.Table)
	case t.Name == "":
		return fmt.Errorf("%s has no column %q: correct the list's follow", t.Table, column)
	case t.Kind == partitionedTable:
		return nil
	case !t.Logged:
		return fmt.Errorf("%s is unlogged: run ALTER TABLE %[1]s SET LOGGED", t.Table)
	case !t.HasIdentity:
		return fmt.Errorf("%s has no usable replica identity, so its UPDATEs and DELETEs fail once it is published: "+
			"give it a primary key that is not deferrable, with REPLICA IDENTITY DEFAULT, or run ALTER TABLE %[1]s REPLICA IDENTITY FULL", t.Table)
	case t.GeneratedIdentity:
		return fmt.Errorf("the replica identity of %s has a generated column, so its UPDATEs and DELETEs fail once it is published: "+
			"run ALTER TABLE %[1]s REPLICA IDENTITY USING INDEX with a unique index that has none", t.Table)
	case needsID && t.Generated:
		return fmt.Errorf("%s.%s is a generated column, which Postgres does not send: follow an ordinary one", t.Table, t.Name)
	case needsID && !t.Carried:
		return fmt.Errorf("deletes from %s do not carry %s, which is not in its replica identity: "+
			"run ALTER TABLE %[1]s REPLICA IDENTITY FULL, or REPLICA IDENTITY USING INDEX with a unique index that has %[2]s", t.Table, t.Name)
	}
	return nil
}

// publishedPlan also refuses a list whose changes the publication does not send in full.
func (s catalog) publishedPlan(list hotkeys.List) (plan, error) {
	const fix = `: run "preheatd follow setup"`
	p, err := s.plan(list)
	switch {
	case err != nil:
		return p, err
	case s.Version == "":
		return p, errors.New("there is no publication " + Publication + fix)
	case !s.Complete:
		return p, errors.New("the options of publication " + Publication + " leave changes out" + fix)
	}
	for _, o := range p.origins {
		if o.Filtered || o.Memberships == "" && !s.AllTables {
			return p, fmt.Errorf("publication %s does not have all of %s%s", Publication, o.Table, fix)
		}
	}
	return p, nil
}
