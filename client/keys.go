package client

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// ID is the type of a row's id. A number stands in the key in decimal.
type ID interface {
	~string | ~int | ~int16 | ~int32 | ~int64 | ~uint | ~uint16 | ~uint32 | ~uint64
}

type keyPattern[K ID] struct {
	prefix, suffix string
	hasID          bool
}

func parseKeyPattern[K ID](pattern string) (p keyPattern[K]) {
	p.prefix, p.suffix, p.hasID = strings.Cut(pattern, "*")
	return p
}

func (p keyPattern[K]) key(id K) (string, error) {
	// Not fmt: an id's String method must not change its key.
	switch value := reflect.ValueOf(id); {
	case !p.hasID && !value.IsZero():
		return "", fmt.Errorf("KeyPattern %q has no * to stand for id %v", p.prefix, id)
	case !p.hasID:
		return p.prefix, nil
	case value.CanInt():
		var digits [20]byte
		return p.prefix + string(strconv.AppendInt(digits[:0], value.Int(), 10)) + p.suffix, nil
	case value.CanUint():
		return p.prefix + strconv.FormatUint(value.Uint(), 10) + p.suffix, nil
	default:
		return p.prefix + value.String() + p.suffix, nil
	}
}

func (p keyPattern[K]) keys(ids []K) (keys []string, err error) {
	keys = make([]string, len(ids))
	for i, id := range ids {
		if keys[i], err = p.key(id); err != nil {
			return nil, err
		}
	}
	return keys, nil
}
