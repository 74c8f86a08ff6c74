module github.com/covey-dev/covey/e2e

go 1.26.8
