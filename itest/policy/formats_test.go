package policy

import (
	"fmt"
	"time"

	"github.com/preheatd/preheatd/itest/rig"
)

// format is a list's format, and how an application writes a shop in it.
type format struct {
	name, format, valueColumn string
	value                     func(id int, name string, expiry time.Time) string
}

var (
	envelope = format{name: "envelope", format: "envelope", value: rig.AppEnvelope}
	raw      = format{name: "raw", format: "raw", valueColumn: "name", value: func(_ int, name string, _ time.Time) string { return name }}

	bareRow      = format{name: "raw row", format: "raw", value: row}
	bareTemplate = format{name: "bare template", format: `"$data camel"`, value: row}

	hutool              = format{name: "hutool", format: "hutool", value: wrapped(`{"data":%s,"expireTime":%d}`)}
	hutoolWithoutExpiry = format{name: "hutool without expiry", format: "hutool", value: wrapped(`{"data":%[1]s}`)}
	keyv                = format{name: "keyv", format: "keyv", value: wrapped(`{"value":%s,"expires":%d}`)}
	cachified           = format{name: "cachified", format: "cachified", value: func(id int, name string, expiry time.Time) string {
		return fmt.Sprintf(`{"value":%s,"metadata":{"ttl":%d,"swr":0,"createdTime":%d}}`,
			row(id, name, expiry), time.Until(expiry).Milliseconds(), time.Now().UnixMilli())
	}}

	template           = format{name: "template", format: `{"row":"$data","until":"$expiry millis"}`, value: wrapped(`{"row":%s,"until":%d}`)}
	templateWithMarker = format{name: "template with omit", format: `{"row":"$data omit","until":"$expiry millis"}`, value: template.value}
)

func row(id int, name string, _ time.Time) string {
	return fmt.Sprintf(`{"id":%d,"name":%q}`, id, name)
}

func wrapped(layout string) func(int, string, time.Time) string {
	return func(id int, name string, expiry time.Time) string {
		return fmt.Sprintf(layout, row(id, name, expiry), expiry.UnixMilli())
	}
}
