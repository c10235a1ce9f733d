package connect

import (
	"errors"
	"net/url"
	"strings"
)

var errStrayPassword = errors.New("it is malformed; if the password has any of / ? # % or a space, percent-encode it")

// strayPassword reports a URL in which the password may have spilled into
// another part. A parser's error about that part would print it.
func strayPassword(raw string) error {
	if !strings.Contains(raw, "://") {
		return nil
	}
	parsed, err := url.Parse(raw)
	if err != nil || parsed.User == nil && strings.Contains(parsed.EscapedPath()+parsed.Fragment, "@") {
		return errStrayPassword
	}
	for name := range parsed.Query() {
		if strings.Contains(name, "@") {
			return errStrayPassword
		}
	}
	return nil
}
