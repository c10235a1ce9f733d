package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	oldestRedis = 7
	bufferBytes = 64 << 10
	// RESP2 spares a check for push messages before every reply.
	protocol = 2
)

// Redis connects to a single server, to a cluster through any of its nodes, or
// to a Sentinel's master.
func Redis(ctx context.Context, rawURL string, files TLSFiles) (redis.UniversalClient, error) {
	options, err := redisOptions(rawURL, files)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL %w: %w", ErrUnusable, err)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()

	seeds := options.Addrs
	if options.MasterName != "" {
		seeds = seeds[:1] // the client tries every Sentinel itself
	}
	for _, seed := range seeds {
		first := *options
		if first.MasterName == "" {
			first.Addrs = []string{seed}
		}
		client := redis.NewUniversalClient(&first)
		if options.IsClusterMode, err = checkRedis(ctx, client); err == nil && !options.IsClusterMode {
			return client, nil
		}
		_ = client.Close()
		if err == nil && options.DB != 0 {
			return nil, fmt.Errorf("the Redis URL %w: a cluster has only database 0", ErrUnusable)
		}
		if err == nil {
			return newCluster(options), nil
		}
		if options.MasterName != "" && redis.IsAuthError(err) {
			err = fmt.Errorf("%w (a user and password before the @ are the Sentinel's; the master's go in ?username= and ?password=)", err)
		}
		err = fmt.Errorf("connect to Redis at %s: %w", seed, err)
		if errors.Is(err, ErrUnusable) {
			break
		}
	}
	return nil, err
}

func checkRedis(ctx context.Context, client redis.UniversalClient) (cluster bool, err error) {
	info := redis.NewInfoCmd(ctx, "info")
	err = client.Process(ctx, info)
	if redis.IsAuthError(err) || redis.IsPermissionError(err) {
		return false, fmt.Errorf("these credentials %w: %w", ErrUnusable, err)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false, fmt.Errorf("this server's certificate %w: %w", ErrUnusable, err)
	}
	if err != nil {
		return false, err
	}
	// Valkey reports the Redis version that it is compatible with.
	if version := info.Item("Server", "redis_version"); majorVersion(version) < oldestRedis {
		return false, fmt.Errorf("this server %w: it is Redis %s, and preheatd needs Redis %d or later, or Valkey", ErrUnusable, version, oldestRedis)
	}
	if _, sentinel := info.Val()["Sentinel"]; sentinel {
		return false, fmt.Errorf("this server %w: it is a Sentinel, so add ?master_name=NAME to the URL", ErrUnusable)
	}
	cluster = info.Item("Cluster", "cluster_enabled") == "1"
	if !cluster && info.Item("Replication", "role") != "master" {
		return false, errors.New("it is a replica, and preheatd needs the master")
	}
	return cluster, nil
}

func redisOptions(rawURL string, files TLSFiles) (*redis.UniversalOptions, error) {
	if !strings.HasPrefix(rawURL, "redis://") && !strings.HasPrefix(rawURL, "rediss://") {
		return nil, errors.New("it must begin with redis:// or rediss://")
	}
	if err := strayPassword(rawURL); err != nil {
		return nil, err
	}
	// One parser reads every form. In a Sentinel URL, the user and password
	// before the @ are the Sentinel's, and the master's are query parameters.
	parsed, err := redis.ParseFailoverURL(rawURL)
	if err != nil {
		if address, _ := url.Parse(rawURL); address.Query().Has("read_only") {
			return nil, errReadsReplicas
		}
		return nil, err
	}
	if parsed.ReplicaOnly || parsed.RouteByLatency || parsed.RouteRandomly {
		return nil, errReadsReplicas
	}
	options := &redis.UniversalOptions{
		Addrs: parsed.SentinelAddrs, MasterName: parsed.MasterName, DB: parsed.DB, ClientName: parsed.ClientName,
		Username: parsed.Username, Password: parsed.Password, TLSConfig: parsed.TLSConfig,
		DialTimeout: cmp.Or(parsed.DialTimeout, 2*time.Second), DialerRetries: 1,
		ReadTimeout: cmp.Or(parsed.ReadTimeout, 5*time.Second), WriteTimeout: parsed.WriteTimeout,
		PoolSize: max(parsed.PoolSize, 32), ConnMaxIdleTime: parsed.ConnMaxIdleTime, ConnMaxLifetime: parsed.ConnMaxLifetime,
		ReadBufferSize: bufferBytes, WriteBufferSize: bufferBytes, PipelinePoolSize: -1,
		Protocol: protocol, ContextTimeoutEnabled: true, DisableIdentity: true,
		// For reads and coordination. A swap refuses to be retried.
		MaxRetries:               1,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if parsed.MasterName != "" {
		options.SentinelUsername, options.SentinelPassword = parsed.SentinelUsername, parsed.SentinelPassword
	} else if parsed.SentinelUsername != "" || parsed.SentinelPassword != "" {
		options.Username, options.Password = parsed.SentinelUsername, parsed.SentinelPassword
	}
	options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
		// From Redis 7.2, sweeps then leave LRU and LFU alone. Older servers refuse, harmlessly.
		_ = conn.Do(ctx, "client", "no-touch", "on").Err()
		return nil
	}
	return options, files.apply(options.TLSConfig)
}

var errReadsReplicas = errors.New("read_only, replica_only and route_* would capture keys from a replica, which may be behind")
