package client_test

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/preheatd/preheatd/client"
	"github.com/preheatd/preheatd/internal/demo/throwaway"
)

func exampleRedis() (rdb *redis.Client, stop func()) {
	server, err := throwaway.Start(context.Background(), throwaway.RedisSpec())
	must(err)
	rdb = redis.NewClient(&redis.Options{Addr: server.Addr()})
	return rdb, func() { must(errors.Join(rdb.Close(), server.Close())) }
}

func exampleCache(config client.Config) (cache *client.Cache[int64, Shop], stop func()) {
	rdb, stopRedis := exampleRedis()
	cache, err := client.New(rdb, loadShops, config)
	must(err)
	return cache, func() {
		must(cache.Close())
		stopRedis()
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
