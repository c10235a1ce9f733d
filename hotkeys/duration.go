package hotkeys

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/preheatd/preheatd/internal/connect/sqlstate"
)

// ErrDuration marks text that is not a duration.
var ErrDuration = errors.New(`write a duration with its unit, such as 90s, 10m, "10 minutes" or 1d`)

// Duration reads Go's spelling or Postgres's. A bare number could be seconds or
// milliseconds, so it is refused, unless it is 0.
func (r *Registry) Duration(ctx context.Context, text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	duration, err := time.ParseDuration(text)
	if err != nil {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			return 0, fmt.Errorf("%.40q: %w", text, ErrDuration)
		}
		err = r.pool.QueryRow(ctx, "SELECT (extract(epoch FROM $1::text::interval) * 1e9)::bigint", text).Scan(&duration)
	}
	if pgerrcode.IsDataException(sqlstate.Of(err)) || duration < 0 {
		return 0, fmt.Errorf("%.40q: %w", text, ErrDuration)
	}
	return duration.Round(time.Microsecond), err
}

// SpellDuration writes a duration briefly, as in 10m, 1h30m or 7d.
func SpellDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d >= day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
