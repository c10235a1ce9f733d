package history

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/casscript"
)

// Writers announce versions on this channel. Redis replicates a message like a
// write, so each has its place among the changes.
const announcements = "history"

// recorder feeds the checker from Redis's replication stream. Unlike MONITOR,
// that holds only writes that took effect, and expiries too.
type recorder struct {
	conn net.Conn
	done chan struct{}
	lost atomic.Bool

	checker *checker
	keys    map[string]*casscript.Snapshot
	// The writes of a script or a transaction are one step, so the checker sees only their sum.
	inScript bool
	changed  map[string]bool // true if the value has, and false if only the expiry
}

// record begins with what the keys hold. Nobody may write meanwhile.
func (w *world) record() {
	conn, err := net.Dial("tcp", w.redis.Addr())
	require.NoError(w.t, err)
	r := &recorder{conn: conn, done: make(chan struct{}), checker: w.checker, keys: map[string]*casscript.Snapshot{}, changed: map[string]bool{}}
	stream := bufio.NewReader(conn)
	_, err = io.WriteString(conn, "SYNC\r\n")
	require.NoError(w.t, err)
	dumpSize, err := readLength(stream, "$")
	require.NoError(w.t, err)
	_, err = stream.Discard(dumpSize)
	require.NoError(w.t, err)

	for i, snap := range casscript.New(w.redis.Client()).Capture(w.t.Context(), w.keys) {
		require.NoError(w.t, snap.Err)
		var value row
		if snap.Present() {
			value, err = decode(snap.Value)
			require.NoError(w.t, err)
		}
		r.keys[w.keys[i]] = &casscript.Snapshot{Value: slices.Clone(snap.Value), ExpireAt: snap.ExpireAt}
		w.checker.restore(time.Now(), w.keys[i], value, expiryOf(snap.ExpireAt))
	}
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
			r.remove(at, key)
		}
	case "PUBLISH":
		key, version, _ := strings.Cut(args[1], " ")
		r.checker.announce(at, key, number(version))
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
	}
}

// apply needs only absolute times: Redis rewrites relative ones before it replicates.
func (r *recorder) apply(at time.Time, key, name string, args []string) (known bool) {
	k := r.keys[key]
	switch name {
	case "DEL", "UNLINK":
		r.remove(at, key)
		return true
	case "PEXPIREAT":
		k.ExpireAt = number(args[1])
	case "PERSIST":
		k.ExpireAt = casscript.NoExpiry
	case "SET":
		k.Value, r.changed[key] = []byte(args[1]), true
		options := strings.ToUpper(strings.Join(args[2:], " "))
		if _, after, found := strings.Cut(options, "PXAT "); found {
			k.ExpireAt = number(strings.Fields(after)[0])
		} else if !strings.Contains(options, "KEEPTTL") {
			k.ExpireAt = casscript.NoExpiry
		}
	case "SETRANGE":
		offset := int(number(args[1]))
		k.Value = append(k.Value, make([]byte, max(0, offset+len(args[2])-len(k.Value)))...)
		copy(k.Value[offset:], args[2])
		r.changed[key] = true
	default:
		return false
	}
	if _, listed := r.changed[key]; !listed {
		r.changed[key] = false
	}
	return true
}

func (r *recorder) remove(at time.Time, key string) {
	*r.keys[key] = casscript.Snapshot{ExpireAt: casscript.Absent}
	delete(r.changed, key)
	r.checker.remove(at, key)
}

func (r *recorder) report(at time.Time, key string) {
	k := r.keys[key]
	if !r.changed[key] {
		r.checker.expire(at, key, expiryOf(k.ExpireAt))
		return
	}
	value, err := decode(k.Value)
	if err != nil || !strings.HasSuffix(key, fmt.Sprint(":", value.ID)) {
		r.checker.reject(unreadable, key, fmt.Sprintf("%q is not this key's row", k.Value))
		return
	}
	r.checker.set(at, key, value, expiryOf(k.ExpireAt))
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
