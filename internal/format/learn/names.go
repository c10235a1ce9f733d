package learn

import (
	"regexp"

	"github.com/preheatd/preheatd/internal/format/fieldname"
	"github.com/preheatd/preheatd/internal/format/rawjson"
)

// What the name of a field suggests, once it has been through fieldname.Simplify.
var (
	namesCreation  = matcher(`creat|cached|stored|saved|written|fetched|loaded|issued|generated|inserted|born|^(ct|ctime|iat)$`)
	namesLastUse   = matcher(`access|updat|modif|touch|last`)
	namesVersion   = matcher(`version|revision|token|nonce|generation|^(v|ver|rev|etag|cas|stamp)$`)
	namesCounter   = matcher(`hits|hitcount|visit|access|reads`)
	namesGrace     = matcher(`stalewhile|^(swr|swv)$`)
	namesStale     = matcher(`^(is)?(expired|stale)$`)
	namesMillis    = matcher(`milli|msec|ms$`)
	namesSeconds   = matcher(`sec|^ttls$`)
	namesOtherUnit = matcher(`min|hour|day|nano|micro`)
	// namesDuration is looser than fieldname.IsLifetime, for a number beside a creation time.
	namesDuration = matcher(`ttl|life|duration|timeout|expir|seconds|secs|millis`)
	// namesDerived suggests a field that is computed from the data or the key.
	namesDerived = matcher(`hash|checksum|digest|signature|crc|md5|sha1|sha256|hmac|size|length|count|total|^(id|key|cachekey|sig|len)$`)
)

func matcher(pattern string) func(string) bool { return regexp.MustCompile(pattern).MatchString }

// nameOf simplifies the nearest key at or above n, so that ["java.util.Date",1] names its 1.
func nameOf(n *rawjson.Node) string {
	for n.Key == "" && n.Parent != nil {
		n = n.Parent
	}
	return fieldname.Simplify(n.Key)
}
