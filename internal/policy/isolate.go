package policy

import (
	"errors"
	"fmt"
	"slices"
)

// ErrNoneWorks means that [Isolate] took the source for down.
var ErrNoneWorks = errors.New("it fails for each id tried from this one's batch")

// Isolation is the caller's part in [Isolate].
type Isolation[T comparable] struct {
	// Try does the work for some items, all or nothing. It must not change the slice.
	Try func(items []T) error
	// MayBeOneItem reports an error that a single item can cause. Any other ends the search.
	MayBeOneItem func(err error) bool
	// MayProbe is asked before each probe, with the number that have failed so far.
	MayProbe func(failed int) bool
	// Perm orders the probes, as rand.Perm does.
	Perm func(n int) []int
}

// Isolate does the work for a batch that has failed with cause, so that a bad
// item harms no other.
//
// Halving costs two tries an item if all are bad, so it first probes: it tries
// distinct items alone, at random, until one works. Only then does it halve the
// rest, until each failure has one item. One bad item takes at most two probes.
//
// failed has the error of every item that did not work. If the search ends
// early, err says why, and is also the error of the items that it did not reach.
func Isolate[T comparable](items []T, cause error, with Isolation[T]) (failed map[T]error, err error) {
	s := isolator[T]{Isolation: with, tried: map[T]error{}}
	switch {
	case !with.MayBeOneItem(cause):
		err = cause
	case len(items) == 1:
		s.tried[items[0]] = cause
	default:
		err = s.probe(items, cause)
	}
	failed = map[T]error{}
	for _, item := range items {
		if own, done := s.tried[item]; !done {
			failed[item] = err
		} else if own != nil {
			failed[item] = own
		}
	}
	return failed, err
}

type isolator[T comparable] struct {
	Isolation[T]
	tried map[T]error // the items that worked, or failed alone
}

func (s isolator[T]) done(item T) bool {
	_, done := s.tried[item]
	return done
}

func (s isolator[T]) probe(items []T, cause error) error {
	for _, i := range s.Perm(len(items)) {
		if s.done(items[i]) {
			continue
		}
		if !s.MayProbe(len(s.tried)) {
			return fmt.Errorf("%w: %w", ErrNoneWorks, cause)
		}
		if err := s.try(items[i : i+1]); err != nil {
			return err
		}
		if s.tried[items[i]] == nil {
			return s.halve(slices.DeleteFunc(slices.Clone(items), s.done))
		}
	}
	return nil
}

func (s isolator[T]) halve(items []T) error {
	if err := s.try(items[:len(items)/2]); err != nil {
		return err
	}
	return s.try(items[len(items)/2:])
}

// try returns only an error that ends the search.
func (s isolator[T]) try(items []T) error {
	if len(items) == 0 {
		return nil
	}
	err := s.Try(items)
	switch {
	case err != nil && !s.MayBeOneItem(err):
		return err
	case err != nil && len(items) > 1:
		return s.halve(items)
	}
	for _, item := range items {
		s.tried[item] = err
	}
	return nil
}
