// Package fieldname converts the names of fields, and tells what they suggest where
// structure alone cannot. Each Is function takes a name that has been through Simplify.
package fieldname

import (
	"slices"
	"strings"
)

// Of is the name under which a column appears in a row.
func Of(column string, camel bool) string {
	if !camel {
		return column
	}
	rest := strings.TrimLeft(column, "_")
	words := strings.Split(rest, "_")
	for i := 1; i < len(words); i++ {
		if letters := []rune(words[i]); len(letters) > 0 {
			words[i] = strings.ToUpper(string(letters[0])) + string(letters[1:])
		}
	}
	return column[:len(column)-len(rest)] + strings.Join(words, "")
}

var separators = strings.NewReplacer("_", "", "-", "")

// Simplify makes expire_at, expireAt and Expire-At the same.
func Simplify(name string) string { return separators.Replace(strings.ToLower(name)) }

func containsAny(name string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

func isAny(name string, words ...string) bool { return slices.Contains(words, name) }

func IsData(name string) bool {
	return isAny(name, "data", "value", "val", "payload", "body", "result", "content", "item", "entity", "object", "obj")
}

func IsMetadata(name string) bool { return isAny(name, "meta", "metadata", "header", "cache") }

// IsExpiry takes a lifetime for an expiry too.
func IsExpiry(name string) bool {
	return IsLifetime(name) || isAny(name, "exp", "expat", "exptime", "expms", "due", "dueat") ||
		containsAny(name, "expir", "until", "deadline", "staleat", "staleafter", "refreshat", "refreshafter", "validto", "bestbefore", "notafter")
}

func IsLifetime(name string) bool {
	return strings.HasPrefix(name, "ttl") || strings.HasSuffix(name, "ttl") ||
		containsAny(name, "lifetime", "lifespan", "timetolive", "maxage", "expiresin", "expirein", "validfor", "freshfor", "keepfor")
}
