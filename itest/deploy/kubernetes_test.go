//go:build deploy

package deploy

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/preheatd/preheatd/itest/rig"
)

type pod struct {
	Metadata struct{ Name string }
	Spec     struct {
		InitContainers, Containers []container
		EnableServiceLinks         bool
	}
}

type container struct {
	Args    []string
	EnvFrom []struct{ SecretRef struct{ Name string } }
	Env     []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	LivenessProbe, ReadinessProbe struct{ HTTPGet struct{ Path, Port string } }
}

func (c *cluster) pods(app string) []pod {
	return decode[struct{ Items []pod }](c.t, c.kubectl("get", "pods", "-l", "app.kubernetes.io/name="+app, "-o", "json")).Items
}

// start does a kubelet's part for one container.
func (c *cluster) start(r *rig.Rig, p pod, of container) *rig.Process {
	require.False(c.t, p.Spec.EnableServiceLinks)
	var env []string
	for _, source := range of.EnvFrom {
		secret := decode[struct{ Data map[string][]byte }](c.t, c.kubectl("get", "secret", source.SecretRef.Name, "-o", "json"))
		for name, value := range secret.Data {
			env = append(env, name+"="+string(value))
		}
	}
	for _, variable := range of.Env {
		if path := variable.ValueFrom.FieldRef.FieldPath; path != "" {
			variable.Value = c.kubectl("get", "pod", p.Metadata.Name, "-o", "jsonpath={."+path+"}")
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return launch(r, of.Args, env)
}

func TestTheManifestsOnARealControlPlane(t *testing.T) {
	t.Parallel()
	c, r := startCluster(t), unmigrated(t)
	refusal, err := c.try("run", "unrestricted", "--image=preheatd")
	require.Error(t, err)
	require.Contains(t, refusal, "violates PodSecurity")

	// The daemon's role cannot migrate, so the init container must take the second Secret's.
	r.Exec("CREATE ROLE pod LOGIN IN ROLE pg_read_all_data, pg_write_all_data")
	podURL, err := url.Parse(r.PostgresURL)
	require.NoError(t, err)
	podURL.User = url.User("pod")
	c.kubectl("create", "secret", "generic", "preheatd",
		"--from-literal=PREHEATD_POSTGRES_URL="+podURL.String(), "--from-literal=PREHEATD_REDIS_URL="+r.RedisURL)
	c.kubectl("create", "secret", "generic", "preheatd-migrate", "--from-literal=PREHEATD_POSTGRES_URL="+r.PostgresURL)
	c.kubectl("apply", "-k", deployDir, "--validate=strict")
	c.await("3", "deployment/preheatd", "{.status.replicas}")
	c.await("3", "poddisruptionbudget/preheatd", "{.status.expectedPods}")

	// A pod that is not ready still serves through the Service.
	pods := c.pods("preheatd")
	port := pods[0].Spec.Containers[0].Ports[0]
	c.kubectl("patch", "pod", pods[0].Metadata.Name, "--subresource=status", "-p", `{"status":{"podIP":"192.0.2.1","podIPs":[{"ip":"192.0.2.1"}]}}`)
	c.await(fmt.Sprint(port.ContainerPort, " true false"), "endpointslices",
		"{.items[0].ports[0].port} {.items[0].endpoints[0].conditions.ready} {.items[0].endpoints[0].conditions.serving}")

	var migrations, daemons []*rig.Process
	for _, p := range pods {
		migrations = append(migrations, c.start(r, p, p.Spec.InitContainers[0]))
	}
	for i, p := range pods {
		migrations[i].Succeed()
		daemons = append(daemons, c.start(r, p, p.Spec.Containers[0]))
	}
	r.Shops(50, time.Hour)
	r.AwaitShops(50, "old")
	r.Await("a pod's name as the runner", func() bool { return strings.Contains(r.MustRun("status"), " preheatd-") })
	for i, daemon := range daemons {
		spec := pods[i].Spec.Containers[0]
		require.Contains(t, spec.Args, fmt.Sprint("--listen=:", port.ContainerPort))
		for _, probe := range []struct{ Path, Port string }{spec.LivenessProbe.HTTPGet, spec.ReadinessProbe.HTTPGet} {
			require.Equal(t, port.Name, probe.Port)
			r.Await(probe.Path, func() bool { status, _ := daemon.Get(probe.Path); return status == http.StatusOK })
		}
		require.NoError(t, daemon.Signal(syscall.SIGTERM))
		daemon.Succeed()
	}

	c.kubectl("create", "-f", deployDir+"kubernetes/warm-job.yaml", "--validate=strict")
	c.await("1", "jobs", "{.items[0].status.active}")
	r.Exec("UPDATE shop SET name = 'new'")
	job := c.pods("preheatd-warm")[0]
	c.start(r, job, job.Spec.Containers[0]).Succeed()
	require.Equal(t, "new", r.Envelope("shop:50").Name())
}

// In pods that leave service links on, a Service named preheatd or preheatd-x
// sets variables such as PREHEATD_PORT and PREHEATD_X_SERVICE_HOST.
func TestNoFlagSharesAVariableWithAService(t *testing.T) {
	t.Parallel()
	r := &rig.Rig{T: t}
	flags := map[string]bool{}
	var visit func(command ...string)
	visit = func(command ...string) {
		help := r.MustRun(append(command, "--help")...)
		for _, flag := range regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w-]+)`).FindAllStringSubmatch(help, -1) {
			flags[flag[1]] = true
		}
		_, children, _ := strings.Cut(help, "Available Commands:\n")
		children, _, _ = strings.Cut(children, "\n\n")
		for line := range strings.Lines(children) {
			visit(append(command, strings.Fields(line)[0])...)
		}
	}
	visit()
	require.True(t, flags["listen"] && flags["key-pattern"], "commands at every depth were read")
	for flag := range flags {
		require.NotRegexp(t, `(^|-)(port($|-\d)|service-(host|port))`, flag)
	}
}
