package format

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDifferences(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{`{"a":1,"b":null}`, `{"a":1.0}`, ``},
		{`{"a":1,"b":{"c":[1,2]},"x":0}`, `{"b":{"c":[1,3]},"a":1,"y":"n"}`, `b.c.1:2>3 x:0> y:>"n" `},
		{`[1,2,3,4,5]`, `[0,0,0,0,0]`, `0:1>0 1:2>0 2:3>0 `},
		{`[null]`, `[]`, `:[null]>[] `},
		{`{"a":1}`, `[1]`, `:{"a":1}>[1] `},
		{`old`, `new`, `:old>new `},
	} {
		var got strings.Builder
		for _, d := range Differences([]byte(c.a), []byte(c.b), 3) {
			fmt.Fprintf(&got, "%s:%s>%s ", d.Path, d.A, d.B)
		}
		assert.Equal(t, c.want, got.String())
	}
}
