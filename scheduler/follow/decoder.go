package follow

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/jackc/pglogrepl"
)

// route takes the changes of one table to one list.
type route struct {
	follower *listFollower
	column   string
	fold     fold
}

// routes is by the table's OID.
type routes map[uint32][]route

// hints is what one transaction means for one list.
type hints struct {
	ids map[string]struct{}
	// lost says why the ids cannot be told, if they cannot.
	lost string
}

func (h *hints) add(id string) {
	if h.lost != "" {
		return
	}
	h.ids[id] = struct{}{}
	if len(h.ids) > maxQueued {
		h.lose("a transaction changed too many ids")
	}
}

func (h *hints) lose(why string) { h.ids, h.lost = nil, why }

// decoder turns pgoutput's messages into hints, and hands each transaction's to the barrier.
type decoder struct {
	routes    *atomic.Pointer[routes]
	barrier   *visibilityBarrier
	relations map[uint32]*pglogrepl.RelationMessage
	// open is the transaction being read. It is nil until that has a change.
	open map[*listFollower]*hints
}

func (d *decoder) decode(ctx context.Context, data []byte) error {
	message, err := pglogrepl.Parse(data)
	if err != nil {
		return fmt.Errorf("decode a message of type %q: %w", data[0], err)
	}
	switch m := message.(type) {
	case *pglogrepl.RelationMessage:
		d.relations[m.RelationID] = m
	case *pglogrepl.BeginMessage:
		d.barrier.arriving.Store(m.Xid)
	case *pglogrepl.InsertMessage:
		d.row(m.RelationID, false, nil, m.Tuple)
	case *pglogrepl.UpdateMessage:
		d.row(m.RelationID, true, m.OldTuple, m.NewTuple)
	case *pglogrepl.DeleteMessage:
		d.row(m.RelationID, true, m.OldTuple, nil)
	case *pglogrepl.TruncateMessage:
		for _, oid := range m.RelationIDs {
			for _, r := range d.routesOf(oid) {
				d.hintsFor(r.follower).lose("a followed table was truncated")
			}
		}
	case *pglogrepl.CommitMessage:
		d.commit(ctx)
	}
	return nil
}

func (d *decoder) routesOf(oid uint32) []route {
	if d.open == nil {
		d.open = map[*listFollower]*hints{}
	}
	return (*d.routes.Load())[oid]
}

func (d *decoder) hintsFor(l *listFollower) *hints {
	if d.open[l] == nil {
		d.open[l] = &hints{ids: map[string]struct{}{}}
	}
	return d.open[l]
}

// row notes the ids that a row had before and after a change.
func (d *decoder) row(oid uint32, existed bool, before, after *pglogrepl.TupleData) {
	const partOfIdentity = 1
	for _, r := range d.routesOf(oid) {
		h := d.hintsFor(r.follower)
		if r.follower.list.KeyPattern.Single() {
			h.add("")
			continue
		}
		// The message describes the table as it was at the change, which no check may have seen.
		columns := d.relations[oid].Columns
		at := slices.IndexFunc(columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == r.column })
		if at < 0 || existed && columns[at].Flags&partOfIdentity == 0 {
			h.lose("a change did not carry its id")
			continue
		}
		// An id that is stored out of line and unchanged is left out of the new row,
		// but then the old row is sent, and has it.
		for _, row := range [...]*pglogrepl.TupleData{before, after} {
			if row == nil || row.Columns[at].DataType != pglogrepl.TupleDataTypeText {
				continue
			}
			if value, valid := r.fold(string(row.Columns[at].Data)); valid {
				r.follower.matcher.match(value, h.add)
			}
		}
	}
}

// commit passes on even a transaction with no hints, since a list that starts
// now must wait for it. See [visibilityBarrier.afterEarlier].
func (d *decoder) commit(ctx context.Context) {
	if all := d.open; all != nil {
		d.barrier.submit(ctx, waiter{xid: d.barrier.arriving.Load(), release: func() {
			for l, h := range all {
				l.deliver(h)
			}
		}})
	}
	d.open = nil
	d.barrier.arriving.Store(noTransaction)
}
