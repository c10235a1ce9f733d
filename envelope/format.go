// Package envelope reads and writes the formats in which values are stored.
package envelope

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	MaxValueBytes = 16 << 20
	SealSpan      = 128
)

type Format struct{ raw bool }

type Value struct {
	Data            []byte
	Expiry, Created int64
	Own             bool
}

func Parse(format, timeZone string) (*Format, error) {
	switch strings.ToLower(format) {
	case "envelope":
		return &Format{}, nil
	case "raw":
		return &Format{raw: true}, nil
	}
	return nil, fmt.Errorf("unknown format %q", format)
}

func (f *Format) HasExpiry() bool            { return !f.raw }
func (f *Format) Persistent() bool           { return false }
func (f *Format) Slack() int64               { return SealSpan }
func (f *Format) Window() (start, end int64) { return 0, 63 }

func seal(data []byte, expiry int64) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(data)^uint32(expiry))
}

func (f *Format) Read(stored []byte) (Value, error) {
	if f.raw {
		return Value{Data: append([]byte{}, stored...)}, nil
	}
	var v struct {
		Version    string
		ExpireTime int64
		Data       json.RawMessage
	}
	if json.Unmarshal(stored, &v) != nil || v.Data == nil {
		return Value{}, errors.New("not an envelope")
	}
	own := strings.HasSuffix(v.Version, seal(v.Data, v.ExpireTime))
	if string(v.Data) == "null" {
		v.Data = nil
	}
	return Value{Data: v.Data, Expiry: v.ExpireTime, Own: own}, nil
}

func (f *Format) Append(dst, data []byte, now, expiry int64) (out []byte, written int64) {
	if f.raw {
		return append(dst, data...), 0
	}
	if data == nil {
		data = []byte("null")
	}
	return fmt.Appendf(dst, `{"version":"%08x%s","expireTime":%d,"data":%s}`, rand.Uint32(), seal(data, expiry), expiry, data), expiry
}

func (f *Format) Clash(stored, data []byte) error {
	if f.raw && !utf8.Valid(stored) && utf8.Valid(data) {
		return errors.New("the value is binary")
	}
	return nil
}

func (f *Format) Glance(window []byte) (expiry int64, ok bool) { return 0, false }

func SameData(a, b []byte) bool {
	var x, y any
	return bytes.Equal(a, b) || json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

type Kind uint8

const (
	KindInt Kind = iota
	KindBool
	KindFloat
	KindDecimal
	KindText
	KindBytes
	KindJSON
	KindTimestamp
	KindTimestampTZ
)

type Column struct {
	Name string
	Kind Kind
	Bits int
}

type Cell struct {
	Null bool
	Int  int64
	Text []byte
}

type Row struct {
	Columns     []Column
	Cells       []Cell
	ValueColumn string
}

func Learn(live []byte, row Row, now int64, timeZone string) (format string, err error) {
	_, err = (&Format{}).Read(live)
	return "envelope", err
}

type RowEncoder struct {
	raw     bool
	columns []Column
	only    int
}

func (f *Format) NewRowEncoder(columns []Column, valueColumn string) (*RowEncoder, error) {
	e := &RowEncoder{f.raw, columns, -1}
	for i, c := range columns {
		if c.Name == valueColumn {
			e.only = i
		}
	}
	if valueColumn != "" && e.only < 0 {
		return nil, fmt.Errorf("no column %q among %v", valueColumn, columns)
	}
	return e, nil
}

func (e *RowEncoder) Append(dst []byte, cells []Cell) (out []byte, ok bool) {
	if e.only >= 0 {
		c, k := cells[e.only], e.columns[e.only].Kind
		if c.Null {
			return dst, false
		}
		if e.raw && (k == KindText || k == KindBytes) {
			return append(dst, c.Text...), true
		}
		return e.cell(dst, k, c), true
	}
	dst = append(dst, '{')
	for i, c := range e.columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = e.cell(append(quote(dst, c.Name), ':'), c.Kind, cells[i])
	}
	return append(dst, '}'), true
}

func quote(dst []byte, s string) []byte {
	b, _ := json.Marshal(s)
	return append(dst, b...)
}

func (e *RowEncoder) cell(dst []byte, k Kind, c Cell) []byte {
	switch {
	case c.Null:
		return append(dst, "null"...)
	case k == KindInt:
		return strconv.AppendInt(dst, c.Int, 10)
	case k == KindBool:
		return strconv.AppendBool(dst, c.Int != 0)
	case k == KindBytes:
		return fmt.Appendf(dst, `"\\x%x"`, c.Text)
	case k >= KindTimestamp && e.raw:
		return quote(dst, time.UnixMicro(c.Int).UTC().Format("2006-01-02T15:04:05.999999-07:00"))
	case k >= KindTimestamp:
		return strconv.AppendInt(dst, c.Int/1000, 10)
	case k == KindText || !json.Valid(c.Text):
		return quote(dst, string(c.Text))
	}
	return append(dst, c.Text...)
}
