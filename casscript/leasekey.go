package casscript

import (
	"strconv"
	"strings"
	"sync"
)

const clusterSlots = 16384

// LeaseKey names the lease of a key. It lies in the key's cluster slot, and has
// a beginning and an end of its own, so that it matches neither "shop:*" nor "*:shop".
func LeaseKey(key string) string {
	tag := hashedPart(key)
	if tag == "" || strings.Contains(tag, "}") {
		// Braces cannot enclose this. Another tag of the same slot stands in.
		tag = tagOfSlot()[slotOf(tag)]
	}
	return "preheatd:lease:{" + tag + "}" + key + ":lease"
}

// hashedPart is what decides a key's slot: the text in its first pair of
// braces, or the whole key if that is missing or empty.
func hashedPart(key string) string {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(rest, "}"); closed && tag != "" {
		return tag
	}
	return key
}

// slotOf is the CRC-16/XMODEM of the cluster specification, which go-redis does not export.
func slotOf(hashed string) uint16 {
	var crc uint16
	for i := range len(hashed) {
		crc ^= uint16(hashed[i]) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return crc % clusterSlots
}

var tagOfSlot = sync.OnceValue(func() []string {
	tags := make([]string, clusterSlots)
	for n, left := 0, clusterSlots; left > 0; n++ {
		tag := strconv.Itoa(n)
		if slot := slotOf(tag); tags[slot] == "" {
			tags[slot] = tag
			left--
		}
	}
	return tags
})
