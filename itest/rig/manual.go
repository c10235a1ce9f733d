package rig

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Documented returns the code blocks of one language in docs/operations.md, of which there must be count.
func Documented(t testing.TB, language string, count int) (blocks []string) {
	t.Helper()
	page, err := os.ReadFile("../../docs/operations.md")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, match[1])
	}
	require.Len(t, blocks, count)
	return blocks
}

// GrantDocumentedACL creates the manual's user, preheatd with the password
// PASSWORD, from the blocks that apply to this node.
func GrantDocumentedACL(t testing.TB, node *RedisServer) {
	t.Helper()
	applies := []bool{true, node.Info("cluster_enabled") == "1", !strings.HasPrefix(node.Info("redis_version"), "7.0.")}
	for i, block := range Documented(t, "redis", len(applies)) {
		if !applies[i] {
			continue
		}
		for line := range strings.Lines(block) {
			words := strings.Fields(line)
			require.Equal(t, []string{"ACL", "SETUSER"}, words[:2])
			require.NoError(t, node.Client().ACLSetUser(t.Context(), words[2], words[3:]...).Err())
		}
	}
}

// RequireNothingRefused fails the test for each entry in a node's ACL LOG.
func RequireNothingRefused(t testing.TB, node *RedisServer) {
	t.Helper()
	refusals, err := node.Client().ACLLog(t.Context(), 100).Result()
	require.NoError(t, err)
	for _, refusal := range refusals {
		t.Errorf("Redis refused the %s %s", refusal.Reason, refusal.Object)
	}
}
