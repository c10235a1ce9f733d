package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

var verifyShops = words("verify --list shops --json --wait 0")

func outcomes(findings []finding) map[string]string {
	byID := map[string]string{}
	for _, f := range findings {
		byID[f.ID] = f.Outcome
	}
	return byID
}

func TestVerifyNamesEachKindOfDrift(t *testing.T) {
	r := shops(t, 10)
	cache(r, 10)
	require.Equal(t, 10, parse(t, r.Run(verifyShops...), 0).Matches)

	const noRow = `{"version":"a","expireTime":4000000000000,"data":null}`
	r.Exec("UPDATE shop SET name = 'new' WHERE id = 1; DELETE FROM shop WHERE id IN (2, 6, 7)")
	r.Set("shop:3", noRow, 0)
	r.Del("shop:4")
	r.Set("shop:5", "junk", 0)
	r.Set("shop:6", noRow, 0)
	r.Del("shop:7")
	r.Set("shop:8", `{"data":{ "name":"old", "id":8.0 },"version":"a","expireTime":5}`, 0)
	out := parse(t, r.Run(verifyShops...), 3)
	require.Equal(t, map[string]string{"1": "different", "2": "row_gone", "3": "row_appeared", "4": "absent", "5": "foreign"}, outcomes(out.Findings))
	require.Equal(t, []int{5, 5, 1}, []int{out.Drifted, out.Matches, out.Overdue})

	require.Equal(t, 1, parse(t, r.Run(append(verifyShops, "--ids", "4,9", "--allow-absent")...), 0).Absent)
	require.Contains(t, r.Run(words("verify --list shops --ids 1 --wait 0")...).Stdout, `name is "old" in Redis, "new" in Postgres`)
	refused(t, r.Run(append(verifyShops, "--ids", "9,nine")...), 1, `could not be verified; id "nine"`)
}

func TestVerifyTellsTextApartBySpelling(t *testing.T) {
	r := shops(t, 1, "format = 'raw', value_column = 'name'")
	r.Exec("UPDATE shop SET name = 'a  b'")
	r.Set("shop:1", "a b", time.Minute)
	require.Equal(t, 1, parse(t, r.Run(verifyShops...), 3).Drifted)
}

func TestAWriteInFlightIsNotDrift(t *testing.T) {
	r := shops(t, 1, rig.GatedShops)
	cache(r, 1)
	r.Exec("UPDATE shop SET name = 'new'")
	gate := r.Gate("preheatd")
	verify := r.Start(verifyShops...)
	gate.Await() // it has the old value and the new row
	r.Set("shop:1", rig.AppEnvelope(1, "new", time.Now().Add(time.Hour)), 0)
	gate.Open()
	require.Equal(t, 1, parse(t, verify.Result(), 0).Matches)
}

func TestAKeyThatKeepsChangingIsNotDrift(t *testing.T) {
	r := shops(t, 1, rig.GatedShops)
	cache(r, 1)
	r.Exec("UPDATE shop SET name = 'a'")
	gate := r.Gate("preheatd")
	verify := r.Start(verifyShops...)
	for _, step := range []string{"ab", "bc", "cd", "de"} { // the key is always one commit behind
		gate.Await()
		r.Set("shop:1", rig.AppEnvelope(1, step[:1], time.Now().Add(time.Hour)), 0)
		r.Exec("UPDATE shop SET name = $1", step[1:])
		gate.Step()
	}
	require.Equal(t, map[string]string{"1": "changing"}, outcomes(parse(t, verify.Result(), 0).Findings))
}

func TestVerifyIsBoundedAndKeepsToTheCap(t *testing.T) {
	r := shops(t, 3000)
	out := parse(t, r.Run(append(verifyShops, "--show", "3")...), 3)
	require.Equal(t, 3000, out.Drifted)
	require.Equal(t, map[string]string{"1": "absent", "2": "absent", "3": "absent"}, outcomes(out.Findings))

	r.Exec("UPDATE preheat.lists SET max_keys_per_second = 100")
	began := time.Now()
	out = parse(t, r.Run(append(verifyShops, "--sample", "110", "--allow-absent")...), 0)
	require.Equal(t, []int{3000, 110}, []int{out.Total, out.Checked})
	require.Greater(t, time.Since(began), 950*time.Millisecond)
}
