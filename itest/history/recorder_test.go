package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// Actors tell the checker what they do on these channels. Redis replicates a message
// like a write, so each has its place among the changes.
const (
	announcements = "announcements" // a key and its version
	commits       = "commits"       // likewise, where the writer does nothing in Redis
	moves         = "moves"         // who changes expiries in this transaction, if not preheatd
)

// evictionsUnlink makes Redis replicate an eviction as UNLINK, and an expiry as DEL.
var evictionsUnlink = []string{"--lazyfree-lazy-eviction", "yes", "--lazyfree-lazy-expire", "no"}

// stored is a key as Redis has it.
type stored struct {
	value  []byte
	expiry time.Time // zero for none
}

// recorder feeds the checker from Redis's replication stream. Unlike MONITOR,
// that holds only writes that took effect, and expiries too.
type recorder struct {
	conn net.Conn
	done chan struct{}
	lost atomic.Bool

	checker *checker
	keys    map[string]*stored
	// The writes of a script or a transaction are one step, so the checker sees only their sum.
	inScript bool
	changed  map[string]bool // true if the value has, and false if only the expiry
	mover    string
}

// record begins with what the keys hold. Nobody may write meanwhile.
func (w *world) record() {
	conn, err := net.Dial("tcp", w.redis.Addr())
	require.NoError(w.t, err)
	r := &recorder{conn: conn, done: make(chan struct{}), checker: w.checker, keys: map[string]*stored{}, changed: map[string]bool{}}
	stream := bufio.NewReader(conn)
	_, err = io.WriteString(conn, "SYNC\r\n")
	require.NoError(w.t, err)
	dumpSize, err := readLength(stream, "$")
	require.NoError(w.t, err)
	_, err = stream.Discard(dumpSize)
	require.NoError(w.t, err)

	r.restore(w)
	w.recorder = r
	go func() {
		defer close(r.done)
		for {
			command, err := readCommand(stream)
			if err != nil {
				r.lost.Store(true)
				return
			}
			r.replay(time.Now(), command)
		}
	}()
}

func (r *recorder) restore(w *world) {
	ctx, pipe := w.t.Context(), w.redis.Client().TxPipeline()
	values, expiries := map[string]*redis.StringCmd{}, map[string]*redis.Cmd{}
	for key := range r.checker.keys {
		values[key], expiries[key] = pipe.Get(ctx, key), pipe.Do(ctx, "pexpiretime", key)
	}
	_, _ = pipe.Exec(ctx) // an absent key is an error too
	for key, value := range values {
		millis, err := expiries[key].Int64()
		require.NoError(w.t, err)
		k, held := &stored{value: []byte(value.Val()), expiry: expiryOf(millis)}, row{}
		if len(k.value) > 0 {
			held, err = decode(k.value)
			require.NoError(w.t, err)
		}
		r.keys[key] = k
		r.checker.restore(time.Now(), key, held, k.expiry)
	}
}

// stopRecording fails the test if the stream had broken, since the history would have a gap.
func (w *world) stopRecording() {
	if r := w.recorder; r != nil {
		lost := r.lost.Load()
		_ = r.conn.Close()
		<-r.done
		w.recorder = nil
		require.False(w.t, lost, "the replication stream broke")
	}
}

func (r *recorder) replay(at time.Time, command []string) {
	switch name, args := strings.ToUpper(command[0]), command[1:]; name {
	case "MULTI", "EXEC":
		r.inScript = name == "MULTI"
	case "FLUSHALL":
		for key := range r.keys {
			r.forget(key)
			r.checker.remove(at, key)
		}
	case "PUBLISH":
		r.hear(at, args[0], args[1])
	default:
		for _, key := range args {
			if r.keys[key] != nil && !r.apply(at, key, name, args) {
				r.checker.reject(unreadable, key, fmt.Sprintf("unknown command %q", command))
			}
		}
	}
	if !r.inScript {
		for key := range r.changed {
			r.report(at, key)
		}
		clear(r.changed)
		r.mover = ""
	}
}

