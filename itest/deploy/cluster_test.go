//go:build deploy

package deploy

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/internal/demo/throwaway"
	"github.com/preheatd/preheatd/itest/rig"
)

// cluster is a control plane on loopback, with no nodes. Its default namespace enforces the restricted profile.
type cluster struct {
	t     *testing.T
	flags []string
}

func startCluster(t *testing.T) *cluster {
	etcd := serve(t, throwaway.Spec{Name: "etcd", ReadyLog: "ready to serve client requests", Command: func(port int) []string {
		address := fmt.Sprint("http://127.0.0.1:", port)
		return []string{"etcd", "--unsafe-no-fsync", "--listen-client-urls", address, "--advertise-client-urls", address,
			"--listen-peer-urls", "http://127.0.0.1:0"}
	}})
	ca, token := rig.CA(t), rand.Text()
	api := serve(t, throwaway.Spec{
		Name: "kube-apiserver", ReadyLog: "Serving securely", Files: map[string]string{"tokens": token + ",admin,1,system:masters\n"},
		Command: func(port int) []string {
			return []string{"kube-apiserver", "--etcd-servers=http://" + etcd.Addr(), "--token-auth-file=tokens", "--authorization-mode=RBAC",
				"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", fmt.Sprint("--secure-port=", port),
				"--tls-cert-file=" + ca.ServerCertFile, "--tls-private-key-file=" + ca.ServerKeyFile,
				"--service-account-issuer=test", "--service-cluster-ip-range=10.96.0.0/24",
				"--service-account-key-file=" + ca.ServerCertFile, "--service-account-signing-key-file=" + ca.ServerKeyFile}
		},
	})
	dir := t.TempDir()
	config := filepath.Join(dir, "kubeconfig")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]`, api.Addr(), ca.CAFile, token), 0o600))

	c := &cluster{t: t, flags: []string{"--kubeconfig", config, "--cache-dir", dir}}
	rig.Eventually(t, 4*rig.Patience, "the API server", func() bool {
		_, err := c.try("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")
		return err == nil
	})
	serve(t, throwaway.Spec{Name: "kube-controller-manager", ReadyLog: "Caches are synced", Command: func(int) []string {
		return []string{"kube-controller-manager", "--kubeconfig=" + config, "--secure-port=0", "--leader-elect=false",
			"--controllers=serviceaccount,deployment,replicaset,job,disruption,endpointslice"}
	}})
	c.await("default", "serviceaccounts", "{.items[*].metadata.name}")
	return c
}

func (c *cluster) try(args ...string) (output string, err error) {
	text, err := exec.CommandContext(c.t.Context(), "kubectl", append(args, c.flags...)...).CombinedOutput()
	return string(text), err
}

// kubectl runs a command that must draw no error and no warning.
func (c *cluster) kubectl(args ...string) string {
	c.t.Helper()
	output, err := c.try(append(args, "--warnings-as-errors")...)
	require.NoError(c.t, err, output)
	return output
}

// await waits until a JSONPath of some resource gives want.
func (c *cluster) await(want, resource, path string) {
	c.t.Helper()
	rig.Eventually(c.t, rig.Patience, fmt.Sprintf("%s %s to be %q", resource, path, want), func() bool {
		got, _ := c.try("get", resource, "-o", "jsonpath="+path)
		return got == want
	})
}
