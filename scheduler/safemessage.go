package scheduler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/internal/load"
)

// safeMessage is for HTTP, which must not show an error's own text: that can hold a row, SQL, a
// host or a user name. It returns what failed, followed by the kind of err if that is known. Beside
// what, the result holds only words of this file and standard codes.
func safeMessage(what string, err error) string {
	if kind := kindOf(err); kind != "" {
		return what + ": " + kind
	}
	return what
}

func kindOf(err error) string {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, fromRedis := errors.AsType[redis.Error](err)
	_, network := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, load.ErrTimeout):
		return "the query timed out"
	case refused && pgerrcode.Name(refusal.Code) != "":
		return fmt.Sprintf("Postgres error %s (%s)", refusal.Code, pgerrcode.Name(refusal.Code))
	case refused:
		return "a Postgres error"
	case connecting:
		return "Postgres cannot be reached"
	case redis.IsOOMError(err):
		return "Redis is out of memory"
	case redis.IsPermissionError(err) || redis.IsAuthError(err):
		return "Redis denies access"
	case fromRedis:
		return "a Redis error"
	case errors.Is(err, context.DeadlineExceeded):
		return "a server did not answer in time"
	case network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return "a connection failed"
	}
	return ""
}
