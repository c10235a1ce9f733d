package client

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// codec turns values into a format's data and back. Nil data is a missing row.
type codec[V any] struct {
	// asIs is String or Slice if the data is the value's own text or bytes, not JSON.
	asIs reflect.Kind
}

func newCodec[V any](raw bool) codec[V] {
	t := reflect.TypeFor[V]()
	if raw && (t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8) {
		return codec[V]{asIs: t.Kind()}
	}
	return codec[V]{}
}

// isNull recognises JSON's null, which would decode as a row of zeros.
func (c codec[V]) isNull(data []byte) bool {
	return c.asIs == reflect.Invalid && string(data) == "null"
}

func (c codec[V]) encode(value V) ([]byte, error) {
	switch c.asIs {
	case reflect.String:
		return append([]byte{}, reflect.ValueOf(value).String()...), nil
	case reflect.Slice:
		return append([]byte{}, reflect.ValueOf(value).Bytes()...), nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode the value: %w", err)
	}
	if !c.isNull(data) {
		return data, nil
	}
	// A nil slice or map is a row with nothing in it, and null would call it missing.
	switch reflect.TypeFor[V]().Kind() {
	case reflect.Slice:
		return []byte("[]"), nil
	case reflect.Map:
		return []byte("{}"), nil
	default:
		return nil, nil
	}
}

func (c codec[V]) decode(data []byte, value *V) error {
	switch {
	case data == nil:
	case c.asIs == reflect.String:
		reflect.ValueOf(value).Elem().SetString(string(data))
	case c.asIs == reflect.Slice:
		reflect.ValueOf(value).Elem().SetBytes(append([]byte{}, data...))
	default:
		if err := json.Unmarshal(data, value); err != nil {
			return fmt.Errorf("decode the value: %w", err)
		}
	}
	return nil
}
