package main

import (
	"context"
	"fmt"
	"os"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

func newLogger(level, format string) (*zap.Logger, error) {
	threshold, err := zapcore.ParseLevel(level)
	if err != nil {
		return nil, fmt.Errorf("--log-level: %w", err)
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.ISO8601TimeEncoder
	config.EncodeDuration = zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	switch format {
	case "text":
		encoder = zapcore.NewConsoleEncoder(config)
	case "json":
		encoder = zapcore.NewJSONEncoder(config)
	default:
		return nil, fmt.Errorf("--log-format must be text or json, not %q", format)
	}
	log := zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), threshold))
	redis.SetLogger(redisLog{log.Sugar()})
	return log, nil
}

// redisLog demotes go-redis's own messages: whatever matters also comes back as an error.
type redisLog struct{ log *zap.SugaredLogger }

func (r redisLog) Printf(_ context.Context, format string, args ...any) {
	r.log.Debugf(format, args...)
}