func (r *recorder) hear(at time.Time, channel, message string) {
	switch key, version, _ := strings.Cut(message, " "); channel {
	case announcements:
		r.checker.announce(at, key, number(version))
	case commits:
		r.checker.commit(at, key, number(version))
	case moves:
		r.mover = message
	}
}

// apply needs only absolute times: Redis rewrites relative ones before it replicates.
func (r *recorder) apply(at time.Time, key, name string, args []string) (known bool) {
	k := r.keys[key]
	switch name {
	case "DEL":
		r.forget(key)
		r.checker.remove(at, key)
		return true
	case "UNLINK": // see [evictionsUnlink]
		r.forget(key)
		r.checker.evict(at, key)
		return true
	case "RESTORE": // a migration, which leaves the value as it is
		k.expiry = expiryOf(number(args[1]))
	case "PEXPIREAT":
		k.expiry = expiryOf(number(args[1]))
	case "PERSIST":
		k.expiry = time.Time{}
	case "SET":
		k.value, r.changed[key] = []byte(args[1]), true
		options := strings.ToUpper(strings.Join(args[2:], " "))
		if _, after, found := strings.Cut(options, "PXAT "); found {
			k.expiry = expiryOf(number(strings.Fields(after)[0]))
		} else if !strings.Contains(options, "KEEPTTL") {
			k.expiry = time.Time{}
		}
	case "SETRANGE":
		offset := int(number(args[1]))
		k.value = append(k.value, make([]byte, max(0, offset+len(args[2])-len(k.value)))...)
		copy(k.value[offset:], args[2])
		r.changed[key] = true
	default:
		return false
	}
	if _, listed := r.changed[key]; !listed {
		r.changed[key] = false
	}
	return true
}

func (r *recorder) forget(key string) {
	*r.keys[key] = stored{}
	delete(r.changed, key)
}

func (r *recorder) report(at time.Time, key string) {
	k := r.keys[key]
	if r.mover != "" {
		r.checker.move(at, key, k.expiry, r.mover)
		return
	}
	if !r.changed[key] {
		r.checker.expire(at, key, k.expiry)
		return
	}
	value, err := decode(k.value)
	if err != nil || !strings.HasSuffix(key, fmt.Sprint(":", value.ID)) {
		r.checker.reject(unreadable, key, fmt.Sprintf("%q is not this key's row", k.value))
		return
	}
	r.checker.set(at, key, value, k.expiry)
}

// decode reads a row, bare or as the data of a wrapper, without preheatd's own reader.
func decode(value []byte) (decoded row, err error) {
	var wrapper struct{ Data json.RawMessage }
	err = json.Unmarshal(value, &wrapper)
	if wrapper.Data != nil {
		value = wrapper.Data
	}
	if err = errors.Join(err, json.Unmarshal(value, &decoded)); err == nil && !decoded.present() {
		err = fmt.Errorf("no row in %s", value)
	}
	return decoded, err
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // Redis or a writer has just spelled it
	return n
}

func expiryOf(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

func readCommand(stream *bufio.Reader) ([]string, error) {
	count, err := readLength(stream, "*")
	command := make([]string, count)
	for i := 0; i < count && err == nil; i++ {
		var size int
		if size, err = readLength(stream, "$"); err == nil {
			arg := make([]byte, size+len("\r\n"))
			_, err = io.ReadFull(stream, arg)
			command[i] = string(arg[:size])
		}
	}
	return command, err
}

// readLength skips the empty lines that Redis sends while it prepares its dump.
func readLength(stream *bufio.Reader, prefix string) (int, error) {
	for {
		line, err := stream.ReadString('\n')
		if err != nil {
			return 0, err
		}
		if line = strings.TrimSpace(line); line != "" {
			return strconv.Atoi(strings.TrimPrefix(line, prefix))
		}
	}
}
