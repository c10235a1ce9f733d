package plain

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const hostile = "a\x1b[2J\u009b\r\n\t\x7f\u202e茶"

func TestControlsAreEscaped(t *testing.T) {
	assert.Equal(t, `a\u001b[2J\u009b\u000d`+"\n\t"+`\u007f`+"\u202e茶"+`\x9b`, Text(hostile+"\x9b"))
	assert.Equal(t, `a\u001b[2J\u009b\u000d\n\u0009\u007f\u202e茶`, Line(hostile))
	assert.Equal(t, "茶…", Brief("茶茶", 5))
	assert.Equal(t, "茶茶", Brief("茶茶", 6))
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	encoded, err := json.Marshal(hostile)
	require.NoError(t, err)
	var decoded string
	require.NoError(t, json.Unmarshal([]byte(Text(string(encoded))), &decoded))
	assert.Equal(t, hostile, decoded)
}

func TestWithoutPasswords(t *testing.T) {
	assert.Equal(t, `open redis://:xxxxx@cache:6379: no`, WithoutPasswords(`open redis://:s3@c/ret@cache:6379: no`))
	assert.Equal(t, `"host=db password=xxxxx" redis://cache:6379`, WithoutPasswords(`"host=db password=s3cret" redis://cache:6379`))
	assert.Equal(t, `postgres://app@server:xxxxx@db/shop`, WithoutPasswords(`postgres://app@server:s3cret@db/shop`))
	assert.Equal(t, `password = xxxxx host=db`, WithoutPasswords(`password = 'it\'s a s3cret' host=db`))
}
