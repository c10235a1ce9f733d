package rebuild

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/preheatd/preheatd/casscript"
	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/format"
	"github.com/preheatd/preheatd/internal/load"
	"github.com/preheatd/preheatd/internal/load/postgres"
	"github.com/preheatd/preheatd/internal/policy"
)

// Engine is the servers that a refresh works with.
type Engine struct {
	Registry *hotkeys.Registry
	IDs      *hotkeys.IDSources
	Source   *postgres.DB
	Store    *casscript.Store
	Coord    *coord.Coord
}

// Job is the work on one list, as that list is now defined. It is safe for concurrent use.
type Job struct {
	List  hotkeys.List
	Rules *policy.Rules
	Keys  *Keys
	Rows  *Rows
	// ReadUntil is the moment up to which earlier runners have read the keys that are not yet seen, or 0.
	ReadUntil atomic.Int64
	// NoCounters is set while the list has long been without a counter.
	NoCounters atomic.Bool

	store *casscript.Store
}

// BrokenError says that a list is refused until someone changes something.
type BrokenError struct{ Cause error }

func (e *BrokenError) Error() string { return e.Cause.Error() }
func (e *BrokenError) Unwrap() error { return e.Cause }

func broken(cause error) error { return &BrokenError{Cause: cause} }

// IsBroken reports whether err is the list's own fault, so that retrying will not help.
func IsBroken(err error) bool {
	_, invalid := errors.AsType[*load.InvalidError](err)
	_, refused := errors.AsType[*BrokenError](err)
	return invalid || refused
}

// RulesOf returns a list's write policy. It needs no server.
func RulesOf(list hotkeys.List) (*policy.Rules, error) {
	f, err := format.Parse(list.Format, list.TimeZone)
	if err != nil {
		return nil, broken(fmt.Errorf("format: %w", err))
	}
	rules, err := policy.New(policy.Settings{Format: f, TTL: list.TTL, RefreshAhead: list.Ahead(), HardTTL: list.HardTTL, NoRow: list.NoRow})
	if err != nil {
		return nil, broken(err)
	}
	return rules, nil
}

// Now is Redis's time, once a capture has asked for it.
func (j *Job) Now() int64 { return j.store.EstimateNow() }

func (j *Job) counters() policy.Counters {
	switch {
	case len(j.List.Follow) > 0: // each commit overwrites the key anyway
		return policy.NoNumber
	case j.NoCounters.Load():
		return policy.ChangedNumber
	}
	return policy.AnyNumber
}

// Query returns a list's loader. It needs no Redis.
func (e *Engine) Query(list hotkeys.List) *postgres.Query {
	return e.Source.Query(list.Query, list.KeyPattern.Single())
}

// Job checks what it can of a list without asking a server.
func (e *Engine) Job(list hotkeys.List) (*Job, error) {
	rules, err := RulesOf(list)
	if err != nil {
		return nil, err
	}
	if head, _, _ := strings.Cut(string(list.KeyPattern), "*"); strings.HasPrefix(head, e.Coord.Prefix()) {
		return nil, broken(fmt.Errorf("key_pattern begins with %q, which is kept for preheatd's own keys", e.Coord.Prefix()))
	}
	keys := e.Keys(list)
	rows := &Rows{Source: load.NewSource(e.Query(list), rules.Format(), list.ValueColumn), keys: keys}
	return &Job{List: list, Rules: rules, Keys: keys, Rows: rows, store: e.Store}, nil
}
