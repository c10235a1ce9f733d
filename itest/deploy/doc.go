// Package deploy checks deploy/ and the status page with Kubernetes, Prometheus,
// Docker Compose and Chromium. Run it with "make test-deploy".
package deploy
