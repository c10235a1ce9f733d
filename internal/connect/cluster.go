package connect

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// answerTimeout is how long a node may take over a question that costs it nothing.
	answerTimeout = time.Second
	probePause    = 200 * time.Millisecond
)

var errUseClusterSlots = errors.New("CLUSTER SHARDS is not used")

// newCluster returns a client on which a dead node costs only its own keys.
func newCluster(options *redis.UniversalOptions) *redis.ClusterClient {
	clusterOptions := options.Cluster()
	clusterOptions.MaxRetries = -1 // the cluster client retries, and may then choose another node
	client := redis.NewClusterClient(clusterOptions)
	client.OnNewNode(func(node *redis.Client) { node.AddHook(&breaker{node: node}) })
	return client
}

// breaker fails commands at once while their node does not answer. A batch has
// keys on every node, so each would otherwise wait out the timeouts of a silent one.
type breaker struct {
	node          *redis.Client
	probing, down atomic.Bool
}

// probeMark is in the context of a probe, and so of the handshake that it may need.
type probeMark struct{}

func (b *breaker) DialHook(next redis.DialHook) redis.DialHook { return next }

func (b *breaker) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		switch cmd.FullName() {
		case "cluster shards":
			// Once that reply has shown a failed master, go-redis refuses every
			// pipeline with a key of it, whole. It falls back on CLUSTER SLOTS.
			return errUseClusterSlots
		case "cluster slots", "time": // any other node could answer
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, answerTimeout)
			defer cancel()
		}
		return b.guard(ctx, func() error { return next(ctx, cmd) })
	}
}

func (b *breaker) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return b.guard(ctx, func() error { return next(ctx, cmds) })
	}
}

func (b *breaker) guard(ctx context.Context, send func() error) error {
	if ctx.Value(probeMark{}) != nil {
		return send()
	}
	if b.down.Load() {
		return fmt.Errorf("cluster node %s does not answer", b.node.Options().Addr)
	}
	err := send()
	if unanswered(err) && b.probing.CompareAndSwap(false, true) {
		go b.probe()
	}
	return err
}

// probe decides whether the node is down, since one caller's timeout may only
// have been short. It ends when the node answers, or its client is closed.
func (b *breaker) probe() {
	defer b.probing.Store(false)
	for {
		ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), probeMark{}, true), answerTimeout)
		down := unanswered(b.node.Ping(ctx).Err())
		cancel()
		if b.down.Store(down); !down {
			return
		}
		time.Sleep(probePause)
	}
}

func unanswered(err error) bool {
	_, answered := errors.AsType[redis.Error](err)
	return err != nil && !answered && !errors.Is(err, context.Canceled) && !errors.Is(err, redis.ErrClosed)
}
