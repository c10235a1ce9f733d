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
	var room [128]byte
	key, err := p.appendKey(room[:0], id)
	return string(key), err
}

// keys cuts all the keys from one string, to allocate once.
func (p keyPattern[K]) keys(ids []K) ([]string, error) {
	const usualID = 8
	text := make([]byte, 0, len(ids)*(len(p.prefix)+usualID+len(p.suffix)))
	ends := make([]int, len(ids))
	for i, id := range ids {
		var err error
		if text, err = p.appendKey(text, id); err != nil {
			return nil, err
		}
		ends[i] = len(text)
	}
	keys, all, start := make([]string, len(ids)), string(text), 0
	for i, end := range ends {
		keys[i], start = all[start:end], end
	}
	return keys, nil
}

func (p keyPattern[K]) appendKey(dst []byte, id K) ([]byte, error) {
	dst = append(dst, p.prefix...)
	// Not fmt: an id's String method must not change its key.
	switch value := reflect.ValueOf(id); {
	case !p.hasID && !value.IsZero():
		return nil, fmt.Errorf("KeyPattern %q has no * to stand for id %v", p.prefix, id)
	case !p.hasID:
	case value.CanInt():
		dst = strconv.AppendInt(dst, value.Int(), 10)
	case value.CanUint():
		dst = strconv.AppendUint(dst, value.Uint(), 10)
	default:
		dst = append(dst, value.String()...)
	}
	return append(dst, p.suffix...), nil
}
