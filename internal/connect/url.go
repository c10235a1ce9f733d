package connect

import (
	"errors"
	"net/url"
	"strings"
)

var errStrayPassword = errors.New("it is malformed; if the password has any of / ? # % & @ or a space, percent-encode it")

// strayPassword reports a URL in which the password may have spilled into
// another part. An error about that part would print it.
func strayPassword(raw string) error {
	if !strings.Contains(raw, "://") {
		return nil
	}
	parsed, err := url.Parse(raw)
	if err != nil || strings.Contains(parsed.EscapedPath(), "@") || strings.Contains(raw, "#") {
		return errStrayPassword
	}
	for pair := range strings.SplitSeq(parsed.RawQuery, "&") {
		name, value, hasValue := strings.Cut(pair, "=")
		credential := strings.HasSuffix(name, "password") || strings.HasPrefix(name, "user")
		if pair != "" && !hasValue || strings.Contains(name, "@") || strings.Contains(value, "@") && !credential {
			return errStrayPassword
		}
	}
	return nil
}
