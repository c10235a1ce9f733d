package client_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/itest/rig"
)

func TestNewNamesTheWrongSetting(t *testing.T) {
	rdb := connect(t, rig.Redis(t).Addr())
	for want, edit := range map[string]func(*client.Config){
		"KeyPattern":     func(c *client.Config) { c.KeyPattern = "a:*:*" },
		"TTL is 60ns":    func(c *client.Config) { c.TTL = 60 },
		"NotFoundTTL":    func(c *client.Config) { c.NotFoundTTL = 5 },
		"1.5 × TTL":      func(c *client.Config) { c.HardTTL = time.Minute },
		"no expiry":      func(c *client.Config) { c.HardTTL, c.Format = time.Hour, "raw" },
		"Format":         func(c *client.Config) { c.Format = "xml" },
		"Mode 9":         func(c *client.Config) { c.Mode = 9 },
		"MaxStale":       func(c *client.Config) { c.Mode, c.MaxStale = client.EarlySync, time.Second },
		"neither":        func(c *client.Config) { c.EarlyThreshold = 0.5 },
		"between 0 and":  func(c *client.Config) { c.Mode, c.EarlyThreshold = client.EarlyAsync, 20 },
		"LoadTimeout":    func(c *client.Config) { c.LoadTimeout = -1 },
		"QueueSize must": func(c *client.Config) { c.QueueSize = -1 },
	} {
		config := client.Config{KeyPattern: "shop:*", TTL: time.Minute}
		edit(&config)
		_, err := client.New(rdb, fixtureOn(t, rdb).load, config)
		require.ErrorContains(t, err, want)
	}
}

func TestNewRefusesClientsThatCouldMisread(t *testing.T) {
	addr := rig.Redis(t).Addr()
	cluster := func(options redis.ClusterOptions) *redis.ClusterClient {
		options.Addrs = []string{addr}
		return redis.NewClusterClient(&options)
	}
	type wrapped struct{ *redis.ClusterClient }
	for rdb, want := range map[redis.UniversalClient]string{
		cluster(redis.ClusterOptions{ReadOnly: true}):      "reads from replicas",
		cluster(redis.ClusterOptions{RouteRandomly: true}): "reads from replicas",
		wrapped{cluster(redis.ClusterOptions{})}:           "wrapped is not supported",
		redis.NewRing(&redis.RingOptions{}):                "Ring is not supported",
	} {
		_, err := client.New(rdb, fixtureOn(t, rdb).load, client.Config{KeyPattern: "shop:*", TTL: time.Minute})
		require.ErrorContains(t, err, want)
		require.NoError(t, rdb.Close())
	}
}
