package follow

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/preheatd/preheatd/internal/connect"
	"github.com/preheatd/preheatd/internal/connect/sqlstate"
)

const (
	// senderTimeout is how long Postgres keeps the slot of a follower that has gone silent.
	senderTimeout = 10 * time.Second
	// silenceLimit is how long the follower waits for a server that has. One that is
	// busy with a large transaction answers only after half of senderTimeout.
	silenceLimit = 2 * senderTimeout
	statusEvery  = time.Second
	// creationTimeout bounds how long a slot that waits for open transactions can outlast a frozen follower.
	creationTimeout = 10 * time.Minute
)

// stream is the replication connection, and the temporary slot that ends with it.
type stream struct {
	// slot also names the connection. It is random, so that no name in
	// synchronous_standby_names matches it.
	slot   string
	conn   *pgconn.PgConn
	opened bool // streaming has begun
	// received is how far the server has sent its log. cleared is a value that it
	// had before the server last passed its checks.
	received, cleared atomic.Uint64
}

func newStream() *stream { return &stream{slot: "preheatd_" + strings.ToLower(rand.Text()[:12])} }

// open creates the slot, which waits for the transactions that are open, and starts streaming.
func (s *stream) open(ctx context.Context, url string) error {
	parsed, err := connect.PostgresConfig(url)
	if err != nil {
		return err
	}
	config := &parsed.ConnConfig.Config
	config.RuntimeParams["replication"], config.RuntimeParams["application_name"] = "database", s.slot
	if s.conn, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return explain("open a replication connection", err)
	}
	// A pooler may hand out an ordinary session, which would keep the slot after the follower has gone.
	if _, err := pglogrepl.IdentifySystem(ctx, s.conn); err != nil {
		return explain("open a replication connection", err)
	}
	// wal_sender_timeout covers a follower that freezes while it streams, and
	// idle_session_timeout one that freezes before.
	if err := s.conn.Exec(ctx, fmt.Sprintf(`SET wal_sender_timeout = %d; SET idle_session_timeout = %[1]d;
		SET statement_timeout = %d; SET lock_timeout = 0`, senderTimeout.Milliseconds(), creationTimeout.Milliseconds())).Close(); err != nil {
		return explain("set the replication timeouts", err)
	}
	// This covers one that dies while the slot is being created. Not every system has it.
	_ = s.conn.Exec(ctx, "SET client_connection_check_interval = 1000").Close()

	// CREATE_REPLICATION_SLOT would heed neither that check nor statement_timeout.
	create := "SELECT pg_create_logical_replication_slot('" + s.slot + "', 'pgoutput', temporary => true)"
	if err := s.conn.Exec(ctx, create).Close(); err != nil {
		return explain("create a replication slot", err)
	}
	if err := pglogrepl.StartReplication(ctx, s.conn, s.slot, 0, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names '" + Publication + "'"},
	}); err != nil {
		return explain("start replication", err)
	}
	s.opened = true
	return nil
}

func (s *stream) close() {
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.conn.Close(ctx)
	}
}

// read passes each pgoutput message to handle, until something fails.
func (s *stream) read(ctx context.Context, handle func(message []byte) error) error {
	for heard := time.Now(); time.Since(heard) < silenceLimit; {
		messages, err := s.readAWhile(ctx, handle)
		if err == nil {
			err = s.sendStatus(ctx)
		}
		if err != nil {
			return fmt.Errorf("read the replication stream: %w", err)
		}
		if messages > 0 {
			heard = time.Now()
		}
	}
	return fmt.Errorf("the replication stream has been silent for %s", silenceLimit)
}

func (s *stream) readAWhile(parent context.Context, handle func([]byte) error) (messages int, err error) {
	ctx, cancel := context.WithTimeout(parent, statusEvery)
	defer cancel()
	for ; err == nil; messages++ {
		var message pgproto3.BackendMessage
		if message, err = s.conn.ReceiveMessage(ctx); pgconn.Timeout(err) && !s.conn.IsClosed() {
			return messages, parent.Err()
		}
		switch message := message.(type) {
		case *pgproto3.CopyData:
			err = s.unwrap(message.Data, handle)
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(message)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = errors.New("the server ended it")
		}
	}
	return messages, err
}

func (s *stream) unwrap(data []byte, handle func([]byte) error) error {
	switch data[0] {
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		// These move the slot on while only other tables or databases are written.
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		s.advance(keepalive.ServerWALEnd)
		return err
	case pglogrepl.XLogDataByteID:
		record, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return err
		}
		s.advance(record.WALStart)
		return handle(record.WALData)
	}
	return nil
}

func (s *stream) advance(position pglogrepl.LSN) {
	s.received.Store(max(s.received.Load(), uint64(position)))
}

// sendStatus lets Postgres recycle its log. Nothing is ever read twice, so it
// need not wait for loads.
//
// synchronous_standby_names may become * at any moment. The first message
// therefore confirms no commit made since the last check, and the second takes
// the position back: the slot keeps it, but Postgres never picks a standby that
// reports none as a synchronous one.
func (s *stream) sendStatus(ctx context.Context) error {
	for _, status := range []pglogrepl.StandbyStatusUpdate{{WALWritePosition: pglogrepl.LSN(s.cleared.Load())}, {ReplyRequested: true}} {
		if err := pglogrepl.SendStandbyStatusUpdate(ctx, s.conn, status); err != nil {
			return err
		}
	}
	return nil
}

var fixes = map[string]string{
	pgerrcode.InsufficientPrivilege:      "run ALTER ROLE … REPLICATION, or set --follow-url to a role that has it",
	pgerrcode.ProtocolViolation:          "if this is PgBouncer, set --follow-url to a direct connection",
	pgerrcode.SyntaxError:                "if this is a pooler, set --follow-url to a direct connection",
	pgerrcode.QueryCanceled:              "look for a transaction that stays open",
	pgerrcode.TooManyConnections:         "raise max_wal_senders",
	pgerrcode.ConfigurationLimitExceeded: "raise max_replication_slots",
}

func explain(step string, err error) error {
	if fix, known := fixes[sqlstate.Of(err)]; known {
		return fmt.Errorf("%s: %w; %s", step, err, fix)
	}
	return fmt.Errorf("%s: %w", step, err)
}
