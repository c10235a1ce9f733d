package format

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"math/rand/v2"
	"strconv"

	"github.com/preheatd/preheatd/internal/format/timelayout"
)

// A version's checksum tells a value that Append wrote from one that an application
// wrote or edited, and its lowest bit tells AppendSettled's from Append's. It guards
// against accidents, not against someone who can write to Redis.

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte, expiry int64, nonce uint32) uint32 {
	const odd = 0x9e3779b97f4a7c15 // spreads every input bit over the upper half
	sum := (uint64(crc32.Checksum(data, castagnoli))<<32 | uint64(nonce)) ^ uint64(expiry)*odd
	sum = (sum ^ sum>>32) * odd
	return uint32((sum ^ sum>>29) * odd >> 32)
}

// versionStyle is how a version is written. Each is a random nonce and a checksum.
type versionStyle string

const (
	versionText   versionStyle = ""
	versionNumber versionStyle = "number"
	versionUUID   versionStyle = "uuid"
)

// A numeric version has 46 bits, the first of them set: always 14 digits, which
// Lua's tostring still prints in full.
const (
	numberNonceBits = 22
	numberSumBits   = 24
	numberSumMask   = 1<<numberSumBits - 1
)

const uuidMiddle = "-0000-4000-8000-0000"

// width bounds the bytes of a version, an application's included where it is likely longer.
func (s versionStyle) width() int {
	if s == versionUUID {
		return 2 + 16 + len(uuidMiddle)
	}
	return 2 + 16
}

func (s versionStyle) append(dst, data []byte, expiry int64, settled uint32) []byte {
	nonce := rand.Uint32()
	if s == versionNumber {
		nonce = nonce>>(32-numberNonceBits) | 1<<(numberNonceBits-1)
	}
	nonce = nonce&^1 | settled
	return s.appendWith(dst, nonce, checksum(data, expiry, nonce))
}

func (s versionStyle) appendWith(dst []byte, nonce, sum uint32) []byte {
	if s == versionNumber {
		return strconv.AppendInt(dst, int64(nonce)<<numberSumBits|int64(sum&numberSumMask), 10)
	}
	var word [4]byte
	dst = hex.AppendEncode(append(dst, '"'), binary.BigEndian.AppendUint32(word[:0], nonce))
	if s == versionUUID {
		dst = append(dst, uuidMiddle...)
	}
	return append(hex.AppendEncode(dst, binary.BigEndian.AppendUint32(word[:0], sum)), '"')
}

func (s versionStyle) check(version, data []byte, expiry int64) (own, settled bool) {
	var nonce uint32
	if s == versionNumber {
		number, _ := timelayout.ParseDigits(version)
		nonce = uint32(number >> numberSumBits)
	} else if len(version) == s.width() {
		var word [4]byte
		_, _ = hex.Decode(word[:], version[1:9]) // other text fails the comparison below
		nonce = binary.BigEndian.Uint32(word[:])
	}
	var buffer [40]byte
	own = bytes.Equal(version, s.appendWith(buffer[:0], nonce, checksum(data, expiry, nonce)))
	return own, own && nonce&1 == 1
}

// markExpiry makes the expiry of a fill even and any other odd, in a format that has no version to say so.
func (f *Format) markExpiry(expiry int64, settled uint32) int64 {
	if f.HasVersion() || f.step() > 1 {
		return expiry
	}
	return expiry - (expiry-int64(settled))&1
}

// writerOf tells what is certain about who wrote a value, and whether it is no fill.
func (f *Format) writerOf(version []byte, v *Value, exact bool) (writer Writer, settled bool) {
	switch slot := f.slots[slotVersion]; {
	case !exact || f.HasExpiry() && v.Expiry == 0:
		return Application, true
	case slot != nil:
		if own, settled := slot.style.check(version, v.Data, v.Expiry); own {
			return Preheatd, settled
		}
		return Application, true
	}
	return UnknownWriter, v.Expiry&1 == 1 && f.step() == 1 && !f.expiryLayout().InFold(v.Expiry)
}
