// Package deploy holds the Helm chart and the Dockerfile, and tests the chart and the Kubernetes back
// end on a real API server.
package deploy
