//go:build deploy

package deploy

import (
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

type service struct {
	Command     []string
	Environment map[string]string
	Build       struct{ Context, Dockerfile string }
	Volumes     []struct{ Source, Target string }
}

func TestTheComposeFileWarmsItsShops(t *testing.T) {
	t.Parallel()
	config, _ := run(t, "docker-compose", "-f", deployDir+"compose.yaml", "config", "--format", "json")
	services := decode[struct{ Services map[string]service }](t, config).Services
	r := unmigrated(t)
	local := map[string]string{"postgres": r.PostgresURL, "redis": r.RedisURL}
	environment := func(s service) (env []string) {
		require.FileExists(t, filepath.Join(s.Build.Context, s.Build.Dockerfile))
		for name, value := range s.Environment {
			address, err := url.Parse(value)
			require.NoError(t, err)
			require.Contains(t, services, address.Hostname())
			env = append(env, name+"="+local[address.Hostname()])
		}
		return env
	}

	launch(r, services["migrate"].Command, environment(services["migrate"])).Succeed()
	seed := services["seed"].Volumes[0]
	require.Contains(t, services["seed"].Command, "--file="+seed.Target)
	for range 2 { // each "up" runs it
		r.Exec(read(t, seed.Source))
	}
	launch(r, services["preheatd"].Command, environment(services["preheatd"]))
	r.Await("the last shop", func() bool { return r.Envelope("shop:1000").Name() == "Shop 1000" })
}
