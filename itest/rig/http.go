package rig

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

var listeningLine = regexp.MustCompile(`listening.*"(http://[^"]+)"`)

// URL waits until the daemon listens, and returns its address, such as http://127.0.0.1:40123.
func (p *Process) URL() string {
	p.rig.T.Helper()
	var match []string
	p.rig.Await("the daemon's address", func() bool {
		match = listeningLine.FindStringSubmatch(p.Stderr())
		return match != nil
	})
	return match[1]
}

// Get fetches one of the daemon's paths.
func (p *Process) Get(path string) (status int, body string) {
	p.rig.T.Helper()
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(p.URL() + path)
	require.NoError(p.rig.T, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	require.NoError(p.rig.T, err)
	return response.StatusCode, string(content)
}

// Metric returns the value of a series, or -1 if there is none. Write the series
// as /metrics does: go_goroutines, or preheatd_keys{list="shops"}.
func (p *Process) Metric(series string) float64 {
	p.rig.T.Helper()
	status, body := p.Get("/metrics")
	require.Equal(p.rig.T, http.StatusOK, status, body)
	for line := range strings.Lines(body) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			require.NoError(p.rig.T, err)
			return value
		}
	}
	return -1
}
