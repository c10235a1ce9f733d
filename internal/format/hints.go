package format

import (
	"slices"
	"strings"
)

// What the name of a field suggests, for where structure alone cannot tell. Each
// function takes a name that has been through simplify.

// simplify makes expire_at, expireAt and Expire-At the same.
func simplify(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

func containsAny(name string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

func isAny(name string, words ...string) bool { return slices.Contains(words, name) }

func namesData(name string) bool {
	return isAny(name, "data", "value", "val", "payload", "body", "result", "content", "item", "entity", "object", "obj")
}

func namesMetadata(name string) bool { return isAny(name, "meta", "metadata", "header", "cache") }

func namesExpiry(name string) bool {
	return containsAny(name, "expir", "until", "deadline", "staleat", "staleafter", "refreshat", "refreshafter", "validto", "bestbefore", "notafter") ||
		isAny(name, "exp", "expat", "exptime", "expms", "due", "dueat")
}

func namesCreation(name string) bool {
	return containsAny(name, "creat", "cached", "stored", "saved", "written", "fetched", "loaded", "issued", "generated", "inserted", "born") ||
		isAny(name, "ct", "ctime", "iat")
}

func namesLastUse(name string) bool {
	return containsAny(name, "access", "updat", "modif", "touch", "last")
}

func namesLifetime(name string) bool {
	return strings.HasPrefix(name, "ttl") || strings.HasSuffix(name, "ttl") ||
		containsAny(name, "lifetime", "lifespan", "timetolive", "maxage", "expiresin", "expirein", "validfor", "freshfor", "keepfor")
}

func namesEnd(name string) bool { return namesExpiry(name) || namesLifetime(name) }

// mayNameLifetime is looser, for a number beside a creation time.
func mayNameLifetime(name string) bool {
	return namesLifetime(name) || containsAny(name, "ttl", "life", "duration", "timeout", "expir", "seconds", "secs", "millis")
}

func namesVersion(name string) bool {
	return containsAny(name, "version", "revision", "token", "nonce", "generation") || isAny(name, "v", "ver", "rev", "etag", "cas", "stamp")
}

func namesCounter(name string) bool {
	return containsAny(name, "hits", "hitcount", "visit", "access", "reads")
}

// namesDerived suggests a field that is computed from the data or the key.
func namesDerived(name string) bool {
	return containsAny(name, "hash", "checksum", "digest", "signature", "crc", "md5", "sha1", "sha256", "hmac", "size", "length", "count", "total") ||
		isAny(name, "id", "key", "cachekey", "sig", "len")
}
