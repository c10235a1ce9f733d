package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/preheatd/preheatd/client"
)

type Shop struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
	// The daemon writes a timestamp column as epoch milliseconds.
	UpdatedAt int64 `json:"updated_at"`
}

// loadShops stands for SELECT … FROM shop WHERE id = ANY($1).
func loadShops(_ context.Context, ids []int64) (map[int64]Shop, error) {
	table := map[int64]Shop{1: {ID: 1, Name: "Bakery"}, 2: {ID: 2, Name: "Florist"}}
	found := map[int64]Shop{}
	for _, id := range ids {
		if row, ok := table[id]; ok {
			found[id] = row
		}
	}
	return found, nil
}

func Example() {
	rdb, stop := exampleRedis() // the application's own go-redis client
	defer stop()
	shops, err := client.New(rdb, loadShops, client.Config{KeyPattern: "shop:*", TTL: 10 * time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = shops.Close() }()

	for range 3 {
		result, err := shops.Get(context.Background(), 1)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Value.Name, "is", result.State)
	}
	fmt.Println("hits:", shops.Stats().Hits, "misses:", shops.Stats().Misses)
	// Output:
	// Bakery is fresh
	// Bakery is fresh
	// Bakery is fresh
	// hits: 2 misses: 1
}

func ExampleCache_GetMany() {
	shops, stop := exampleCache(client.Config{KeyPattern: "shop:*", TTL: 10 * time.Minute})
	defer stop()

	results, err := shops.GetMany(context.Background(), []int64{2, 404, 1})
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range results {
		fmt.Printf("%s %q\n", result.State, result.Value.Name)
	}
	// Output:
	// fresh "Florist"
	// not found ""
	// fresh "Bakery"
}

func ExampleCache_Set() {
	shops, stop := exampleCache(client.Config{KeyPattern: "shop:*", TTL: 10 * time.Minute})
	defer stop()
	ctx := context.Background()

	// Commit the row first.
	if err := shops.Set(ctx, 3, Shop{ID: 3, Name: "Tailor"}); err != nil {
		log.Fatal(err)
	}
	result, _ := shops.Get(ctx, 3)
	fmt.Println(result.Value.Name)

	// Commit its deletion first.
	if err := shops.Invalidate(ctx, 3); err != nil {
		log.Fatal(err)
	}
	result, _ = shops.Get(ctx, 3)
	fmt.Println(result.State)
	// Output:
	// Tailor
	// not found
}

// In the last quarter of its TTL, a value is loaded again before it is returned.
func Example_earlyExpiration() {
	shops, stop := exampleCache(client.Config{
		KeyPattern: "shop:*", TTL: time.Second, Mode: client.EarlySync, EarlyThreshold: 0.25,
	})
	defer stop()
	ctx := context.Background()
	if err := shops.Set(ctx, 1, Shop{ID: 1, Name: "Old bakery"}); err != nil {
		log.Fatal(err)
	}

	time.Sleep(800 * time.Millisecond)
	result, _ := shops.Get(ctx, 1)
	fmt.Println(result.Value.Name, "is", result.State)
	// Output: Bakery is fresh
}
