package client

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/preheatd/preheatd/internal/format"
)

// codec turns values into a format's data and back. Nil data is a missing row.
type codec[V any] struct{ format.Shape }

func newCodec[V any](raw bool) (c codec[V]) {
	switch t := reflect.TypeFor[V](); {
	case raw && t.Kind() == reflect.String:
		c.Content = format.Text
	case raw && t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		c.Content = format.Bytes
	}
	return c
}

func (c codec[V]) encode(value V) ([]byte, error) {
	switch c.Content {
	case format.Text:
		return append([]byte{}, reflect.ValueOf(value).String()...), nil
	case format.Bytes:
		return append([]byte{}, reflect.ValueOf(value).Bytes()...), nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode the value: %w", err)
	}
	if string(data) != "null" {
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
	case c.Content == format.Text:
		reflect.ValueOf(value).Elem().SetString(string(data))
	case c.Content == format.Bytes:
		reflect.ValueOf(value).Elem().SetBytes(append([]byte{}, data...))
	default:
		if err := json.Unmarshal(data, value); err != nil {
			return fmt.Errorf("decode the value: %w", err)
		}
	}
	return nil
}
